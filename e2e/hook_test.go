//go:build e2e

package e2e

import (
	"errors"
	"slices"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/noderoll/noderoll/e2e/harness"
	"github.com/noderoll/noderoll/internal/fleet"
	"github.com/noderoll/noderoll/internal/sim/account"
)

func TestTheLifecycleHookDrainsAnInstanceThatSomebodyElseTerminates(t *testing.T) {
	t.Parallel()
	w := harness.Start(t, harness.Options{Nodes: 3, Apps: mixedApps, Tags: map[string]string{fleet.PolicyTag: "default"}})
	stack, doomed := w.Deploy(), w.First[0]
	var events []account.Event
	w.WithAccount(func(a *account.Account) {
		a.On.Event = func(event account.Event) { events = append(events, event) }
		err := errors.Join(a.Do(&autoscaling.PutLifecycleHookInput{
			AutoScalingGroupName: new(harness.Group), LifecycleHookName: new(fleet.HookName), LifecycleTransition: new(fleet.HookTransition),
		}), a.AutoScaling.Terminate(doomed.ID, false))
		if a.On.Event = nil; err != nil {
			t.Fatal(err)
		}
	})
	if len(events) != 1 || stack.Deliver(events[0]) != 1 {
		t.Fatalf("no rule took the hook's event from %+v", events)
	}
	w.AwaitHistory("the instance to shut down", func(h harness.History) bool { return slices.Contains(h.ShutDown, doomed.ID) })
	stack.AwaitSuccess()

	evictions := w.Requests(func(r harness.Request) bool { return r.ObjectRef.Subresource == "eviction" })
	if killed := w.History().Killed; len(killed) > 0 || len(evictions) == 0 {
		t.Errorf("killed %v after %d evictions", killed, len(evictions))
	}
	told, err := w.Admin.CoreV1().Events("default").List(t.Context(), metav1.ListOptions{
		FieldSelector: "reason=Draining,involvedObject.name=" + doomed.PrivateDNSName,
	})
	if err != nil || len(told.Items) != 1 {
		t.Errorf("the node's Events are %+v (%v), want one", told, err)
	}
}
