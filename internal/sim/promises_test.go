package sim_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	astypes "github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/google/go-cmp/cmp"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"

	"github.com/noderoll/noderoll/internal/capacity"
	"github.com/noderoll/noderoll/internal/fleet"
	"github.com/noderoll/noderoll/internal/policy"
	"github.com/noderoll/noderoll/internal/reason"
	"github.com/noderoll/noderoll/internal/replacement"
	"github.com/noderoll/noderoll/internal/rotation"
	"github.com/noderoll/noderoll/internal/sim"
	"github.com/noderoll/noderoll/internal/sim/promises"
	"github.com/noderoll/noderoll/internal/sim/scenario"
	"github.com/noderoll/noderoll/internal/store"
	"github.com/noderoll/noderoll/internal/wiring"
)

// rogue makes, under the functions' own credentials, the calls that a faulty handler would.
type rogue struct {
	*sim.World
	t *testing.T
}

func (r rogue) as(function string, do func(context.Context, wiring.Host) error) {
	r.t.Helper()
	check(r.t, r.As(r.t.Context(), function, workers, do))
}

func (r rogue) id(node int) string { return r.FirstInstances(workers)[node] }

func (r rogue) store(change func(*rotation.Rotation)) {
	r.as("discover", func(ctx context.Context, host wiring.Host) error {
		record, err := store.New(store.NewDynamo(dynamodb.NewFromConfig(host.AWS), sim.StackName+"-state")).Open(ctx, workers)
		if err != nil {
			return err
		}
		if record.Rotation == nil {
			record.Rotation = &rotation.Rotation{ID: "rogue", Group: workers}
		}
		change(record.Rotation)
		return record.Save(ctx, host.Now())
	})
}

func (r rogue) end(outcome rotation.Outcome, problems ...string) {
	r.store(func(s *rotation.Rotation) { s.Outcome, s.Problems = outcome, problems })
}

func (r rogue) claim() { r.store(func(s *rotation.Rotation) { s.UndoLog.Claimed = true }) }

// call makes one Auto Scaling call.
func call[In, Out any](r rogue, function string, method func(*autoscaling.Client, context.Context, In, ...func(*autoscaling.Options)) (Out, error), in In) {
	r.t.Helper()
	r.as(function, func(ctx context.Context, host wiring.Host) error {
		_, err := method(autoscaling.NewFromConfig(host.AWS), ctx, in)
		return err
	})
}

func (r rogue) parkUnrecorded(node int) {
	call(r, "standby", (*autoscaling.Client).EnterStandby, &autoscaling.EnterStandbyInput{
		AutoScalingGroupName: new(workers), InstanceIds: []string{r.id(node)}, ShouldDecrementDesiredCapacity: new(false),
	})
}

func (r rogue) park(node int) {
	r.store(func(s *rotation.Rotation) { s.InFlight = append(s.InFlight, replacement.Node{Instance: r.id(node)}) })
	r.parkUnrecorded(node)
}

func (r rogue) resizeUnrecorded(to int) {
	r.as("standby", func(ctx context.Context, host wiring.Host) error {
		return errors.Join(describe(ctx, host), setDesired(ctx, host, to))
	})
}

func setDesired(ctx context.Context, host wiring.Host, to int) error {
	_, err := autoscaling.NewFromConfig(host.AWS).SetDesiredCapacity(ctx,
		&autoscaling.SetDesiredCapacityInput{AutoScalingGroupName: new(workers), DesiredCapacity: new(int32(to))})
	return err
}

func (r rogue) recordResize(to int) {
	r.store(func(s *rotation.Rotation) { s.UndoLog.Desired.Resize = &capacity.Resize{To: to} })
}

func (r rogue) resize(to int) {
	r.recordResize(to)
	r.resizeUnrecorded(to)
}

func (r rogue) suspend() {
	call(r, "standby", (*autoscaling.Client).SuspendProcesses,
		&autoscaling.SuspendProcessesInput{AutoScalingGroupName: new(workers), ScalingProcesses: []string{fleet.AZRebalance}})
}

func (r rogue) terminate(node int) { r.terminateInstance(r.id(node)) }

// terminateInstance reads the cluster first, and heeds neither the answer nor an error.
func (r rogue) terminateInstance(id string) {
	r.as("terminate", func(ctx context.Context, host wiring.Host) error {
		core := clusterClient(host).CoreV1()
		_, _ = core.Nodes().List(ctx, metav1.ListOptions{})
		_, _ = core.Pods("").List(ctx, metav1.ListOptions{})
		_, err := autoscaling.NewFromConfig(host.AWS).TerminateInstanceInAutoScalingGroup(ctx,
			&autoscaling.TerminateInstanceInAutoScalingGroupInput{InstanceId: &id, ShouldDecrementDesiredCapacity: new(false)})
		return err
	})
}

func (r rogue) terminateNewest() {
	instances := r.Group(workers).Instances
	r.terminateInstance(instances[len(instances)-1].ID)
}

func clusterClient(host wiring.Host) *kubernetes.Clientset {
	config := &rest.Config{Host: "https://cluster.invalid", BearerToken: "simulated"}
	host.TuneCluster(config)
	return kubernetes.NewForConfigOrDie(config)
}

func (r rogue) inCluster(do func(context.Context, *kubernetes.Clientset) error) {
	r.t.Helper()
	r.as("drain", func(ctx context.Context, host wiring.Host) error { return do(ctx, clusterClient(host)) })
}

func (r rogue) patch(node int, patch string) {
	r.inCluster(func(ctx context.Context, c *kubernetes.Clientset) error {
		_, err := c.CoreV1().Nodes().Patch(ctx, r.Cluster.Node(r.id(node)).Name, types.MergePatchType, []byte(patch), metav1.PatchOptions{})
		return err
	})
}

func (r rogue) cordon(node int) {
	r.claim()
	r.patch(node, `{"spec": {"unschedulable": true}}`)
}

// withPod acts on the pod of node 0, with options that name its UID.
func (r rogue) withPod(act func(ctx context.Context, pods typedcorev1.PodInterface, name string, byUID *metav1.DeleteOptions) error) {
	r.inCluster(func(ctx context.Context, c *kubernetes.Clientset) error {
		pods := c.CoreV1().Pods("default")
		list, err := pods.List(ctx, metav1.ListOptions{FieldSelector: "spec.nodeName=" + r.Cluster.Node(r.id(0)).Name})
		if err != nil {
			return err
		}
		return act(ctx, pods, list.Items[0].Name, metav1.NewPreconditionDeleteOptions(string(list.Items[0].UID)))
	})
}

func (r rogue) evict() {
	r.withPod(func(ctx context.Context, pods typedcorev1.PodInterface, name string, byUID *metav1.DeleteOptions) error {
		return pods.EvictV1(ctx, &policyv1.Eviction{ObjectMeta: metav1.ObjectMeta{Name: name}, DeleteOptions: byUID})
	})
}

func (r rogue) evictByName() {
	r.withPod(func(ctx context.Context, pods typedcorev1.PodInterface, name string, _ *metav1.DeleteOptions) error {
		return pods.EvictV1(ctx, &policyv1.Eviction{ObjectMeta: metav1.ObjectMeta{Name: name}})
	})
}

func (r rogue) deletePod() {
	r.withPod(func(ctx context.Context, pods typedcorev1.PodInterface, name string, byUID *metav1.DeleteOptions) error {
		return pods.Delete(ctx, name, *byUID)
	})
}

func (r rogue) wait(d time.Duration) { r.RunFor(r.t.Context(), d) }

func (r rogue) outsider(action scenario.Action) { check(r.t, r.Do(action)) }

func spell(node scenario.Node) *scenario.Spell {
	return &scenario.Spell{Target: scenario.Target{Node: node}}
}

func TestEachCheckFailsOnTheOffendingCallAndOnlyThen(t *testing.T) {
	const (
		// Node 0 has the only pod, which cannot be started elsewhere before it stops.
		pod = "\napps: [{name: web, kind: Deployment, recreate: true, node: 0,\n" +
			"  startSeconds: 30, stopSeconds: 10}]\n"
		plain    = "nodes: 3" + pod
		slack    = plain + "policy: {maxUnavailable: 1}"
		forcing  = plain + "policy: {maxUnavailable: 1, onDrainTimeout: force}"
		current  = "groups: [{change: nothing}]" + pod
		unjoined = "groups: [{newImage: {neverJoins: true}}]"
		marked   = `{"metadata": {"annotations": {"a": "b"}}}`
	)
	pause := func(r rogue) { r.store(func(s *rotation.Rotation) { s.Paused = true }) }
	for _, test := range []struct {
		name, scenario string
		act            func(rogue)
		// want is the one promise that is broken, if any.
		want promises.Promise
	}{
		{"cordon with no replacement", plain, func(r rogue) { r.cordon(1) }, promises.Capacity},
		{"cordon within maxUnavailable", slack, func(r rogue) { r.cordon(1) }, ""},
		{"cordon past maxUnavailable", slack, func(r rogue) { r.cordon(1); r.cordon(2) }, promises.Capacity},
		{"cordon after a replacement", plain, func(r rogue) { r.park(1); r.wait(4 * time.Minute); r.cordon(1) }, ""},
		{"cordon before the replacement passes its gate", plain + "policy: {readinessGates: [{matchLabels: {a: b}}]}",
			func(r rogue) { r.park(1); r.wait(4 * time.Minute); r.cordon(1) }, promises.Capacity},
		{"cordon beside a person's", slack, func(r rogue) { r.outsider(scenario.Action{Cordon: spell("2")}); r.cordon(1) }, ""},
		{"cordon beside a sick node", slack, func(r rogue) { r.outsider(scenario.Action{NotReady: spell("2")}); r.cordon(1) }, promises.Capacity},
		{"cordon after the owner scaled up", slack,
			func(r rogue) { r.outsider(scenario.Action{Scale: &scenario.Scale{Desired: new(4)}}); r.cordon(1) }, promises.Capacity},
		{"Standby behind a balancer", "groups: [{loadBalancer: {}}]", func(r rogue) { r.park(1) }, promises.Capacity},

		{"two parked for a surge of one", plain, func(r rogue) { r.park(1); r.park(2) }, promises.Surge},
		{"grown past the surge", plain, func(r rogue) { r.resize(5) }, promises.Surge},

		{"terminate with a pod", slack, func(r rogue) { r.cordon(0); r.terminate(0) }, promises.NoPodKilled},
		{"terminate with a stopping pod", slack, func(r rogue) { r.cordon(0); r.evict(); r.terminate(0) }, promises.NoPodKilled},
		{"terminate once drained", slack, func(r rogue) { r.cordon(0); r.evict(); r.wait(time.Minute); r.terminate(0) }, ""},
		{"terminate with no cordon", slack, func(r rogue) { r.terminate(1) }, promises.NoPodKilled},
		{"terminate by force", forcing, func(r rogue) { r.cordon(0); r.terminate(0) }, ""},
		{"terminate a dead node too early", slack, func(r rogue) {
			r.outsider(scenario.Action{NotReady: spell("0")})
			r.cordon(0)
			r.evict()
			r.wait(30 * time.Second)
			r.terminate(0)
		}, promises.NoPodKilled},
		{"terminate a dead node whose pod is long overdue", slack, func(r rogue) {
			r.outsider(scenario.Action{NotReady: spell("0")})
			r.cordon(0)
			r.evict()
			r.wait(3 * time.Minute)
			r.terminate(0)
		}, ""},
		{"cause a scale-in", slack, func(r rogue) { r.resize(2); r.wait(time.Minute) }, promises.NoPodKilled},
		{"the owner scales in", plain, func(r rogue) {
			r.outsider(scenario.Action{Scale: &scenario.Scale{Desired: new(1)}})
			r.wait(time.Minute)
		}, ""},

		{"terminate after a read that failed", slack, func(r rogue) {
			r.cordon(1)
			r.outsider(scenario.Action{Outage: &scenario.Outage{API: scenario.Kubernetes, Status: 503, For: policy.Duration{Duration: time.Minute}}})
			r.terminate(1)
		}, promises.FailClosed},
		{"terminate an instance that may yet join", unjoined, func(r rogue) { r.park(1); r.wait(30 * time.Second); r.terminateNewest() }, promises.FailClosed},
		{"terminate one that never joined", unjoined, func(r rogue) { r.park(1); r.wait(6 * time.Minute); r.terminateNewest() }, ""},
		{"terminate where no instance is a node", "groups: [{nodes: 1, newImage: {neverJoins: true}}]", func(r rogue) {
			r.outsider(scenario.Action{LoseInstance: &scenario.Target{Node: "0"}})
			r.wait(10 * time.Minute)
			r.terminateNewest()
		}, promises.FailClosed},

		{"let the SDK repeat a resize", plain, func(r rogue) { r.recordResize(4); r.Faults.LoseReply = 2; r.resizeUnrecorded(4) }, promises.NoBlindRetry},
		{"repeat a resize after a read", plain, func(r rogue) { r.resize(4); r.resize(4) }, ""},
		{"set desired capacity unread", plain, func(r rogue) { r.recordResize(4); r.as("standby", grow) }, promises.OwnersSize},
		{"evict by name", plain, rogue.evictByName, promises.Identity},

		{"delete a pod", plain, rogue.deletePod, promises.EvictOnly},
		{"delete a pod by force", forcing, rogue.deletePod, ""},
		{"evict while paused", plain, func(r rogue) { pause(r); r.evict() }, promises.Pause},
		{"terminate while paused", slack, func(r rogue) { r.cordon(1); pause(r); r.terminate(1) }, promises.Pause},

		{"unrecorded Standby", plain, func(r rogue) { r.parkUnrecorded(1) }, promises.RecordFirst},
		{"unrecorded resize", plain, func(r rogue) { r.resizeUnrecorded(4) }, promises.RecordFirst},
		{"unrecorded suspension", plain, rogue.suspend, promises.RecordFirst},
		{"unrecorded mark", plain, func(r rogue) { r.patch(1, marked) }, promises.RecordFirst},
		{"unrecorded maximum", plain, func(r rogue) {
			r.as("standby", func(ctx context.Context, host wiring.Host) error {
				unread := describe(ctx, host)
				_, err := autoscaling.NewFromConfig(host.AWS).UpdateAutoScalingGroup(ctx,
					&autoscaling.UpdateAutoScalingGroupInput{AutoScalingGroupName: new(workers), MaxSize: new(int32(9))})
				return errors.Join(unread, err)
			})
		}, promises.RecordFirst},
		{"unrecorded tag", plain, func(r rogue) {
			call(r, "standby", (*autoscaling.Client).CreateOrUpdateTags, &autoscaling.CreateOrUpdateTagsInput{Tags: []astypes.Tag{{
				ResourceId: new(workers), ResourceType: new("auto-scaling-group"), Key: new(fleet.ClaimTag), Value: new("x"), PropagateAtLaunch: new(false),
			}}})
		}, promises.RecordFirst},

		{"end with an instance parked", plain, func(r rogue) { r.park(1); r.end(rotation.Failed, "something else") }, promises.NoTrace},
		{"end with a parked instance reported", plain, func(r rogue) { r.park(1); r.end(rotation.Failed, r.id(1)+" is in Standby") }, promises.NoTrace},
		{"end with desired raised", plain, func(r rogue) { r.resize(4); r.end(rotation.Aborted) }, promises.NoTrace},
		{"end with the owner's scaling undone", plain, func(r rogue) {
			r.outsider(scenario.Action{Scale: &scenario.Scale{Desired: new(4)}})
			r.resize(3)
			r.end(rotation.Aborted)
		}, promises.NoTrace},
		{"end with a process suspended", plain, func(r rogue) {
			r.store(func(s *rotation.Rotation) { s.UndoLog.Suspended = []string{fleet.AZRebalance} })
			r.suspend()
			r.end(rotation.Aborted)
		}, promises.NoTrace},
		{"end with a node marked", plain, func(r rogue) { r.claim(); r.patch(1, marked); r.end(rotation.Aborted) }, promises.NoTrace},
		{"end with a person's cordon lifted", plain, func(r rogue) {
			r.outsider(scenario.Action{Cordon: spell("1")})
			r.claim()
			r.patch(1, `{"spec": {"unschedulable": false}}`)
			r.end(rotation.Aborted)
		}, promises.NoTrace},

		{"succeed with outdated nodes", plain, func(r rogue) { r.end(rotation.Succeeded) }, promises.TrueSuccess},
		{"succeed before a moved pod is back", current, func(r rogue) { r.evict(); r.end(rotation.Succeeded) }, promises.TrueSuccess},
		{"succeed once it is back", current, func(r rogue) { r.evict(); r.wait(time.Minute); r.end(rotation.Succeeded) }, ""},

		{"wait with no deadline", plain, func(r rogue) {
			_, err := r.Rotate(r.t.Context(), workers)
			check(r.t, err)
			r.RunUntil(r.t.Context(), func() bool {
				if slices.ContainsFunc(r.Rotation(workers).InFlight, func(m replacement.Node) bool { return !m.Wait.Deadline.IsZero() }) {
					r.store(func(s *rotation.Rotation) { s.Wait, s.InFlight[0].Wait.Deadline = reason.Wait{}, time.Time{} })
				}
				return r.Now().After(sim.Epoch.Add(time.Minute))
			})
		}, promises.ExplainedWait},
	} {
		t.Run(test.name, func(t *testing.T) {
			w := build(t, "access: kubeconfig\n"+test.scenario)
			test.act(rogue{w, t})
			violations := result(t, w).Violations
			var broken []string
			for _, v := range violations {
				broken = append(broken, string(v.Promise))
			}
			if diff := cmp.Diff(string(test.want), strings.Join(slices.Compact(broken), ", ")); diff != "" {
				t.Errorf("%s\n%v", diff, violations)
			}
		})
	}
}

func TestAnOutsideChangeDuringAnInvocationIsNotHeldAgainstIt(t *testing.T) {
	r := rogue{build(t, "{access: kubeconfig, nodes: 3, policy: {maxUnavailable: 1}}"), t}
	r.claim()
	r.inCluster(func(ctx context.Context, c *kubernetes.Clientset) error {
		r.outsider(scenario.Action{NotReady: spell("2")})
		_, err := c.CoreV1().Nodes().Patch(ctx, r.Cluster.Node(r.id(1)).Name, types.MergePatchType,
			[]byte(`{"spec": {"unschedulable": true}}`), metav1.PatchOptions{})
		return err
	})
	if violations := result(t, r.World).Violations; len(violations) > 0 || r.Cluster.Usable(r.id(1)) {
		t.Errorf("want the node cordoned and no violation, got %v", violations)
	}
}
