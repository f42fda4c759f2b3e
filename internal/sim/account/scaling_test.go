package account_test

import (
	"encoding/json"
	"slices"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	astypes "github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancing"
	elbv2 "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"

	"github.com/noderoll/noderoll/internal/sim/account"
)

func TestStandbyLaunchesAReplacementInTheSameZoneEvenAtMaxSize(t *testing.T) {
	w := newWorld(t, sized(3))
	must(w.LaunchTemplates.AddVersion("nodes", account.TemplateData{ImageID: "ami-new"}))
	var told []string
	w.On.Launched = func(account.Instance) { told = append(told, "launched") }
	w.On.ShuttingDown = func(i account.Instance) { told = append(told, "ended by "+i.Ending.AccessKeyID) }
	w.On.Gone = func(account.Instance) { told = append(told, "gone") }

	w.ok(w.enter(false, w.first[1]))
	w.expect(3, "InService EnteringStandby InService")
	w.wait(4)
	w.expect(3, "InService Standby InService")
	w.wait(1)
	w.expect(3, "InService Standby InService Pending")
	w.wait(15)
	w.expect(3, "InService Standby InService InService")
	equal(t, w.size().Counts, account.Counts{InService: 3, Standby: 1, Alive: 4, Capacity: 3})
	replacement := w.describe().Instances[3]
	equal(t, []string{*replacement.AvailabilityZone, *replacement.LaunchTemplate.Version, *replacement.InstanceType}, []string{"us-east-1b", "2", "m7i.large"})

	w.ok(w.terminate(false, w.first[1]))
	w.wait(29)
	w.expect(3, "InService Terminating InService InService")
	w.wait(1)
	w.expect(3, "InService InService InService")
	equal(t, told, []string{"launched", "ended by " + caller, "gone"})
	w.refused(w.terminate(false, w.first[1]), validation, "No managed instance found")
}

func TestRefusedCallsChangeNothing(t *testing.T) {
	w := newWorld(t, func(_ *world, s *account.GroupSpec) { s.Min = 3 })
	w.park()
	w.refused(w.enter(false, w.first[1], w.first[0]), validation, "is not in InService")
	w.refused(w.enter(false, w.first[1], "i-unknown"), validation, "not part of")
	w.refused(w.enter(false, slices.Repeat(w.first, 7)...), validation, "less than or equal to 20")
	w.refused(w.enter(true, w.first[1]), validation, "update the AutoScalingGroup sizes appropriately")
	w.refused(w.terminate(true, w.first[1]), validation, "will violate group's min size constraint")
	w.refused(w.exit(w.first[1]), validation, "is not in Standby")
	w.refused(errorOf(w.scaling.SetDesiredCapacity(w.ctx, &autoscaling.SetDesiredCapacityInput{AutoScalingGroupName: workers, DesiredCapacity: aws.Int32(5)})),
		validation, "above max value 4")
	w.expect(3, "Standby InService InService InService")
}

func TestActivitiesSayHowCapacityChanged(t *testing.T) {
	w := newWorld(t)
	id := w.first[0]
	w.ok(w.enter(true, id))
	equal(t, *w.activities()[0].Cause, "At 2027-01-04T09:00:05Z instance "+id+" was moved to standby in response to a user request, shrinking the capacity from 3 to 2.")
	w.wait(10)
	w.ok(w.exit(id))
	w.Assume.CauseOmitsCapacities = true
	w.ok(w.enter(true, w.first[1]))
	all := w.activities()
	equal(t, *all[0].Cause, "At 2027-01-04T09:00:15Z instance "+w.first[1]+" was moved to standby in response to a user request.")
	equal(t, *all[1].Cause, "At 2027-01-04T09:00:15Z instance "+id+" was moved out of standby in response to a user request, increasing the capacity from 2 to 3.")
	equal(t, []astypes.ScalingActivityStatusCode{all[0].StatusCode, all[1].StatusCode, all[2].StatusCode}, []astypes.ScalingActivityStatusCode{"InProgress", "PreInService", "Successful"})

	recent := must(w.scaling.DescribeScalingActivities(w.ctx, &autoscaling.DescribeScalingActivitiesInput{AutoScalingGroupName: workers, Filters: []astypes.Filter{
		{Name: new("StartTimeLowerBound"), Values: []string{"2027-01-04T09:00:10Z"}}, {Name: new("Status"), Values: []string{"PreInService", "Successful"}},
	}}))
	equal(t, len(recent.Activities), 1)
}

func TestDecrementingForAStandbyInstanceCostsAnother(t *testing.T) {
	w := newWorld(t)
	w.park()
	w.ok(w.terminate(true, w.first[0]))
	w.settle()
	w.expect(2, "InService InService")
}

func TestAssumptionsSwitchWhatAWSDoesNotDocument(t *testing.T) {
	// Each probe reports whether the account behaved as the switch says.
	for name, c := range map[string]struct {
		on    account.Assumptions
		probe func(*world) bool
	}{
		"Standby counts toward max": {account.Assumptions{StandbyCountsTowardMax: true}, func(w *world) bool {
			w.ok(w.enter(false, w.first[:2]...))
			w.settle()
			return w.size().Alive == 4
		}},
		"ExitStandby passes max": {account.Assumptions{ExitStandbyPassesMax: true}, func(w *world) bool {
			w.ok(w.enter(false, w.first[:2]...))
			w.settle()
			return w.exit(w.first[:2]...) == nil && w.size().Desired == 5
		}},
		"scales in after ExitStandby": {account.Assumptions{ScalesInAfterExitStandby: true}, func(w *world) bool {
			w.park()
			w.ok(w.exit(w.first[0]))
			equal(t, w.size().Desired, 4)
			w.settle()
			return w.size().Alive == 3
		}},
		"Standby skips hooks": {account.Assumptions{StandbySkipsTerminationHooks: true}, func(w *world) bool {
			w.hook("drain", "TERMINATING")
			w.park()
			w.ok(w.terminate(false, w.first[0]))
			return !w.instance(w.first[0]).Alive()
		}},
		"second terminate fails": {account.Assumptions{SecondTerminateFails: true}, func(w *world) bool {
			w.ok(w.terminate(true, w.first[0]))
			failed := w.terminate(true, w.first[0]) != nil
			equal(t, w.size().Desired == 2, failed)
			return failed
		}},
		"suspension refuses terminate": {account.Assumptions{SuspensionRefusesTerminate: true}, func(w *world) bool {
			w.ok(w.AutoScaling.Suspend(*workers, "Terminate"))
			return w.terminate(false, w.first[0]) != nil
		}},
	} {
		if c.probe(newWorld(t)) || !c.probe(newWorld(t, assuming(c.on))) {
			t.Errorf("%s does not follow its switch", name)
		}
	}
}

func TestSuspendedProcessesWaitToBeResumed(t *testing.T) {
	w := newWorld(t)
	must(w.scaling.SuspendProcesses(w.ctx, &autoscaling.SuspendProcessesInput{AutoScalingGroupName: workers}))
	equal(t, len(w.describe().SuspendedProcesses), 9)
	w.ok(w.AutoScaling.MarkUnhealthy(w.first[1]))
	w.park()
	w.expect(3, "Standby InService InService")
	w.refused(w.exit(w.first[0]), validation, "Launch process is suspended")

	must(w.scaling.ResumeProcesses(w.ctx, &autoscaling.ResumeProcessesInput{AutoScalingGroupName: workers}))
	w.settle()
	w.expect(3, "Standby InService InService InService")
	equal(t, w.instance(w.first[1]).Ending.Reason, account.FailedHealth)
}

func TestRebalanceLaunchesFirstAndPastMaxSize(t *testing.T) {
	w := newWorld(t, sized(6))
	w.ok(w.AutoScaling.Suspend(*workers, "AZRebalance"))
	w.ok(w.enter(true, w.first[0], w.first[3]))
	w.settle()
	equal(t, w.size().InService+w.size().Pending, 4)
	equal(t, w.newest().ID, w.first[5])

	w.ok(w.AutoScaling.Resume(*workers, "AZRebalance"))
	w.wait(20)
	equal(t, w.size().InService, 5)
	w.settle()
	equal(t, w.size().InService, 4)
	equal(t, w.newest().Zone, "us-east-1a")
	equal(t, w.instance(w.first[1]).Ending.Reason, account.Rebalanced)
}

func TestScaleInEvensZonesAndThenTakesTheOldestVersion(t *testing.T) {
	w := newWorld(t, func(w *world, s *account.GroupSpec) {
		must(w.LaunchTemplates.AddVersion("nodes", account.TemplateData{ImageID: "ami-new"}))
		s.Desired, s.Running = 4, []account.Running{{Count: 2, Version: 2, Age: time.Hour}, {Count: 1, Version: 1}, {Count: 1, Version: 2}}
	})
	for n, victim := range []string{w.first[0], w.first[2]} {
		w.ok(w.AutoScaling.SetDesired(*workers, 3-n))
		w.settle()
		equal(t, w.instance(victim).Ending.Reason, account.ScaledIn)
	}
}

func TestProtectedInstancesOutlastALowerDesired(t *testing.T) {
	w := newWorld(t, func(_ *world, s *account.GroupSpec) { s.Protected = true })
	must(w.scaling.UpdateAutoScalingGroup(w.ctx, &autoscaling.UpdateAutoScalingGroupInput{AutoScalingGroupName: workers, MaxSize: aws.Int32(2)}))
	w.settle()
	w.expect(2, "InService InService InService")
}

func TestALostMachineIsReplacedUnlessInStandby(t *testing.T) {
	w := newWorld(t)
	w.park()
	w.ok(w.EC2.Lose(w.first[0]))
	w.ok(w.EC2.Interrupt(w.first[1]))
	equal(t, w.events[0].DetailType, "EC2 Spot Instance Interruption Warning")
	equal(t, w.instance(w.first[1]).Alive(), true)
	w.settle()
	w.expect(3, "Standby InService InService InService")
	equal(t, *w.describe().Instances[0].HealthStatus, "Healthy")
	equal(t, w.instance(w.first[1]).State, "Terminated")
	w.ok(w.exit(w.first[0]))
	w.settle()
	equal(t, w.instance(w.first[0]).State, "Terminated")
}

func TestFailedLaunchesAreReportedRetriedAndAtLastSuspended(t *testing.T) {
	w := newWorld(t)
	w.ok(w.AutoScaling.FailLaunches(*workers, account.LaunchFailure{Message: "no capacity", Beyond: 4}))
	w.ok(w.enter(false, w.first[:2]...))
	w.wait(10)
	w.expect(3, "Standby Standby InService Pending")
	failed := w.activities()[1] // after the unfinished launch
	equal(t, []string{string(failed.StatusCode), *failed.StatusMessage}, []string{"Failed", "no capacity"})
	equal(t, w.events[0].DetailType, "EC2 Instance Launch Unsuccessful")

	w.ok(w.AutoScaling.FailLaunches(*workers, account.LaunchFailure{Message: "no capacity", Zone: "us-east-1b"}))
	w.wait(60)
	equal(t, w.size().Alive, 5)
	equal(t, w.newest().Zone, "us-east-1a")

	must(w.LaunchTemplates.AddVersion("nodes", account.TemplateData{ImageID: "ami-missing"}))
	w.ok(w.AutoScaling.SetDesired(*workers, 4))
	w.settle()
	equal(t, *w.describe().SuspendedProcesses[0].ProcessName, "Launch")
}

func TestAMixedPolicyLaunchesByWeightFromItsOverride(t *testing.T) {
	w := newWorld(t, func(w *world, s *account.GroupSpec) {
		must(w.LaunchTemplates.Create("big", account.TemplateData{ImageID: "ami-old"}))
		s.Template, s.Running, s.Mixed = "", nil, &astypes.MixedInstancesPolicy{LaunchTemplate: &astypes.LaunchTemplate{
			LaunchTemplateSpecification: &astypes.LaunchTemplateSpecification{LaunchTemplateName: new("nodes")},
			Overrides: []astypes.LaunchTemplateOverrides{{
				InstanceType: new("m7i.xlarge"), WeightedCapacity: new("2"), ImageId: new("ami-new"),
				LaunchTemplateSpecification: &astypes.LaunchTemplateSpecification{LaunchTemplateName: new("big")},
			}},
		}}
	})
	w.expect(3, "InService InService")
	i := w.describe().Instances[0]
	equal(t, []string{*i.LaunchTemplate.LaunchTemplateName, *i.WeightedCapacity, *i.ImageId, *i.InstanceType}, []string{"big", "2", "ami-new", "m7i.xlarge"})
}

func TestAGroupIsCreatedChangedAndDeleted(t *testing.T) {
	w := newWorld(t)
	name := new("legacy")
	w.LaunchConfigurations.Create("old", "ami-old", "m5.large")
	create := &autoscaling.CreateAutoScalingGroupInput{
		AutoScalingGroupName: name, MinSize: aws.Int32(1), MaxSize: aws.Int32(2), LaunchConfigurationName: new("old"),
		VPCZoneIdentifier: new("subnet-1,subnet-2"), Tags: []astypes.Tag{{Key: new("team"), Value: new("b")}},
	}
	must(w.scaling.CreateAutoScalingGroup(w.ctx, create))
	w.refused(errorOf(w.scaling.CreateAutoScalingGroup(w.ctx, create)), "AlreadyExists", "legacy")
	w.settle()
	must(w.scaling.UpdateAutoScalingGroup(w.ctx, &autoscaling.UpdateAutoScalingGroupInput{
		AutoScalingGroupName: name, LaunchTemplate: &astypes.LaunchTemplateSpecification{LaunchTemplateName: new("nodes")},
	}))
	tagged := func() []astypes.AutoScalingGroup {
		filters := []astypes.Filter{{Name: new("tag:team"), Values: []string{"b", "c"}}}
		return must(w.scaling.DescribeAutoScalingGroups(w.ctx, &autoscaling.DescribeAutoScalingGroupsInput{Filters: filters})).AutoScalingGroups
	}
	g := tagged()[0]
	equal(t, []string{aws.ToString(g.LaunchConfigurationName), *g.LaunchTemplate.LaunchTemplateName, *g.Instances[0].LaunchConfigurationName}, []string{"", "nodes", "old"})
	equal(t, *must(w.scaling.DescribeLaunchConfigurations(w.ctx, nil)).LaunchConfigurations[0].ImageId, "ami-old")

	w.refused(errorOf(w.scaling.DeleteAutoScalingGroup(w.ctx, &autoscaling.DeleteAutoScalingGroupInput{AutoScalingGroupName: name})), "ResourceInUse", "")
	must(w.scaling.DeleteAutoScalingGroup(w.ctx, &autoscaling.DeleteAutoScalingGroupInput{AutoScalingGroupName: name, ForceDelete: new(true)}))
	equal(t, *tagged()[0].Status, "Delete in progress")
	w.settle()
	equal(t, len(tagged()), 0)
	equal(t, w.AutoScaling.GroupNames(), []string{*workers})
}

func TestAGroupWithAnOperatorRefusesChanges(t *testing.T) {
	w := newWorld(t, func(_ *world, s *account.GroupSpec) { s.Operator = "eks.amazonaws.com" })
	equal(t, *w.describe().Operator.Principal, "eks.amazonaws.com")
	w.refused(w.enter(false, w.first[0]), validation, "managed by eks.amazonaws.com")
}

func TestReportsInstanceRefreshes(t *testing.T) {
	w := newWorld(t)
	w.ok(w.AutoScaling.StartRefresh(*workers))
	w.ok(w.AutoScaling.EndRefresh(*workers))
	w.ok(w.AutoScaling.StartRefresh(*workers))
	all := must(w.scaling.DescribeInstanceRefreshes(w.ctx, &autoscaling.DescribeInstanceRefreshesInput{AutoScalingGroupName: workers})).InstanceRefreshes
	equal(t, []astypes.InstanceRefreshStatus{all[0].Status, all[1].Status}, []astypes.InstanceRefreshStatus{"InProgress", "Successful"})
}

func TestStandbyCutsTrafficAtOnceAndWaitsForDeregistration(t *testing.T) {
	var arn string
	w := newWorld(t, func(w *world, s *account.GroupSpec) {
		arn = w.ELB.CreateBalancer(account.Balancer{Name: "web", DeregistrationDelay: 5 * time.Minute})
		w.ELB.CreateBalancer(account.Balancer{Name: "classic", Classic: true})
		w.ELB.CreateBalancer(account.Balancer{Name: "controlled"})
		s.Balancers = []string{"web", "classic"}
	})
	targets, classic := elbv2.NewFromConfig(w.config), elb.NewFromConfig(w.config)
	health := func() (states []string) {
		for _, d := range must(targets.DescribeTargetHealth(w.ctx, &elbv2.DescribeTargetHealthInput{TargetGroupArn: &arn})).TargetHealthDescriptions {
			states = append(states, string(d.TargetHealth.State))
		}
		return states
	}
	equal(t, w.describe().TargetGroupARNs, []string{arn})
	equal(t, len(must(targets.DescribeTargetGroups(w.ctx, nil)).TargetGroups), 2)
	w.ok(w.ELB.RegisterTarget("controlled", w.first[0]))

	w.ok(w.enter(false, w.first[0]))
	equal(t, []int{w.ELB.HealthyTargets("web"), w.ELB.HealthyTargets("controlled")}, []int{2, 1})
	w.wait(299)
	equal(t, health(), []string{"draining", "healthy", "healthy", "unhealthy"})
	w.refused(w.terminate(false, w.first[0]), "ScalingActivityInProgress", "")
	w.wait(1)
	w.expect(3, "Standby InService InService InService")
	equal(t, len(must(classic.DescribeLoadBalancers(w.ctx, nil)).LoadBalancerDescriptions[0].Instances), 3)
	equal(t, *must(classic.DescribeInstanceHealth(w.ctx, &elb.DescribeInstanceHealthInput{LoadBalancerName: new("classic")})).InstanceStates[2].State, "OutOfService")

	w.ok(w.ELB.SetServing(w.newest().ID, true))
	w.ok(w.ELB.DeregisterTarget("controlled", w.first[0]))
	equal(t, health(), []string{"healthy", "healthy", "healthy"})
	equal(t, []int{w.ELB.HealthyTargets("web"), w.ELB.HealthyTargets("controlled")}, []int{3, 0})

	w.hook("drain", "TERMINATING")
	w.ok(w.terminate(true, w.first[1]))
	equal(t, w.instance(w.first[1]).State, "Terminating")
	w.wait(300)
	equal(t, w.instance(w.first[1]).State, "Terminating:Wait")
}

func (w *world) hook(name, transition string) {
	must(w.scaling.PutLifecycleHook(w.ctx, &autoscaling.PutLifecycleHookInput{
		AutoScalingGroupName: workers, LifecycleHookName: &name, LifecycleTransition: new("autoscaling:EC2_INSTANCE_" + transition), HeartbeatTimeout: aws.Int32(60),
	}))
}

func (w *world) complete(hook, id, result string) error {
	return errorOf(w.scaling.CompleteLifecycleAction(w.ctx, &autoscaling.CompleteLifecycleActionInput{
		AutoScalingGroupName: workers, LifecycleHookName: &hook, InstanceId: &id, LifecycleActionResult: &result,
	}))
}

func TestHeartbeatsHoldATerminationUpToAHundredTimeouts(t *testing.T) {
	w := newWorld(t)
	w.hook("drain", "TERMINATING")
	hooks := must(w.scaling.DescribeLifecycleHooks(w.ctx, &autoscaling.DescribeLifecycleHooksInput{AutoScalingGroupName: workers})).LifecycleHooks
	equal(t, *hooks[0].DefaultResult, "ABANDON")
	w.ok(w.terminate(true, w.first[0]))
	var action struct{ LifecycleActionToken, EC2InstanceID string }
	w.ok(json.Unmarshal(w.events[0].Detail, &action))
	equal(t, action.EC2InstanceID, w.first[0])

	heartbeat := &autoscaling.RecordLifecycleActionHeartbeatInput{AutoScalingGroupName: workers, LifecycleHookName: new("drain"), LifecycleActionToken: &action.LifecycleActionToken}
	for range 6000 / 50 {
		must(w.scaling.RecordLifecycleActionHeartbeat(w.ctx, heartbeat))
		w.wait(50)
	}
	w.expect(2, "Terminating:Proceed InService InService")
	w.refused(errorOf(w.scaling.RecordLifecycleActionHeartbeat(w.ctx, heartbeat)), validation, "No active Lifecycle Action found")
}

func TestATerminationWaitsForEveryHookUnlessOneAbandons(t *testing.T) {
	w := newWorld(t)
	w.hook("drain", "TERMINATING")
	w.hook("logs", "TERMINATING")
	w.refused(w.complete("drain", w.first[0], "CONTINUE"), validation, "No active Lifecycle Action found")
	must(w.scaling.TerminateInstanceInAutoScalingGroup(w.ctx, &autoscaling.TerminateInstanceInAutoScalingGroupInput{
		AutoScalingGroupName: workers, InstanceIds: w.first[:2], ShouldDecrementDesiredCapacity: new(true),
	}))
	w.ok(w.complete("drain", w.first[0], "CONTINUE"))
	w.ok(w.complete("drain", w.first[1], "ABANDON"))
	w.expect(1, "Terminating:Wait Terminating:Proceed InService")

	w.ok(w.Do(&autoscaling.UpdateAutoScalingGroupInput{AutoScalingGroupName: workers, InstanceLifecyclePolicy: &astypes.InstanceLifecyclePolicy{
		RetentionTriggers: &astypes.RetentionTriggers{TerminateHookAbandon: astypes.RetentionActionRetain},
	}}))
	w.settle()
	w.expect(1, "Terminating:Retained InService")
	w.ok(w.terminate(false, w.first[0]))
	w.settle()
	w.expect(1, "InService")
}

func TestDeletingAHookReleasesItsInstances(t *testing.T) {
	w := newWorld(t)
	w.hook("drain", "TERMINATING")
	w.ok(w.terminate(true, w.first[0]))
	remove := &autoscaling.DeleteLifecycleHookInput{AutoScalingGroupName: workers, LifecycleHookName: new("drain")}
	must(w.scaling.DeleteLifecycleHook(w.ctx, remove))
	w.ok(w.terminate(true, w.first[1]))
	w.expect(1, "Terminating:Proceed Terminating InService")
	w.refused(errorOf(w.scaling.DeleteLifecycleHook(w.ctx, remove)), validation, "No Lifecycle Hook found")
}

func TestAnAbandonedLaunchIsReplaced(t *testing.T) {
	w := newWorld(t)
	w.hook("prepare", "LAUNCHING")
	w.ok(w.AutoScaling.SetDesired(*workers, 4))
	w.wait(20 + 60 + 20)
	w.expect(4, "InService InService InService Terminating Pending:Wait")
	w.ok(w.complete("prepare", w.newest().ID, "CONTINUE"))
	w.settle()
	w.expect(4, "InService InService InService InService")
}

func TestTheSameSeedGivesTheSameHistory(t *testing.T) {
	history := func() string {
		w := newWorld(t, sized(12))
		w.ok(w.enter(false, w.first[:5]...))
		w.ok(w.AutoScaling.SetDesired(*workers, 4))
		w.settle()
		return string(must(json.Marshal([]any{w.describe(), w.activities()})))
	}
	equal(t, history(), history())
}

func BenchmarkDescribeAGroupOf5000(b *testing.B) {
	w := newWorld(b, sized(5000))
	for b.Loop() {
		equal(b, len(w.describe().Instances), 5000)
	}
}

func BenchmarkReplaceAGroupOf5000(b *testing.B) {
	for b.Loop() {
		w := newWorld(b, sized(5000))
		for batch := range slices.Chunk(w.first, 20) {
			w.ok(w.enter(false, batch...))
			w.settle()
			for _, id := range batch {
				w.ok(w.terminate(false, id))
			}
		}
		w.settle()
		equal(b, w.size().Counts, account.Counts{InService: 5000, Alive: 5000, Capacity: 5000})
	}
}
