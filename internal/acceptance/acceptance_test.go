package acceptance_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/ec2"

	"github.com/noderoll/noderoll/internal/acceptance"
	"github.com/noderoll/noderoll/internal/sim/account"
	"github.com/noderoll/noderoll/internal/sim/clock"
)

// pointOf numbers the points that ask about each switch of the simulated account.
var pointOf = map[string][]int{
	"StandbyCountsTowardMax": {1}, "ExitStandbyPassesMax": {2}, "ScalesInAfterExitStandby": {3}, "StandbySkipsTerminationHooks": {4},
	"SecondTerminateFails": {5}, "SuspensionRefusesTerminate": {6}, "CauseOmitsCapacities": {7, 15}, "LaunchLeavesDesired": {12},
}

const pointCount = 17

// trial is a run against a simulated account on loopback.
type trial struct {
	*account.Account
	t       *testing.T
	clock   *clock.Clock
	options acceptance.Options
	out     strings.Builder
	writes  int
	// before, if set, sees each call first. rewrite changes the text of each answer.
	before  func(*account.Call) error
	rewrite *strings.Replacer
}

func newTrial(t *testing.T) *trial {
	t.Parallel()
	r := &trial{t: t, clock: clock.New(time.Now()), rewrite: strings.NewReplacer()}
	r.Account = account.New(account.Options{Clock: r.clock})
	r.Faults.Lag = 7 * time.Second
	r.SSM.PutParameter(strings.TrimPrefix(acceptance.DefaultImage, "resolve:ssm:"), r.Images.Put(account.Image{}))
	r.Before = func(call *account.Call) error {
		if call.Writes {
			r.writes++
		}
		if r.before == nil {
			return nil
		}
		return r.before(call)
	}
	r.options = acceptance.Options{
		Account: r.ID(), Subnet: "subnet-0a1b2c3d", Image: acceptance.DefaultImage, InstanceType: acceptance.DefaultInstanceType,
		In: strings.NewReader(" " + r.ID() + "  " + r.Region() + "\r\n"), Out: &r.out,
	}
	return r
}

func (r *trial) run(ctx context.Context) error {
	var lock sync.Mutex
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		lock.Lock()
		defer lock.Unlock()
		answer := httptest.NewRecorder()
		r.ServeHTTP(answer, request)
		w.WriteHeader(answer.Code)
		fmt.Fprint(w, r.rewrite.Replace(answer.Body.String()))
	}))
	defer server.Close()
	r.options.Sleep = func(_ context.Context, d time.Duration) {
		lock.Lock()
		defer lock.Unlock()
		r.clock.Advance(d)
	}
	config := r.Config("testing")
	config.BaseEndpoint, config.HTTPClient = &server.URL, server.Client()
	return acceptance.Run(ctx, config, r.options)
}

// findings checks that these points alone found yes, and that every other found no.
func (r *trial) findings(yes ...int) {
	r.t.Helper()
	want := make([]string, pointCount)
	for n := range want {
		want[n] = "no"
	}
	for _, n := range yes {
		want[n-1] = "yes"
	}
	var got []string
	for _, match := range regexp.MustCompile(`Found: (\w+)`).FindAllStringSubmatch(r.out.String(), -1) {
		got = append(got, match[1])
	}
	if !reflect.DeepEqual(got, want) {
		r.t.Errorf("found %v, want %v:\n%s", got, want, &r.out)
	}
}

func (r *trial) leftNothing() {
	r.t.Helper()
	templates, err := ec2.NewFromConfig(r.Config(account.Outsider)).DescribeLaunchTemplates(r.t.Context(), nil)
	if err != nil {
		r.t.Fatal(err)
	}
	if len(r.AutoScaling.GroupNames())+len(templates.LaunchTemplates) > 0 || !strings.HasSuffix(r.out.String(), "Nothing is left.\n") {
		r.t.Errorf("left the groups %v and %d templates:\n%s", r.AutoScaling.GroupNames(), len(templates.LaunchTemplates), &r.out)
	}
}

func (r *trial) fails(ctx context.Context, text string) {
	r.t.Helper()
	if err := r.run(ctx); err == nil || !strings.Contains(err.Error(), text) {
		r.t.Errorf("got the error %v, want %q:\n%s", err, text, &r.out)
	}
}

// eachAssumption runs a test with no switch set, with each alone, and with all.
func eachAssumption(t *testing.T, test func(t *testing.T, assume account.Assumptions, points []int)) {
	var all account.Assumptions
	var allPoints []int
	t.Run("none", func(t *testing.T) { test(t, account.Assumptions{}, nil) })
	for field := range reflect.TypeOf(all).Fields() {
		if pointOf[field.Name] == nil {
			t.Fatalf("no point asks about %s", field.Name)
		}
		var one account.Assumptions
		for _, assume := range []*account.Assumptions{&one, &all} {
			reflect.ValueOf(assume).Elem().FieldByIndex(field.Index).SetBool(true)
		}
		allPoints = append(allPoints, pointOf[field.Name]...)
		t.Run(field.Name, func(t *testing.T) { test(t, one, pointOf[field.Name]) })
	}
	slices.Sort(allPoints)
	t.Run("all", func(t *testing.T) { test(t, all, allPoints) })
}

func TestFindsEachSwitchAsItIsSet(t *testing.T) {
	eachAssumption(t, func(t *testing.T, assume account.Assumptions, points []int) {
		r := newTrial(t)
		r.Assume = assume
		if err := r.run(t.Context()); err != nil {
			t.Error(err)
		}
		r.findings(points...)
		r.leftNothing()
	})
}

func TestFailsOnBehaviourThatNoderollCannotCopeWith(t *testing.T) {
	r := newTrial(t)
	r.rewrite = strings.NewReplacer("<Version>1</Version>", "<Version>$Latest</Version>", "No managed instance found", "Who?")
	r.before = func(call *account.Call) error {
		switch in := call.Input.(type) {
		case *autoscaling.TerminateInstanceInAutoScalingGroupInput:
			in.ShouldDecrementDesiredCapacity = new(strings.HasSuffix(call.Group, "-8"))
		case *autoscaling.SetDesiredCapacityInput:
			for instance := range r.AutoScaling.Instances(call.Group) {
				if *in.DesiredCapacity == 1 && strings.HasSuffix(call.Group, "-9") {
					return r.AutoScaling.Terminate(instance.ID, false)
				}
			}
		}
		return nil
	}
	r.fails(t.Context(), "does not cope with 3, and 0 could not be settled")
	r.findings(8, 9, 10, 11)
	r.leftNothing()
}

func TestALackOfPermissionIsNotTakenForAnAnswer(t *testing.T) {
	r := newTrial(t)
	r.before = func(call *account.Call) error {
		if call.Action == "autoscaling:ExitStandby" {
			return account.AccessDenied(call.Permissions[0])
		}
		return nil
	}
	r.fails(t.Context(), "2 could not be settled")
	r.leftNothing()
}

func TestChangesNothingUnlessConfirmed(t *testing.T) {
	for name, c := range map[string]struct {
		change func(*trial)
		want   string
	}{
		"another account": {func(r *trial) { r.options.Account = "210987654321" }, "the credentials are for account 123456789012"},
		"another Region":  {func(r *trial) { r.options.In = strings.NewReader(r.ID() + " eu-west-1\n") }, "not confirmed"},
		"yes":             {func(r *trial) { r.options.In = strings.NewReader("yes\n") }, "not confirmed"},
		"no input":        {func(r *trial) { r.options.In = strings.NewReader("") }, "not confirmed"},
		"account in use": {func(r *trial) {
			r.LaunchConfigurations.Create("old", r.Images.Put(account.Image{}), "m5.large")
			if err := r.AutoScaling.CreateGroup(account.GroupSpec{Name: "workers", LaunchConfiguration: "old"}); err != nil {
				r.t.Fatal(err)
			}
			r.clock.Advance(time.Minute)
		}, `group "workers", so it does not look disposable`},
	} {
		t.Run(name, func(t *testing.T) {
			r := newTrial(t)
			c.change(r)
			if r.fails(t.Context(), c.want); r.writes > 0 {
				t.Errorf("made %d changes", r.writes)
			}
		})
	}
}

func TestCleansUpWhenInterruptedAtAnyKindOfChange(t *testing.T) {
	for _, action := range []string{
		"CreateLaunchTemplate", "CreateAutoScalingGroup", "EnterStandby", "DeleteAutoScalingGroup", "PutLifecycleHook",
		"TerminateInstanceInAutoScalingGroup", "SuspendProcesses",
	} {
		t.Run(action, func(t *testing.T) {
			r := newTrial(t)
			ctx, interrupt := context.WithCancel(t.Context())
			defer interrupt()
			r.before = func(call *account.Call) error {
				if strings.HasSuffix(call.Action, ":"+action) {
					interrupt()
				}
				return nil
			}
			if err := r.run(ctx); !errors.Is(err, context.Canceled) {
				t.Errorf("got the error %v", err)
			}
			r.leftNothing()
		})
	}
}

func TestStopsAndCleansUpWhenNothingLaunches(t *testing.T) {
	r := newTrial(t)
	r.options.Image = "ami-0123456789abcdef0"
	r.fails(t.Context(), "does not exist or is not available")
	r.leftNothing()
}

func TestCleansUpAGroupWhoseCreationWasNotAnswered(t *testing.T) {
	r := newTrial(t)
	r.After = func(call *account.Call) error {
		if call.Action == "autoscaling:CreateAutoScalingGroup" {
			return account.Unavailable()
		}
		return nil
	}
	r.fails(t.Context(), "create noderoll-acceptance-")
	r.leftNothing()
}

func TestSaysHowToDeleteWhatItCannot(t *testing.T) {
	r := newTrial(t)
	r.before = func(call *account.Call) error {
		if call.Action == "autoscaling:DeleteAutoScalingGroup" {
			return account.AccessDenied(call.Permissions[0])
		}
		return nil
	}
	r.fails(t.Context(), "finish with: aws autoscaling delete-auto-scaling-group --force-delete --auto-scaling-group-name noderoll-acceptance-")
	if strings.Contains(r.out.String(), "Nothing is left") {
		t.Errorf("it printed:\n%s", &r.out)
	}
}
