package rotation

import (
	"cmp"
	"slices"
	"time"

	"github.com/noderoll/noderoll/internal/drift"
	"github.com/noderoll/noderoll/internal/fleet"
	"github.com/noderoll/noderoll/internal/reason"
	"github.com/noderoll/noderoll/internal/words"
)

// The reasons that a warm pool gives.
const (
	WarmPoolEmptying reason.Code = "WarmPoolEmptying"
	WarmNodeJoined   reason.Code = "WarmNodeJoined"
)

func observeWarmPool(d *draft) {
	switch {
	case len(d.ASG.Warm) > 0:
		d.WarmUntil = time.Time{}
	case d.ASG.WarmPool != nil:
		d.WarmUntil = cmp.Or(d.WarmUntil, d.now())
	}
}

func mayBeFromWarmPool(v *View, m *drift.Member) bool {
	return len(v.ASG.Warm) > 0 || !m.LaunchedAt.After(v.WarmUntil)
}

func outdatedWarm(v *View) []fleet.Instance { return v.rules().OutdatedWarm(&v.ASG.Group) }

// emptiesWarmPool is true while there are nodes to replace, or warm instances that are outdated.
func emptiesWarmPool(v *View) bool {
	if v.ASG.WarmPool == nil || v.Undo != nil || v.Share.Behind != "" {
		return false
	}
	closed, _ := windowGate(v)
	return len(outdatedWarm(v)) > 0 || !closed.Exists() && len(candidates(v)) > 0
}

// warmPoolGate keeps a warm instance from being taken for a replacement.
func warmPoolGate(v *View) reason.Reason {
	if len(v.ASG.Warm) == 0 {
		return reason.Reason{}
	}
	why := reason.New(WarmPoolEmptying, "waiting for the warm pool to terminate its %s",
		words.Count(len(v.ASG.Warm), "instance"))
	if v.ASG.IsSuspended(fleet.Terminate) && !slices.Contains(v.UndoLog.Suspended, fleet.Terminate) {
		why.Message += ", which it cannot while the group's Terminate process is suspended"
		return why.WithFix("resume Terminate")
	}
	return why
}

// warmPoolRefusal protects the pods of a warm instance that has joined the cluster, since nothing would drain it.
func warmPoolRefusal(v *View) reason.Reason {
	for _, m := range drift.Match(v.ASG.Warm, v.Reading.Nodes).All {
		if m.State == "Warmed:Running" && m.Node != nil && m.Node.SchedulingFault(v.Policy.StartupTaints) == "" {
			return reason.New(WarmNodeJoined, "the warm instance %s is a node that takes pods, and emptying the pool would "+
				"kill them; keep warm instances from joining the cluster until they are in service", m.ID)
		}
	}
	return reason.Reason{}
}
