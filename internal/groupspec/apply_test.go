package groupspec_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/noderoll/noderoll/internal/groupspec"
	"github.com/noderoll/noderoll/internal/sim/account"
	"github.com/noderoll/noderoll/internal/sim/clock"
)

const (
	clusterTag   = "kubernetes.io/cluster/prod"
	policyTag    = "noderoll.io/policy"
	recordTag    = "noderoll.io/applied-tags"
	noderollHook = "noderoll autoscaling:EC2_INSTANCE_TERMINATING 1800 CONTINUE"
)

// world is an account with a launch template and a launch configuration. It fails any call that writes desired capacity.
type world struct {
	*testing.T
	account    *account.Account
	client     *autoscaling.Client
	templateID string
	writes     []*account.Call
	// deny, if set, picks the calls to refuse.
	deny func(*account.Call) bool
}

func newWorld(t *testing.T) *world {
	w := &world{T: t, account: account.New(account.Options{Clock: clock.New(time.Unix(1e9, 0))})}
	w.client = autoscaling.NewFromConfig(w.account.Config("user"))
	data := account.TemplateData{ImageID: w.account.Images.Put(account.Image{}), InstanceType: "m5.large"}
	var err error
	w.templateID, err = w.account.LaunchTemplates.Create("workers", data)
	w.must(err)
	_, err = w.account.LaunchTemplates.AddVersion("workers", data)
	w.must(err)
	w.account.LaunchConfigurations.Create("old", data.ImageID, data.InstanceType)
	w.account.Before = func(call *account.Call) error {
		create, _ := call.Input.(*autoscaling.CreateAutoScalingGroupInput)
		update, _ := call.Input.(*autoscaling.UpdateAutoScalingGroupInput)
		if create != nil && create.DesiredCapacity != nil || update != nil && update.DesiredCapacity != nil {
			t.Errorf("%s writes desired capacity", call.Action)
		}
		if call.Writes {
			w.writes = append(w.writes, call)
		}
		if w.deny != nil && w.deny(call) {
			return account.AccessDenied(account.Permission{})
		}
		return nil
	}
	return w
}

func (w *world) must(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

// existing adds a group of six that somebody else made, changed by change.
func (w *world) existing(change func(*account.GroupSpec)) {
	w.Helper()
	spec := account.GroupSpec{
		Name: "workers", Min: 2, Desired: 6, Max: 10, Template: "workers", Version: "1",
		Tags: map[string]string{clusterTag: "owned"}, Running: []account.Running{{Count: 6}},
	}
	if change != nil {
		change(&spec)
	}
	w.must(w.account.AutoScaling.CreateGroup(spec))
}

func (w *world) plan(lines ...string) (groupspec.Plan, error) {
	w.Helper()
	return groupspec.PlanGroup(w.Context(), w.client, group(w, lines...))
}

func (w *world) apply(lines ...string) groupspec.Plan {
	w.Helper()
	return w.converge(func() (groupspec.Plan, error) { return w.plan(lines...) })
}

// converge applies a plan, and checks that planning wrote nothing and that a second run has nothing to do.
func (w *world) converge(makePlan func() (groupspec.Plan, error)) groupspec.Plan {
	w.Helper()
	w.writes = nil
	plan, err := makePlan()
	w.must(err)
	w.wantWrites()
	w.must(plan.Apply(w.Context(), w.client))
	writes := len(w.writes)
	again, err := makePlan()
	w.must(err)
	w.must(again.Apply(w.Context(), w.client))
	if len(again.Changes) > 0 || len(w.writes) > writes {
		w.Fatalf("a second run made %d writes for:\n%s", len(w.writes)-writes, again)
	}
	return plan
}

func (w *world) wantWrites(want ...string) {
	w.Helper()
	var got []string
	for _, call := range w.writes {
		got = append(got, strings.TrimPrefix(call.Action, "autoscaling:"))
	}
	if !slices.Equal(got, want) {
		w.Fatalf("wrote %v, want %v", got, want)
	}
}

func (w *world) settings() types.AutoScalingGroup {
	settings, _ := w.account.AutoScaling.Settings("workers")
	return settings
}

func (w *world) setTag(key, value string) {
	w.Helper()
	w.must(w.account.Do(&autoscaling.CreateOrUpdateTagsInput{Tags: []types.Tag{
		{ResourceId: new("workers"), ResourceType: new("auto-scaling-group"), Key: &key, Value: &value},
	}}))
}

// wantTags compares all tags but the record.
func (w *world) wantTags(want map[string]string) {
	w.Helper()
	got := map[string]string{}
	for _, tag := range w.settings().Tags {
		got[*tag.Key] = *tag.Value
	}
	delete(got, recordTag)
	if diff := cmp.Diff(want, got); diff != "" {
		w.Error(diff)
	}
}

func (w *world) wantHooks(want ...string) {
	w.Helper()
	out, err := w.client.DescribeLifecycleHooks(w.Context(), &autoscaling.DescribeLifecycleHooksInput{AutoScalingGroupName: new("workers")})
	w.must(err)
	var got []string
	for _, h := range out.LifecycleHooks {
		got = append(got, fmt.Sprintf("%s %s %d %s", *h.LifecycleHookName, *h.LifecycleTransition, *h.HeartbeatTimeout, *h.DefaultResult))
	}
	if !slices.Equal(got, want) {
		w.Errorf("the hooks are %q, want %q", got, want)
	}
}

func wantText(t *testing.T, got any, wants ...string) {
	t.Helper()
	for _, want := range wants {
		if !strings.Contains(fmt.Sprint(got), want) {
			t.Errorf("%q is missing from:\n%v", want, got)
		}
	}
}

func TestAnAbsentGroupIsCreatedWithTagsThatPropagate(t *testing.T) {
	w := newWorld(t)
	plan := w.apply(`tags: {release: 1.10, note: "a\n<b> & \"c\"", empty: }`, "policy: fast")
	w.wantWrites("CreateAutoScalingGroup", "PutLifecycleHook")
	wantText(t, plan, `Create group "workers"`, "+ minSize: 2", `+ tag "note": "a\n<b> & \"c\""`)
	w.wantTags(map[string]string{clusterTag: "owned", policyTag: "fast", "release": "1.10", "note": "a\n<b> & \"c\"", "empty": ""})
	w.wantHooks(noderollHook)
	s := w.settings()
	if got := fmt.Sprintln(*s.MinSize, *s.MaxSize, *s.VPCZoneIdentifier, *s.LaunchTemplate.Version); got != "2 10 subnet-a,subnet-b 1\n" {
		t.Error(got)
	}
	for _, tag := range s.Tags {
		if *tag.PropagateAtLaunch != (*tag.Key != recordTag && *tag.Key != "noderoll.io/policy") {
			t.Errorf("%s has PropagateAtLaunch %v", *tag.Key, *tag.PropagateAtLaunch)
		}
	}
}

func TestTheFilesTagsGoOverTheClusters(t *testing.T) {
	w := newWorld(t)
	w.apply("tags: {" + clusterTag + ": shared}")
	w.wantTags(map[string]string{clusterTag: "shared", policyTag: "default"})
}

func TestOnlyChangedSettingsAreSent(t *testing.T) {
	type update = autoscaling.UpdateAutoScalingGroupInput
	for _, c := range []struct {
		lines []string
		want  update
	}{
		{[]string{"minSize: 0"}, update{MinSize: aws.Int32(0)}},
		{[]string{"maxSize: 20"}, update{MaxSize: aws.Int32(20)}},
		{[]string{"subnets: [subnet-c]"}, update{VPCZoneIdentifier: new("subnet-c")}},
		{[]string{"launchTemplate:", "launchConfiguration: old"}, update{LaunchConfigurationName: new("old")}},
		{[]string{"launchTemplate: {name: workers, version: $Latest}"}, update{
			LaunchTemplate: &types.LaunchTemplateSpecification{LaunchTemplateName: new("workers"), Version: new("$Latest")},
		}},
	} {
		w := newWorld(t)
		w.apply()
		w.apply(c.lines...)
		w.wantWrites("UpdateAutoScalingGroup")
		c.want.AutoScalingGroupName = new("workers")
		if diff := cmp.Diff(&c.want, w.writes[0].Input, cmpopts.IgnoreUnexported(update{}, types.LaunchTemplateSpecification{})); diff != "" {
			t.Errorf("%v: %s", c.lines, diff)
		}
	}
}

func TestTheSameSettingsSpeltAnotherWayAreNoChange(t *testing.T) {
	w := newWorld(t)
	w.apply()
	w.must(w.account.Do(&autoscaling.UpdateAutoScalingGroupInput{
		AutoScalingGroupName: new("workers"), VPCZoneIdentifier: new("subnet-b, subnet-a"), DesiredCapacity: aws.Int32(7),
		LaunchTemplate: &types.LaunchTemplateSpecification{LaunchTemplateName: new("workers")},
	}))
	wantText(t, w.apply("launchTemplate: {id: "+w.templateID+", version: $Default}"), "nothing to change")
	w.wantWrites()
}

func TestSizesThatMoveDesiredCapacitySaySo(t *testing.T) {
	w := newWorld(t)
	w.existing(nil)
	w.apply()
	if plan := w.apply("minSize: 6", "maxSize: 6"); strings.Contains(plan.String(), "desired") || *w.settings().DesiredCapacity != 6 {
		t.Error(plan)
	}
	wantText(t, w.apply("minSize: 8"), "~ desired capacity (follows the sizes): 6 -> 8")
	wantText(t, w.apply("maxSize: 4"), "(follows the sizes): 8 -> 4", "Warning: the group scales in from 8 to 4")
}

func TestDroppedTagsAreRemovedAndOthersStay(t *testing.T) {
	w := newWorld(t)
	w.existing(func(s *account.GroupSpec) { s.Tags["theirs"] = "1" })
	w.apply("tags: {a: 1, b: 1}")
	w.setTag("later", "2")
	plan := w.apply("tags: {a: 2, c: 1}", "maxSize: 11")
	w.wantWrites("UpdateAutoScalingGroup", "CreateOrUpdateTags", "DeleteTags", "CreateOrUpdateTags")
	wantText(t, plan, `~ tag "a": "1" -> "2"`, `- tag "b": "1"`, `+ tag "c": "1"`)

	// Once dropped, the key is anybody's.
	w.setTag("b", "theirs now")
	w.apply()
	w.wantTags(map[string]string{clusterTag: "owned", policyTag: "default", "theirs": "1", "later": "2", "b": "theirs now"})
}

func TestTheRecordHoldsAsManyTagsAsAGroupCan(t *testing.T) {
	w := newWorld(t)
	w.apply(numberedTags("a", 46))
	_, err := w.plan(numberedTags("b", 2))
	wantText(t, err, "would have 51 tags")
	w.apply()
	w.wantTags(map[string]string{clusterTag: "owned", policyTag: "default"})
}

func TestTheFirstErrorStopsAndTheNextRunFinishes(t *testing.T) {
	changed := []string{"maxSize: 11", "tags: {new: 1}", "enroll: false"}
	all := []string{"UpdateAutoScalingGroup", "CreateOrUpdateTags", "DeleteTags", "CreateOrUpdateTags", "DeleteLifecycleHook"}
	for failing := range all {
		w := newWorld(t)
		w.apply("tags: {old: 1}")
		plan, err := w.plan(changed...)
		w.must(err)
		w.writes, w.deny = nil, func(*account.Call) bool { return len(w.writes) > failing }
		wantText(t, plan.Apply(t.Context(), w.client), `group "workers"`, "AccessDenied")
		w.wantWrites(all[:failing+1]...)

		w.deny = nil
		w.apply(changed...)
		w.wantTags(map[string]string{clusterTag: "owned", "new": "1"})
		w.wantHooks()
	}
}

func TestAMixedInstancesPolicyIsKeptWithAWarning(t *testing.T) {
	w := newWorld(t)
	w.existing(func(s *account.GroupSpec) {
		s.Template, s.Mixed = "", &types.MixedInstancesPolicy{LaunchTemplate: &types.LaunchTemplate{
			LaunchTemplateSpecification: &types.LaunchTemplateSpecification{LaunchTemplateName: new("workers"), Version: new("1")},
		}}
	})
	plan := w.apply("maxSize: 11", "launchTemplate: {name: workers, version: 2}")
	wantText(t, plan, `Warning: the group keeps template "workers" version 1, not template "workers" version 2`)
	if s := w.settings(); s.MixedInstancesPolicy == nil || *s.MaxSize != 11 {
		t.Errorf("got %+v", s)
	}
	if plan := w.apply(); len(plan.Warnings) > 0 {
		t.Error(plan)
	}
}

func TestGroupsWithAnotherOwnerAreRefused(t *testing.T) {
	for want, change := range map[string]func(*account.GroupSpec){
		`is being rotated (noderoll.io/rotation is "r-1")`: func(s *account.GroupSpec) {
			s.Tags["noderoll.io/rotation"], s.Tags[policyTag] = "r-1", "fast"
		},
		"EKS managed node group": func(s *account.GroupSpec) { s.Tags["eks:nodegroup-name"] = "x" },
		"eks.amazonaws.com":      func(s *account.GroupSpec) { s.Operator = "eks.amazonaws.com" },
	} {
		w := newWorld(t)
		w.existing(change)
		_, applyErr := w.plan()
		_, enrollErr := groupspec.PlanEnrollment(t.Context(), w.client, "workers", "")
		wantText(t, applyErr, want)
		wantText(t, enrollErr, want)
	}
	w := newWorld(t)
	w.existing(nil)
	_, err := w.plan("cluster: dev")
	wantText(t, err, `belongs to cluster "prod", not "dev"`)
}

func TestNothingIsAppliedIfTheGroupChangedWhileTheUserDecided(t *testing.T) {
	for want, meanwhile := range map[string]func(*world){
		"changed after the difference was shown": func(w *world) { w.must(w.account.AutoScaling.SetDesired("workers", 9)) },
		"is being rotated":                       func(w *world) { w.setTag("noderoll.io/rotation", "r-1") },
	} {
		w := newWorld(t)
		w.existing(nil)
		plan, err := w.plan("maxSize: 7")
		w.must(err)
		meanwhile(w)
		wantText(t, plan.Apply(t.Context(), w.client), want)
		w.wantWrites()
	}
}

func TestAFailedReadIsNotTakenForAbsence(t *testing.T) {
	for _, action := range []string{"autoscaling:DescribeAutoScalingGroups", "autoscaling:DescribeLifecycleHooks"} {
		w := newWorld(t)
		w.existing(nil)
		w.deny = func(call *account.Call) bool { return call.Action == action }
		_, err := w.plan()
		wantText(t, err, "AccessDenied")
	}
}

func TestAGroupBeingDeletedCountsAsAbsent(t *testing.T) {
	w := newWorld(t)
	w.existing(nil)
	w.must(w.account.Do(&autoscaling.DeleteAutoScalingGroupInput{AutoScalingGroupName: new("workers"), ForceDelete: new(true)}))
	plan, err := w.plan()
	w.must(err)
	wantText(t, plan, "Create group", "Warning: a group of this name is being deleted")
}

func TestEnrollSetsOnlyNoderollsTagAndHook(t *testing.T) {
	w := newWorld(t)
	w.existing(func(s *account.GroupSpec) {
		s.Hooks = []types.LifecycleHookSpecification{
			{LifecycleHookName: new("theirs"), LifecycleTransition: new("autoscaling:EC2_INSTANCE_LAUNCHING")},
			{LifecycleHookName: new("noderoll"), LifecycleTransition: new("autoscaling:EC2_INSTANCE_TERMINATING")},
		}
	})
	enroll := func(name string) {
		w.converge(func() (groupspec.Plan, error) {
			return groupspec.PlanEnrollment(t.Context(), w.client, "workers", name)
		})
	}
	enroll("")
	w.wantWrites("PutLifecycleHook", "CreateOrUpdateTags")
	w.wantTags(map[string]string{clusterTag: "owned", policyTag: "default"})
	w.wantHooks("theirs autoscaling:EC2_INSTANCE_LAUNCHING 3600 ABANDON", noderollHook)
	enroll("fast")
	enroll("")
	w.wantTags(map[string]string{clusterTag: "owned", policyTag: "fast"})
}

func TestEnrollNeedsAGroupOfAClusterAndAValidName(t *testing.T) {
	w := newWorld(t)
	w.existing(func(s *account.GroupSpec) { s.Tags = nil })
	_, err := groupspec.PlanEnrollment(t.Context(), w.client, "Workers", "")
	wantText(t, err, `there is no group named "Workers"`)
	_, err = groupspec.PlanEnrollment(t.Context(), w.client, "workers", "")
	wantText(t, err, "has no kubernetes.io/cluster/<name> tag")
	_, err = groupspec.PlanEnrollment(t.Context(), w.client, "workers", "a b")
	wantBadInput(t, err, `--policy-name: "a b" is not valid`)
}

func TestAGroupThatCannotBeRotatedIsNotEnrolled(t *testing.T) {
	w := newWorld(t)
	w.existing(nil)
	w.must(w.account.AutoScaling.Suspend("workers", "Launch"))
	_, err := groupspec.PlanEnrollment(t.Context(), w.client, "workers", "")
	wantText(t, err, `the stack would refuse to rotate group "workers": its Launch process is suspended`)
}

func TestAPolicyTagCanBePutBackDuringARotation(t *testing.T) {
	w := newWorld(t)
	w.existing(func(s *account.GroupSpec) { s.Tags["noderoll.io/rotation"] = "r-1" })
	w.must(w.account.AutoScaling.Suspend("workers", "Launch"))
	w.converge(func() (groupspec.Plan, error) { return groupspec.PlanEnrollment(t.Context(), w.client, "workers", "") })
	w.wantTags(map[string]string{clusterTag: "owned", policyTag: "default", "noderoll.io/rotation": "r-1"})
}

func TestDeclaringAGroupThatCannotBeRotatedWarns(t *testing.T) {
	wantText(t, newWorld(t).apply("tags: {k8s.io/role/master: 1}"), "will refuse to rotate this group", "control-plane")
}
