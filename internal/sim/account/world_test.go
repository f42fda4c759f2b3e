package account_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	astypes "github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
	"github.com/aws/smithy-go"
	"github.com/google/go-cmp/cmp"

	"github.com/noderoll/noderoll/internal/sim/account"
	"github.com/noderoll/noderoll/internal/sim/clock"
)

const (
	caller     = "AKIDCALLER"
	validation = "ValidationError"
)

var (
	epoch   = time.Date(2027, 1, 4, 9, 0, 0, 0, time.UTC)
	workers = new("workers")
)

// world is an account with the template "nodes" and the group "workers": three instances, between 1 and 4.
type world struct {
	*account.Account
	t       testing.TB
	ctx     context.Context //nolint:containedctx // the test's own
	clock   *clock.Clock
	config  aws.Config
	scaling *autoscaling.Client
	first   []string
	events  []account.Event
}

func newWorld(t testing.TB, changes ...func(*world, *account.GroupSpec)) *world {
	t.Helper()
	w := &world{t: t, ctx: t.Context(), clock: clock.New(epoch)}
	w.Account = account.New(account.Options{Clock: w.clock, Seed: 1})
	w.config = w.Config(caller)
	w.scaling = autoscaling.NewFromConfig(w.config)
	w.Images.Put(account.Image{ID: "ami-old"})
	w.Images.Put(account.Image{ID: "ami-new"})
	must(w.LaunchTemplates.Create("nodes", account.TemplateData{ImageID: "ami-old", InstanceType: "m7i.large", UserData: "join"}))
	spec := account.GroupSpec{
		Name: *workers, Min: 1, Max: 4, Desired: 3, Template: "nodes", Version: "$Latest",
		Tags: map[string]string{"team": "a<b> & c"}, Running: []account.Running{{Count: 3, Age: time.Hour}},
	}
	for _, change := range changes {
		change(w, &spec)
	}
	w.ok(w.AutoScaling.CreateGroup(spec))
	for i := range w.AutoScaling.Instances(*workers) {
		w.first = append(w.first, i.ID)
	}
	w.On.Event = func(e account.Event) { w.events = append(w.events, e) }
	w.settle()
	return w
}

func sized(count int) func(*world, *account.GroupSpec) {
	return func(_ *world, s *account.GroupSpec) { s.Max, s.Desired, s.Running[0].Count = count, count, count }
}

func assuming(assumptions account.Assumptions) func(*world, *account.GroupSpec) {
	return func(w *world, _ *account.GroupSpec) { w.Assume = assumptions }
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func errorOf[T any](_ T, err error) error { return err }

func equal[T any](t testing.TB, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func (w *world) ok(err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatal(err)
	}
}

func (w *world) refused(err error, code, text string) {
	w.t.Helper()
	if refusal, ok := errors.AsType[smithy.APIError](err); !ok || refusal.ErrorCode() != code || !strings.Contains(refusal.ErrorMessage(), text) {
		w.t.Errorf("got %v, want %s with %q", err, code, text)
	}
}

func (w *world) wait(seconds int) { w.clock.Advance(time.Duration(seconds) * time.Second) }

// settle runs the clock until nothing is left to happen.
func (w *world) settle() {
	w.t.Helper()
	limit := w.clock.Now().Add(72 * time.Hour)
	for next, ok := w.clock.Next(); ok; next, ok = w.clock.Next() {
		if next.After(limit) {
			w.t.Fatal("the account never goes idle")
		}
		w.clock.AdvanceTo(next)
	}
}

func (w *world) describe() astypes.AutoScalingGroup {
	return must(w.scaling.DescribeAutoScalingGroups(w.ctx, &autoscaling.DescribeAutoScalingGroupsInput{AutoScalingGroupNames: []string{*workers}})).AutoScalingGroups[0]
}

// expect checks desired capacity and the states of the instances, in order of launch, over the wire.
func (w *world) expect(desired int32, states string) {
	w.t.Helper()
	g := w.describe()
	var got []string
	for _, i := range g.Instances {
		got = append(got, string(i.LifecycleState))
	}
	if *g.DesiredCapacity != desired || strings.Join(got, " ") != states {
		w.t.Errorf("got desired %d and %v, want %d and [%s]", *g.DesiredCapacity, got, desired, states)
	}
}

func (w *world) size() account.Group {
	g, _ := w.AutoScaling.Group(*workers)
	return g
}

func (w *world) instance(id string) account.Instance {
	i, _ := w.EC2.Instance(id)
	return i
}

func (w *world) newest() account.Instance {
	all := slices.Collect(w.AutoScaling.Instances(*workers))
	return all[len(all)-1]
}

func (w *world) activities() []astypes.Activity {
	return must(w.scaling.DescribeScalingActivities(w.ctx, &autoscaling.DescribeScalingActivitiesInput{AutoScalingGroupName: workers})).Activities
}

func (w *world) enter(decrement bool, ids ...string) error {
	return errorOf(w.scaling.EnterStandby(w.ctx, &autoscaling.EnterStandbyInput{
		AutoScalingGroupName: workers, InstanceIds: ids, ShouldDecrementDesiredCapacity: &decrement,
	}))
}

func (w *world) exit(ids ...string) error {
	return errorOf(w.scaling.ExitStandby(w.ctx, &autoscaling.ExitStandbyInput{AutoScalingGroupName: workers, InstanceIds: ids}))
}

func (w *world) terminate(decrement bool, id string) error {
	return errorOf(w.scaling.TerminateInstanceInAutoScalingGroup(w.ctx, &autoscaling.TerminateInstanceInAutoScalingGroupInput{
		InstanceId: &id, ShouldDecrementDesiredCapacity: &decrement,
	}))
}

// park puts the first instance in Standby and waits for its replacement.
func (w *world) park() {
	w.t.Helper()
	w.ok(w.enter(false, w.first[0]))
	w.settle()
}
