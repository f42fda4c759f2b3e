//go:build e2e

package harness

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	astypes "github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/noderoll/noderoll/internal/sim/account"
	"github.com/noderoll/noderoll/internal/sim/apps"
)

// ttlAnnotation is the controller manager's, on every node.
const ttlAnnotation = "node.alpha.kubernetes.io/ttl"

// History is what has happened in the account, as seen from outside noderoll.
type History struct {
	// Launched and ShutDown hold instance IDs.
	Launched, ShutDown []string
	// Killed names the pods that were on an instance when it shut down, DaemonSet, mirror and finished pods aside.
	Killed []string
	// PeakExtra is the most instances beyond the group's first size, not counting those shutting down.
	PeakExtra int
	// Writes are the actions of the calls that could change something.
	Writes []string
	// Took runs from the first call to the latest shutdown.
	Took time.Duration

	firstCall time.Time
}

// History is the history so far.
func (w *World) History() (history History) {
	w.WithAccount(func(*account.Account) { history = w.history })
	return history
}

func (w *World) witnessCall(call *account.Call) error {
	if w.history.firstCall.IsZero() {
		w.history.firstCall = time.Now()
	}
	if call.Writes {
		w.history.Writes = append(w.history.Writes, call.Action)
	}
	return nil
}

func (w *World) witnessLaunch(instance account.Instance) {
	alive := 0
	for name := range w.before {
		group, _ := w.account.AutoScaling.Group(name)
		alive += group.Alive
	}
	w.history.Launched = append(w.history.Launched, instance.ID)
	w.history.PeakExtra = max(w.history.PeakExtra, alive-len(w.First))
}

// witnessShutdown asks the API server itself, before the call that ended the instance has been answered.
func (w *World) witnessShutdown(instance account.Instance) {
	w.history.ShutDown = append(w.history.ShutDown, instance.ID)
	w.history.Took = time.Since(w.history.firstCall)
	onNode := metav1.ListOptions{FieldSelector: "spec.nodeName=" + instance.PrivateDNSName}
	pods, err := w.Admin.CoreV1().Pods("").List(w.t.Context(), onNode)
	if inBackground(w.t, err); err != nil {
		return
	}
	for _, pod := range pods.Items {
		owner := metav1.GetControllerOf(&pod)
		perNode := owner != nil && (owner.Kind == "DaemonSet" || owner.Kind == "Node")
		if !perNode && !finished(&pod) {
			w.history.Killed = append(w.history.Killed, pod.Name+" on "+instance.ID)
		}
	}
}

// AwaitHistory returns as soon as the history shows what is described.
func (w *World) AwaitHistory(what string, shows func(History) bool) {
	w.t.Helper()
	await(w.t, what, func() error {
		if history := w.History(); !shows(history) {
			return fmt.Errorf("so far: %+v", history)
		}
		return nil
	})
}

// CheckRotated checks that every first instance was replaced once, harmlessly, and that the pods are back.
func (w *World) CheckRotated(maxSurge int) {
	w.t.Helper()
	for _, workload := range w.kubelet.workloads {
		if workload.Kind != apps.Pod {
			inBackground(w.t, w.running(workload))
		}
	}
	w.CheckHarmless(maxSurge)
	history := w.History()
	if diff := cmp.Diff(ids(w.First), history.ShutDown, anyOrder); diff != "" {
		w.t.Errorf("instances shut down (-want +got):\n%s", diff)
	}
	if len(history.Launched) != len(w.First) {
		w.t.Errorf("%d instances were launched to replace %d", len(history.Launched), len(w.First))
	}
	w.t.Logf("rotated %d nodes in %s", len(w.First), history.Took.Round(time.Second))
}

// CheckUnchanged checks that the group has its first instances, and that no pod was evicted.
func (w *World) CheckUnchanged(maxSurge int) {
	w.t.Helper()
	w.CheckHarmless(maxSurge)
	if diff := cmp.Diff(ids(w.First), ids(w.instances()), anyOrder); diff != "" {
		w.t.Errorf("instances (-want +got):\n%s", diff)
	}
	evictions := w.Requests(func(r Request) bool { return r.ObjectRef.Subresource == "eviction" })
	if len(evictions) > 0 {
		w.t.Errorf("evictions were asked for: %+v", evictions)
	}
}

// CheckHarmless checks that no pod was killed or deleted, that the surge held, and that no trace is left.
func (w *World) CheckHarmless(maxSurge int) {
	w.t.Helper()
	history := w.History()
	if len(history.Killed) > 0 {
		w.t.Errorf("pods were killed: %v", history.Killed)
	}
	if history.PeakExtra > maxSurge {
		w.t.Errorf("%d extra instances ran, with a surge of %d", history.PeakExtra, maxSurge)
	}
	wrong := w.Requests(func(r Request) bool {
		return r.Verb == "delete" || r.ResponseStatus.Code == http.StatusForbidden
	})
	if len(wrong) > 0 {
		w.t.Errorf("calls bypassed eviction or went beyond the shipped role: %+v", wrong)
	}
	w.CheckAtRest()
	w.awaitUnmarkedNodes()
}

// CheckAtRest checks that the group has its first settings and size, with no instance in Standby.
func (w *World) CheckAtRest() {
	w.t.Helper()
	w.WithAccount(func(a *account.Account) {
		for _, g := range w.options.Groups {
			if diff := cmp.Diff(w.before[g.Name], settings(a, g.Name), groupComparison...); diff != "" {
				w.t.Errorf("the settings of %s changed (-before +after):\n%s", g.Name, diff)
			}
			if group, _ := a.AutoScaling.Group(g.Name); group.InService != g.Nodes || group.Standby+group.Pending > 0 {
				w.t.Errorf("%s is not at rest with %d instances: %+v", g.Name, g.Nodes, group)
			}
		}
	})
}

// Nodes are those of the instances that have not begun to shut down, by instance ID.
func (w *World) Nodes() map[string]*corev1.Node {
	w.t.Helper()
	nodes := map[string]*corev1.Node{}
	for _, instance := range w.instances() {
		node, err := w.Admin.CoreV1().Nodes().Get(w.t.Context(), instance.PrivateDNSName, metav1.GetOptions{})
		if !apierrors.IsNotFound(err) {
			must(w.t, err)
			nodes[instance.ID] = node
		}
	}
	return nodes
}

var (
	anyOrder        = cmpopts.SortSlices(func(a, b string) bool { return a < b })
	groupComparison = []cmp.Option{cmpopts.EquateEmpty(), cmpopts.IgnoreUnexported(
		astypes.AutoScalingGroup{}, astypes.TagDescription{}, astypes.SuspendedProcess{},
		astypes.LaunchTemplateSpecification{},
	)}
)

func settings(a *account.Account, name string) astypes.AutoScalingGroup {
	group, _ := a.AutoScaling.Settings(name)
	group.Tags, group.SuspendedProcesses = slices.Clone(group.Tags), slices.Clone(group.SuspendedProcesses)
	return group
}

// awaitUnmarkedNodes waits until each instance's node is as its kubelet registered it. It has to wait, since the
// controller manager takes its own taints off a moment after a node is uncordoned or Ready.
func (w *World) awaitUnmarkedNodes() {
	w.t.Helper()
	await(w.t, "nodes with no marks on them", func() error {
		var marks []error
		for _, instance := range w.instances() {
			node, err := w.Admin.CoreV1().Nodes().Get(w.t.Context(), instance.PrivateDNSName, metav1.GetOptions{})
			if err != nil {
				return err
			}
			delete(node.Annotations, ttlAnnotation)
			plain := w.nodeOf(instance).Object()
			if diff := cmp.Diff(plain.Labels, node.Labels) + cmp.Diff(plain.Spec, node.Spec) +
				cmp.Diff(plain.Annotations, node.Annotations, cmpopts.EquateEmpty()); diff != "" {
				marks = append(marks, fmt.Errorf("%s (-plain +now):\n%s", node.Name, diff))
			}
		}
		return errors.Join(marks...)
	})
}

// instances are those of the group that have not begun to shut down.
func (w *World) instances() (alive []account.Instance) {
	w.WithAccount(func(a *account.Account) {
		for _, g := range w.options.Groups {
			alive = slices.AppendSeq(alive, a.AutoScaling.Instances(g.Name))
		}
	})
	return slices.DeleteFunc(alive, func(instance account.Instance) bool { return !instance.Alive() })
}

func ids(instances []account.Instance) []string {
	list := make([]string, len(instances))
	for i, instance := range instances {
		list[i] = instance.ID
	}
	return list
}
