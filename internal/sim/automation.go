package sim

import (
	"cmp"
	"context"
	"errors"
	"strconv"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	dynamotypes "github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/noderoll/noderoll/internal/fleet"
	"github.com/noderoll/noderoll/internal/policy"
	"github.com/noderoll/noderoll/internal/rollout"
	"github.com/noderoll/noderoll/internal/sim/account"
	"github.com/noderoll/noderoll/internal/sim/promises"
	"github.com/noderoll/noderoll/internal/sim/scenario"
	"github.com/noderoll/noderoll/internal/store"
)

// stackParameters are those that the scenario deploys the template with.
func stackParameters(a *scenario.Automation) map[string]string {
	parameters := map[string]string{"ClusterName": ClusterName, "Notifications": strconv.FormatBool(a != nil)}
	if a != nil {
		parameters["MaxGroups"], parameters["Monitoring"] = strconv.Itoa(a.MaxGroups), strconv.FormatBool(a.Monitoring)
		parameters["FollowImages"] = strconv.FormatBool(a.FollowImages)
	}
	return parameters
}

// Store reads the stack's table, at no cost and in no time.
func (w *World) Store() *store.Store { return w.state.store }

// GroupStatus is what the sweep has stored of a group. It is zero before the first sweep.
func (w *World) GroupStatus(group string) rollout.GroupStatus {
	status, err := w.state.store.ClusterStatus(context.Background())
	must(err)
	return status.Value.Of(group)
}

// rotationWritten is the group whose rotation a call writes, or nil.
func (w *World) rotationWritten(call *account.Call) *group {
	put, ok := call.Input.(*dynamodb.PutItemInput)
	if !ok {
		return nil
	}
	partition, _ := put.Item["pk"].(*dynamotypes.AttributeValueMemberS)
	group, _ := put.Item["sk"].(*dynamotypes.AttributeValueMemberS)
	if partition == nil || group == nil || partition.Value != "rotation" {
		return nil
	}
	return w.group(group.Value)
}

// release makes one image, and has every group launch it, or leaves that to the policies that follow it.
func (w *World) release(behaviour scenario.Image) error {
	image := w.newImage(behaviour)
	w.Account.SSM.PutParameter(scenario.ImageParameter, image)
	var errs []error
	for _, g := range w.groups {
		if g.enrolled.Image == nil {
			errs = append(errs, w.Outside(g.Name, func() error { return errors.Join(g.source.publish(image), w.Account.Do(g.source.settings())) }))
		}
	}
	return errors.Join(errs...)
}

func (w *World) interrupt(id string) error {
	const warning = 2 * time.Minute
	// A second notice does not put the first off.
	w.reclaims[id] = cmp.Or(w.reclaims[id], w.Now().Add(warning))
	w.events.timed++
	w.clock.After(warning, func() { w.events.timed-- })
	return w.Account.EC2.Interrupt(id)
}

// rebootTime is how long a node is NotReady for a scheduled reboot.
const rebootTime = 2 * time.Minute

func (w *World) schedule(g *group, id string, code ec2types.EventCode, after time.Duration) error {
	w.warnings[id] = cmp.Or(w.warnings[id], forever)
	if at := w.Now().Add(after); code == ec2types.EventCodeInstanceRetirement && at.Before(w.warnings[id]) {
		w.warnings[id] = at
	}
	setReady := func(ready bool) func() {
		return func() {
			if instance, _ := w.Account.EC2.Instance(id); instance.Alive() && w.Cluster.Node(id) != nil {
				w.Cluster.SetReady(id, ready)
			}
		}
	}
	return w.Account.EC2.Schedule(id, code, after, func() {
		w.promises.Outside(g.Name, setReady(false))
		w.undoAfter(g, policy.Duration{Duration: rebootTime}, setReady(true))
	})
}

func (w *World) recommendRebalance(id string) error {
	w.warnings[id] = cmp.Or(w.warnings[id], forever)
	return w.Account.EC2.RecommendRebalance(id)
}

// forever is the deadline of an instance that has had a warning and may run on, so that no pod may be deleted from it.
var forever = Epoch.AddDate(100, 0, 0)

// ending lists the running instances that will end whatever noderoll does, or that EC2 has warned may.
func (w *World) ending() map[string]promises.Ending {
	ends := map[string]promises.Ending{}
	for _, g := range w.groups {
		for instance := range w.Account.AutoScaling.Instances(g.Name) {
			reclaim, interrupted := w.reclaims[instance.ID]
			if !interrupted && !fleet.State(instance.State).Leaving() {
				if deadline, warned := w.warnings[instance.ID]; warned {
					ends[instance.ID] = promises.Ending{Deadline: deadline}
				}
				continue
			}
			hook, hooked := w.holds[instance.ID]
			end := promises.Ending{Deadline: hook.until, Visible: hooked && hook.since.Add(w.Account.Faults.Lag).Before(w.running.began)}
			if interrupted && (!hooked || reclaim.Before(hook.until)) {
				end.Deadline = reclaim
			}
			ends[instance.ID] = end
		}
	}
	return ends
}

// hold is the time for which our hook can keep an instance.
type hold struct{ since, until time.Time }

// moved notes when our hook takes hold of an instance. Its last heartbeat timeout is not counted on, since a drain
// whose event was lost cannot tell when the wait began.
func (w *World) moved(instance account.Instance) {
	if hook := w.group(instance.Group).LifecycleHook; hook != nil && fleet.State(instance.State) == fleet.Hooked {
		w.holds[instance.ID] = hold{w.Now(), w.Now().Add(min(100*hook.Heartbeat.Duration, 48*time.Hour) - hook.Heartbeat.Duration)}
		w.stir()
	}
}

func (w *World) shuttingDown(instance account.Instance) {
	if hook, hooked := w.holds[instance.ID]; hooked && instance.Ending.Reason != account.Lost {
		w.promises.Released(instance.ID, hook.until)
	}
	hasRequests := w.Account.ELB.GetsRequests(instance.ID) || w.Now().Before(instance.RequestsEnd)
	w.promises.ShuttingDown(instance.ID, instance.Serving && hasRequests && instance.Ending.Reason != account.Lost)
	w.measures.podsKilled += len(w.Cluster.PowerOff(instance.ID))
}
