package peers

import (
	"context"
	"slices"
	"time"

	"github.com/noderoll/noderoll/internal/cluster"
	"github.com/noderoll/noderoll/internal/fleet"
	"github.com/noderoll/noderoll/internal/sim"
	"github.com/noderoll/noderoll/internal/sim/promises"
)

// The constants of Karpenter.
const (
	idlePoll     = 10 * time.Second
	leastDrain   = 5 * time.Second
	firstBackoff = 100 * time.Millisecond
	lastBackoff  = 10 * time.Second
)

// Karpenter models the drift of a static Karpenter node pool whose budget is the surge: a sliding window in which
// each place closes one node, launches its replacement, drains it and terminates it.
//
// Karpenter launches instances itself. The model has the group do so, by Standby, which costs it up to the group's
// launch delay in each round. A cordon stands in for its NoSchedule taint, and it evicts no DaemonSet pod.
func Karpenter(ctx context.Context, seat sim.Seat) error {
	if err := seat.Cloud.Suspend(ctx, seat.Group, []string{fleet.AZRebalance}); err != nil {
		return err
	}
	k := &karpenter{Seat: seat, drifted: seat.World.Outdated(seat.Group), claimed: map[string]bool{}}
	for instance := range seat.World.Account.AutoScaling.Instances(seat.Group) {
		k.claimed[instance.ID] = true
	}
	for len(k.drifted)+len(k.launching)+len(k.draining) > 0 {
		for _, step := range []func(context.Context) error{k.disrupt, k.awaitReplacements, k.finishDrains} {
			if err := step(ctx); err != nil {
				return err
			}
		}
		if err := evict(ctx, seat, k.draining, backoff); err != nil {
			return err
		}
		if err := seat.Sleep(ctx, drainPoll); err != nil {
			return err
		}
	}
	return nil
}

type karpenter struct {
	sim.Seat
	drifted   []string
	launching []*command
	draining  []*drain
	// claimed holds the instances that are not free to be a command's replacement.
	claimed  map[string]bool
	nextLook time.Time
}

// command replaces one instance. Its replacement is empty until that has launched.
type command struct{ instance, replacement string }

func backoff(refusals int) time.Duration { return min(firstBackoff<<min(refusals-1, 10), lastBackoff) }

// disrupt fills the budget with the oldest nodes that no disruption budget holds at this moment.
func (k *karpenter) disrupt(ctx context.Context) error {
	if k.World.Now().Before(k.nextLook) {
		return nil
	}
	k.nextLook = k.World.Now().Add(idlePoll)
	free := k.Surge - len(k.launching) - len(k.draining)
	if free == 0 || len(k.drifted) == 0 {
		return nil
	}
	budgets, err := k.Cache.PDBs(ctx)
	if err != nil {
		return err
	}
	var chosen []string
	for i := 0; i < len(k.drifted) && len(chosen) < free; i++ {
		pods, err := movablePods(ctx, k.Seat, k.drifted[i])
		if err != nil {
			return err
		}
		if !slices.ContainsFunc(pods, func(pod *cluster.Pod) bool { return held(pod, budgets) }) {
			chosen = append(chosen, k.drifted[i])
			k.launching = append(k.launching, &command{instance: k.drifted[i]})
		}
	}
	k.drifted = slices.DeleteFunc(k.drifted, func(id string) bool { return slices.Contains(chosen, id) })
	if err := cordon(ctx, k.Seat, chosen); err != nil {
		return err
	}
	_, err = k.Cloud.EnterStandby(ctx, k.Group, chosen)
	return err
}

func held(pod *cluster.Pod, budgets *cluster.PDBs) bool {
	covering := budgets.Covering(pod)
	return len(covering) > 1 || len(covering) == 1 && covering[0].Allowed == 0
}

// awaitReplacements begins each drain once the command's own replacement is Ready.
func (k *karpenter) awaitReplacements(ctx context.Context) error {
	k.claimLaunches()
	var waiting []*command
	for _, c := range k.launching {
		if !promises.IsReady(k.World.Cluster.Node(c.replacement)) {
			waiting = append(waiting, c)
			continue
		}
		d, err := beginDrain(ctx, k.Seat, c.instance)
		if err != nil {
			return err
		}
		k.draining = append(k.draining, d)
	}
	k.launching = waiting
	return nil
}

// claimLaunches gives each new instance to a command that has none, in its own zone if there is one.
func (k *karpenter) claimLaunches() {
	open := slices.DeleteFunc(slices.Clone(k.launching), func(c *command) bool { return c.replacement != "" })
	for launched := range k.World.Account.AutoScaling.Instances(k.Group) {
		if len(open) == 0 {
			return
		}
		if k.claimed[launched.ID] {
			continue
		}
		i := max(0, slices.IndexFunc(open, func(c *command) bool {
			old, _ := k.World.Account.EC2.Instance(c.instance)
			return old.Zone == launched.Zone
		}))
		open[i].replacement, k.claimed[launched.ID] = launched.ID, true
		open = slices.Delete(open, i, i+1)
	}
}

// finishDrains terminates the instances whose pods have gone and whose volumes have detached.
func (k *karpenter) finishDrains(ctx context.Context) error {
	empty := slices.DeleteFunc(slices.Clone(k.draining), func(d *drain) bool {
		return k.World.Now().Sub(d.began) < leastDrain || !d.done(k.Seat)
	})
	if len(empty) == 0 {
		return nil
	}
	attachments, err := k.Cache.Attachments(ctx)
	if err != nil {
		return err
	}
	attached := map[string]bool{}
	for _, attachment := range attachments {
		attached[k.World.Cluster.InstanceOf(attachment.Node)] = true
	}
	empty = slices.DeleteFunc(empty, func(d *drain) bool { return attached[d.instance] })
	k.draining = slices.DeleteFunc(k.draining, func(d *drain) bool { return slices.Contains(empty, d) })
	return k.Each(ctx, len(empty), func(ctx context.Context, i int) error { return terminate(ctx, k.Seat, empty[i].instance) })
}
