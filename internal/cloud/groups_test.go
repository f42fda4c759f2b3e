package cloud

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
	"github.com/aws/smithy-go/middleware"

	"github.com/noderoll/noderoll/internal/capacity"
	"github.com/noderoll/noderoll/internal/fleet"
	"github.com/noderoll/noderoll/internal/parallel"
	"github.com/noderoll/noderoll/internal/sim/account"
	"github.com/noderoll/noderoll/internal/sim/clock"
)

type fixture struct {
	*account.Account
	*Client
	t     *testing.T
	calls []*account.Call
}

func newFixture(t *testing.T) *fixture {
	t.Helper()
	f := &fixture{t: t, Account: account.New(account.Options{Clock: clock.New(time.Unix(1e9, 0))})}
	f.Client = New(f.Config("TEST"), parallel.Goroutines)
	f.Before = func(call *account.Call) error { f.calls = append(f.calls, call); return nil }
	_, err := f.LaunchTemplates.Create("nodes", account.TemplateData{ImageID: f.Account.Images.Put(account.Image{}), InstanceType: "m7i.large"})
	f.must(err)
	return f
}

func (f *fixture) must(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatal(err)
	}
}

func (f *fixture) add(name string, size int, tags map[string]string) {
	f.must(f.AutoScaling.CreateGroup(account.GroupSpec{
		Name: name, Desired: size, Max: size, Tags: tags, Template: "nodes", Running: []account.Running{{Count: size}},
	}))
}

// failFrom makes the nth call from now on, and every later one, fail.
func (f *fixture) failFrom(n int) {
	f.Before = func(*account.Call) error {
		if n--; n > 0 {
			return nil
		}
		return &account.Error{Status: 400, Code: "ValidationError", Message: "no"}
	}
}

func names(groups []fleet.Group) string {
	var all []string
	for _, g := range groups {
		all = append(all, g.Name)
	}
	return strings.Join(all, " ")
}

func TestGroupsByNameAreChunkedPagedAndSorted(t *testing.T) {
	f := newFixture(t)
	wanted := []string{"missing"}
	for i := 119; i >= 0; i-- {
		f.add(fmt.Sprintf("g%03d", i), 0, nil)
		wanted = append(wanted, fmt.Sprintf("g%03d", i), "g000")
	}
	f.add("unwanted", 0, nil)
	f.Faults.PageSize = 7
	groups, err := f.GroupsNamed(t.Context(), wanted)
	f.must(err)
	if got := strings.Fields(names(groups)); len(got) != 120 || !slices.IsSorted(got) {
		t.Errorf("got %v, want the 120 in order", got)
	}
	for _, call := range f.calls {
		input := call.Input.(*autoscaling.DescribeAutoScalingGroupsInput)
		if n := len(input.AutoScalingGroupNames); n == 0 || n > 50 || aws.ToInt32(input.MaxRecords) != 100 {
			t.Errorf("a call named %d groups, for pages of %d", n, aws.ToInt32(input.MaxRecords))
		}
	}

	f.failFrom(3)
	if groups, err := f.GroupsNamed(t.Context(), wanted); err == nil || errors.Is(err, ErrNoGroup) || groups != nil {
		t.Errorf("after a failed page got %d groups and %v", len(groups), err)
	}
}

func TestLookingForNothingIsAnErrorWithoutACall(t *testing.T) {
	f := newFixture(t)
	_, byName := f.GroupsNamed(t.Context(), nil)
	_, byTag := f.GroupsTagged(t.Context(), nil)
	if byName == nil || byTag == nil || len(f.calls) > 0 {
		t.Errorf("got %v and %v after %d calls", byName, byTag, len(f.calls))
	}
}

func TestMissingAndDeletedGroupsAreNoGroup(t *testing.T) {
	f := newFixture(t)
	f.add("Workers", 0, nil)
	f.add("going", 1, map[string]string{"a": ""})
	f.must(f.Do(&autoscaling.DeleteAutoScalingGroupInput{AutoScalingGroupName: aws.String("going"), ForceDelete: aws.Bool(true)}))
	_, one := f.Group(t.Context(), "workers")
	_, byName := f.GroupsNamed(t.Context(), []string{"workers", "going"})
	_, byTag := f.GroupsTagged(t.Context(), map[string]string{"a": ""})
	for _, err := range []error{one, byName, byTag} {
		if !errors.Is(err, ErrNoGroup) {
			t.Errorf("got %v, want ErrNoGroup", err)
		}
	}
}

func TestGroupsByTagHaveEveryTag(t *testing.T) {
	f := newFixture(t)
	f.add("only-a", 0, map[string]string{"a": "1"})
	f.add("only-b", 0, map[string]string{"b": "1"})
	f.add("z", 0, map[string]string{"a": "1", "b": "1"})
	f.add("y", 0, map[string]string{"a": "2", "b": "", "c": "1"})
	f.Faults.PageSize = 1
	for want, tags := range map[string]map[string]string{"y z": {"a": "", "b": ""}, "y": {"a": "2", "b": ""}} {
		if groups, err := f.GroupsTagged(t.Context(), tags); err != nil || names(groups) != want {
			t.Errorf("%v: got %q and %v, want %q", tags, names(groups), err, want)
		}
	}
	if _, err := f.GroupsTagged(t.Context(), map[string]string{"a": "", "d": ""}); !errors.Is(err, ErrNoGroup) || !strings.Contains(err.Error(), "a, d") {
		t.Errorf("with partial matches only, got %v", err)
	}
}

func TestEmptyFirstPageDoesNotEndTheSearch(t *testing.T) {
	f := newFixture(t)
	f.add("a", 0, map[string]string{"k": ""})
	f.add("b", 0, map[string]string{"k": ""})
	f.Faults.PageSize = 1
	f.Client = rewriting(f, func(output *autoscaling.DescribeAutoScalingGroupsOutput) {
		if output.NextToken != nil {
			output.AutoScalingGroups = nil
		}
	})
	if groups, err := f.GroupsTagged(t.Context(), map[string]string{"k": ""}); err != nil || names(groups) != "b" {
		t.Errorf("got %q and %v, want b", names(groups), err)
	}
}

// rewriting is a client that sees Auto Scaling's answers as rewrite leaves them.
func rewriting[Output any](f *fixture, rewrite func(*Output)) *Client {
	config := f.Config("TEST")
	config.APIOptions = append(config.APIOptions, func(stack *middleware.Stack) error {
		return stack.Initialize.Add(middleware.InitializeMiddlewareFunc("rewrite", func(
			ctx context.Context, in middleware.InitializeInput, next middleware.InitializeHandler,
		) (middleware.InitializeOutput, middleware.Metadata, error) {
			out, metadata, err := next.HandleInitialize(ctx, in)
			if output, ok := out.Result.(*Output); ok {
				rewrite(output)
			}
			return out, metadata, err
		}), middleware.Before)
	})
	return New(config, parallel.Goroutines)
}

func TestOnlyAFinishedRefreshLetsARotationGoOn(t *testing.T) {
	f := newFixture(t)
	f.add("g", 0, nil)
	if refresh, err := f.ActiveRefresh(t.Context(), "g"); refresh != nil || err != nil {
		t.Errorf("with no history got %v and %v", refresh, err)
	}
	f.must(f.AutoScaling.StartRefresh("g"))
	for status, active := range map[types.InstanceRefreshStatus]bool{
		"Pending": true, "InProgress": true, "Baking": true, "Cancelling": true, "RollbackInProgress": true, "SomethingNew": true,
		"Successful": false, "Failed": false, "Cancelled": false, "RollbackSuccessful": false, "RollbackFailed": false,
	} {
		client := rewriting(f, func(output *autoscaling.DescribeInstanceRefreshesOutput) { output.InstanceRefreshes[0].Status = status })
		refresh, err := client.ActiveRefresh(t.Context(), "g")
		if err != nil || (refresh != nil) != active || active && (refresh.ID == "" || refresh.Status != string(status)) {
			t.Errorf("%s: got %v and %v, want active %t", status, refresh, err, active)
		}
	}
	f.failFrom(1)
	if _, err := f.ActiveRefresh(t.Context(), "g"); err == nil {
		t.Error("a failed read passed for no refresh")
	}
}

func TestEnterStandbyGoesInChunksAndStopsAtAnError(t *testing.T) {
	f := newFixture(t)
	f.add("g", 40, nil)
	var ids []string
	for instance := range f.AutoScaling.Instances("g") {
		ids = append(ids, instance.ID)
	}
	f.failFrom(2)
	if entered, err := f.EnterStandby(t.Context(), "g", ids); err == nil || !slices.Equal(entered, ids[:19]) {
		t.Errorf("%d entered Standby with %v, want 19 and an error", len(entered), err)
	}
}

func TestCallsThatChangeTheSizeAreNeverRetried(t *testing.T) {
	f := newFixture(t)
	f.add("g", 1, nil)
	calls := 0
	f.Before = func(*account.Call) error { calls++; return account.Unavailable() }
	_, standbyErr := f.EnterStandby(t.Context(), "g", []string{"i-1"})
	_, terminateErr := f.Terminate(t.Context(), "i-1")
	_, resizeErr := f.Resize(t.Context(), "g", capacity.Resize{From: 1, To: 2})
	if calls != 3 || Rejected(standbyErr) || Rejected(terminateErr) || Rejected(resizeErr) {
		t.Errorf("made %d calls, with %v, %v and %v; want 3 whose effect is unknown", calls, standbyErr, terminateErr, resizeErr)
	}
}

func TestEmptyVersionMeansTheDefaultAndAnUnresolvedOneFails(t *testing.T) {
	f := newFixture(t)
	_, err := f.LaunchTemplates.AddVersion("nodes", account.TemplateData{UserData: "new"})
	f.must(err)
	for version, want := range map[string]string{"": "1", "$Default": "1", "$Latest": "2", "2": "2", "7": ""} {
		target, err := f.Target(t.Context(), &fleet.Group{Spec: fleet.Spec{Source: fleet.Source{TemplateName: "nodes", Version: version}}})
		if target.Source.Version != want || (err != nil) != (want == "") {
			t.Errorf("%q: got %q and %v, want %q", version, target.Source.Version, err, want)
		}
	}
	if _, err := f.Target(t.Context(), &fleet.Group{Spec: fleet.Spec{Source: fleet.Source{TemplateName: "gone", Version: "$Latest"}}}); err == nil {
		t.Error("a template that does not exist was resolved")
	}
}

func TestATemplatesVersionsAreReadWithOneCall(t *testing.T) {
	f := newFixture(t)
	f.add("g", 1, nil)
	_, err := f.LaunchTemplates.AddVersion("nodes", account.TemplateData{UserData: "new"})
	f.must(err)
	group, err := f.Group(t.Context(), "g")
	f.must(err)
	group.Spec.Source.Version = "$Latest"
	deleted := group.Instances[0]
	deleted.Source.Version = "9"
	// With a version that is gone, the three are read one by one after all.
	for wantCalls, others := range map[int][]fleet.Instance{1: nil, 4: {deleted}} {
		f.Client, f.calls = New(f.Config("TEST"), parallel.Goroutines), nil
		group.Instances = slices.Concat(group.Instances[:1], others)
		for range 2 {
			target, err := f.Target(t.Context(), &group)
			change := fleet.VersionChange{TemplateID: deleted.Source.TemplateID, From: "1", To: "2"}
			if err != nil || len(target.Differences) != 1 || !slices.Contains(target.Differences[change], "UserData") {
				t.Errorf("got the differences %v and %v", target.Differences, err)
			}
		}
		reads := slices.DeleteFunc(f.calls, func(c *account.Call) bool { return c.Action != "ec2:DescribeLaunchTemplateVersions" })
		if len(reads) != wantCalls {
			t.Errorf("made %d calls for versions, want %d", len(reads), wantCalls)
		}
	}
}

func TestALaunchConfigurationResolvesToItsImageOrFails(t *testing.T) {
	f := newFixture(t)
	f.LaunchConfigurations.Create("old", "ami-1", "m5.large")
	group := fleet.Group{Spec: fleet.Spec{Source: fleet.Source{Configuration: "old"}}}
	target, err := f.Target(t.Context(), &group)
	if err != nil || target.Source.Image != "ami-1" || !target.Same(group.Spec) {
		t.Errorf("got %v and %v, want ami-1 in a target that is the same as one stored without its image", target, err)
	}
	if _, err := f.Target(t.Context(), &fleet.Group{Spec: fleet.Spec{Source: fleet.Source{Configuration: "gone"}}}); err == nil {
		t.Error("a launch configuration that does not exist was resolved")
	}
	f.failFrom(1)
	if _, err := f.Target(t.Context(), &group); err == nil {
		t.Error("a failed read passed for a launch configuration with no image")
	}
}
