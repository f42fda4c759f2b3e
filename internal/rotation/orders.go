package rotation

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/noderoll/noderoll/internal/policy"
)

// Command is what an order asks for.
type Command string

// The commands.
const (
	Pause     Command = "pause"
	Resume    Command = "resume"
	Abort     Command = "abort"
	SkipNode  Command = "skip"
	ForceNode Command = "force"
	Set       Command = "set"
	// Now passes windows, freezes and approval.
	Now Command = "now"
)

// Order is one thing that an operator has asked of a rotation.
type Order struct {
	Command Command   `json:"action"`
	By      string    `json:"by,omitempty"`
	At      time.Time `json:"at"`
	// Instance and Node are what a skip or a force concerns. Node is the instance's ID if it has no node.
	Instance string `json:"instance,omitempty"`
	Node     string `json:"node,omitempty"`
	// Settings are what a set changes.
	Settings policy.Overrides `json:"settings,omitzero"`
}

// String is the order as it was typed, less the group.
func (o Order) String() string {
	switch o.Command {
	case SkipNode, ForceNode:
		return fmt.Sprintf("%s %s", o.Command, o.Node)
	case Set:
		return "set " + o.Settings.String()
	case Now:
		return "rotate --now"
	case Pause, Resume, Abort:
	}
	return string(o.Command)
}

// Who is the operator who gave the order.
func (o Order) Who() string { return cmp.Or(o.By, "an operator") }

// Control is the orders given to a group's latest rotation. It is an item of its own, so that the rotation keeps a
// single writer.
type Control struct {
	Rotation string `json:"rotation"`
	// Order is the latest, and the only one in an item of format 1.
	Order
	Earlier []Order `json:"earlier,omitempty"`
}

// Orders lists those given to the rotation, oldest first.
func (c Control) Orders(r *Rotation) []Order {
	if c.Rotation != r.ID {
		// A rotation may have begun with one.
		return r.Orders
	}
	return append(slices.Clip(c.Earlier), c.Order)
}

// With adds an order, unless it repeats the latest. A request is sent again when its answer is lost.
func (c Control) With(r *Rotation, order Order) Control {
	if c.Rotation == r.ID && c.String() == order.String() && c.By == order.By && order.At.Sub(c.At) < time.Minute {
		return c
	}
	return Control{Rotation: r.ID, Order: order, Earlier: c.Orders(r)}
}

// latestOrder is the last of the orders that matches, or the zero value.
func latestOrder(orders []Order, match func(Order) bool) Order {
	for _, order := range slices.Backward(orders) {
		if match(order) {
			return order
		}
	}
	return Order{}
}

// orderFor is the skip or force that stands for an instance.
func (r *Rotation) orderFor(instance string) Order {
	return latestOrder(r.Orders, func(o Order) bool { return o.Instance == instance })
}

func (r *Rotation) skips(instance string) bool  { return r.orderFor(instance).Command == SkipNode }
func (r *Rotation) forces(instance string) bool { return r.orderFor(instance).Command == ForceNode }

func (r *Rotation) forced() (instances []string) {
	for _, order := range r.Orders {
		if order.Command == ForceNode && r.forces(order.Instance) {
			instances = append(instances, order.Instance)
		}
	}
	return instances
}

// Urgent reports whether the rotation passes windows, freezes and approval.
func (r *Rotation) Urgent() bool {
	return slices.ContainsFunc(r.Orders, func(o Order) bool { return o.Command == Now })
}
