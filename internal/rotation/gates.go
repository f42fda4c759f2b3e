package rotation

import (
	"slices"
	"time"

	"github.com/noderoll/noderoll/internal/fleet"
	"github.com/noderoll/noderoll/internal/lists"
	"github.com/noderoll/noderoll/internal/reason"
)

// longestGate is how long a rotation with nothing in flight stays open for a window or an instance refresh. After
// that it is undone and ends, and a later rotation goes on.
const longestGate = time.Hour

// The reasons why no node is started.
const (
	OutsideWindow    reason.Code = "OutsideWindow"
	InstanceRefresh  reason.Code = "InstanceRefresh"
	ClusterUnhealthy reason.Code = "ClusterUnhealthy"
	AlarmFiring      reason.Code = "AlarmFiring"
	AlarmMissing     reason.Code = "AlarmMissing"
)

// Gates lists whatever would keep the rotation from starting a node now. alarms says which of those that exist fire.
func Gates(v *View, refresh *fleet.Refresh, alarms map[string]bool) []reason.Reason {
	window, _ := windowGate(v)
	all := []reason.Reason{window, refreshGate(refresh), healthGate(v), alarmGate(&v.Rotation, alarms)}
	return lists.Where(all, reason.Reason.Exists)
}

// passGates reports whether nodes may be started. If not, the rotation's wait says why. Nodes in flight go on.
func passGates(d *draft, refresh *fleet.Refresh) bool {
	clock := d.clock()
	window, opening := windowGate(&d.View)
	outcome, hopeless := Deferred, false
	switch {
	case window.Exists():
		d.Wait = clock.Wait(d.Wait, window, 0)
		d.Wait.Deadline = opening
		hopeless = opening.Sub(d.now()) > longestGate
	case refresh != nil:
		d.Wait = clock.Wait(d.Wait, refreshGate(refresh), longestGate)
		hopeless = clock.Expired(d.Wait)
	case d.Listing.Unhealthy != "":
		d.Wait = clock.Wait(d.Wait, healthGate(&d.View), d.Policy.ReadyTimeout.Duration)
		outcome, hopeless = Incomplete, clock.Expired(d.Wait)
	case warmPoolGate(&d.View).Exists():
		d.Wait = clock.Wait(d.Wait, warmPoolGate(&d.View), d.Policy.ReadyTimeout.Duration)
		outcome, hopeless = Failed, clock.Expired(d.Wait)
	default:
		d.Wait = reason.Wait{}
		return true
	}
	if hopeless && len(d.nodes()) == 0 {
		d.giveUp(outcome, d.Wait.Reason)
	}
	return false
}

// gated reports whether the last look at the gates found one closed.
func gated(r *Rotation) bool {
	return slices.Contains([]reason.Code{OutsideWindow, InstanceRefresh, ClusterUnhealthy, WarmPoolEmptying}, r.Wait.Code)
}

func windowGate(v *View) (closed reason.Reason, opening time.Time) {
	opening, why := v.Policy.Opening(v.now())
	if why == "" || v.Urgent() {
		return reason.Reason{}, opening
	}
	const layout = "Mon 2 Jan 2006 15:04 MST"
	return reason.New(OutsideWindow, "%s, so no node is started before %s", why, opening.Format(layout)), opening
}

func refreshGate(refresh *fleet.Refresh) reason.Reason {
	if refresh == nil {
		return reason.Reason{}
	}
	return reason.New(InstanceRefresh, "instance refresh %s is %s, so no node is started", refresh.ID, refresh.Status).
		WithFix("let it finish, or cancel it with aws autoscaling cancel-instance-refresh")
}

func healthGate(v *View) reason.Reason {
	if v.Listing.Unhealthy == "" {
		return reason.Reason{}
	}
	return reason.New(ClusterUnhealthy, "the cluster is unhealthy, so no node is started: %s", v.Listing.Unhealthy).
		WithFix("repair those pods; if the rotation is the cure, abort, and rotate with requireHealthyCluster: false")
}

// alarmGate names the first of the policy's alarms that is firing. One that does not exist vouches for nothing.
func alarmGate(r *Rotation, firing map[string]bool) reason.Reason {
	for _, name := range r.Policy.Alarms {
		switch fires, exists := firing[name]; {
		case !exists:
			return reason.New(AlarmMissing, "paused: the alarm %s is missing or cannot be read", name).
				WithFix("create it, or abort and correct the policy")
		case fires && !r.excuses(name):
			return reason.New(AlarmFiring, "paused: the alarm %s is firing", name).
				WithFix("wait for it to clear, revert the launch template, or abort")
		}
	}
	return reason.Reason{}
}
