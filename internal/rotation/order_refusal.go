package rotation

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/noderoll/noderoll/internal/drain"
	"github.com/noderoll/noderoll/internal/drift"
	"github.com/noderoll/noderoll/internal/policy"
	"github.com/noderoll/noderoll/internal/reason"
)

// OtherSettings refuses a rotate request whose settings could not take effect on the rotation that is open.
const OtherSettings reason.Code = "OtherSettings"

// mostOrders keeps a script that has run away from filling the rotation's item.
const mostOrders = 1000

// CheckOrder says why an order could not take effect on an open rotation.
func CheckOrder(r Rotation, control Control, order Order) error {
	r = ApplyControls(r, Controls{Control: control}, order.At)
	stopsOrGoesOn := order.Command == Pause || order.Command == Resume
	switch {
	case order.Command == Abort:
		return nil
	case len(r.Orders) >= mostOrders:
		return fmt.Errorf("the rotation of %s has had %d orders, and can now only be aborted", r.Group, mostOrders)
	case r.Undo != nil && !stopsOrGoesOn:
		return fmt.Errorf("the rotation of %s is putting things back: %s", r.Group, r.Undo.Reason)
	case order.Command == Set && order.Settings == (policy.Overrides{}):
		return errors.New("the request sets nothing")
	case order.Command == Set:
		_, err := r.Policy.Override(order.Settings)
		return err
	case order.Command == SkipNode && len(r.Skipped) >= mostSkips:
		return fmt.Errorf("%d nodes of %s are skipped already; abort the rotation", mostSkips, r.Group)
	}
	return nil
}

// NodeToSteer finds the member that a skip or a force means: by its instance's ID, its node's name, or that name up to
// the first dot, as status shows it.
func NodeToSteer(v *View, name string, command Command) (*drift.Member, error) {
	found := v.Members.Where(func(m *drift.Member) bool {
		host, _, _ := strings.Cut(m.Name(), ".")
		return slices.Contains([]string{m.ID, m.Name(), host}, name)
	})
	if len(found) == 0 {
		return nil, fmt.Errorf("%s has no node or instance named %.100q", v.Group, name)
	}
	m := found[0]
	closed, _ := windowGate(v)
	switch n := v.Node(m.ID); {
	case len(found) > 1:
		return nil, fmt.Errorf("%s has several nodes named %q; give the instance's ID", v.Group, name)
	case command == ForceNode && n == nil && closed.Exists():
		return nil, fmt.Errorf("%s; rotate the group with --now first", closed.Message)
	case m.State.Leaving() || n != nil && n.IsTerminated():
		return nil, fmt.Errorf("%s is being terminated already", m.Name())
	case n != nil && n.IsSurplus():
		return nil, fmt.Errorf("%s is a surplus instance, which is removed only if that is safe", m.Name())
	case m.Outdated == "":
		return nil, fmt.Errorf("%s is up to date, so the rotation leaves it alone", m.Name())
	case n == nil && m.State.InStandby() && !m.LeftByUpgradeManager:
		return nil, fmt.Errorf("%s is in Standby, where somebody else put it, so the rotation leaves it alone", m.Name())
	}
	return m, nil
}

// ForceCosts lists what forcing a node may delete. It needs every pod, workload, PDB and volume.
func ForceCosts(v *View, m *drift.Member) (costs []string) {
	checker := v.HeadStartRules().Checker
	for _, pod := range v.Reading.PodsToEvict(m.NodeName()) {
		cost := fmt.Sprintf("pod %s", pod)
		if blocker := checker.Blocker(pod); blocker.Exists() {
			cost = blocker.Message
		}
		costs = append(costs, cost)
	}
	if m.Node != nil {
		for _, data := range drain.NewLocalData(v.Reading).AllOn(m.Node, nil) {
			costs = append(costs, "the data, for good: "+data.Message)
		}
	}
	return costs
}
