package replacement

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/noderoll/noderoll/internal/lists"
	"github.com/noderoll/noderoll/internal/policy"
	"github.com/noderoll/noderoll/internal/reason"
)

// The reasons that a policy's hook gives.
const (
	HookDue     reason.Code = "HookDue"
	HookNotDone reason.Code = "HookNotDone"
	HookFailed  reason.Code = "HookFailed"
)

// hook is the one that the node has yet to pass at a point, or nil. An instance that never joined has none to pass.
func (n Node) hook(p *policy.Policy, point policy.HookPoint) *policy.Hook {
	if n.Name == "" || slices.Contains(n.Hooks, point) {
		return nil
	}
	return p.Hooks.At(point)
}

// passHook reports whether the node is past the hook at a point. If it is not, the decision says why it waits.
func (n Node) passHook(f Facts, point policy.HookPoint) (d Decision, passed bool) {
	hook := n.hook(f.Policy, point)
	if hook == nil || n.Wait.Code == HookNotDone {
		return keep(n), hook == nil
	}
	why := reason.New(HookDue, "waiting for its turn to call the %s hook", point)
	return f.wait(n, why, hook.Timeout.Duration, keepWaiting), false
}

// DueHook is the point whose hook should be called now, or empty.
func (n Node) DueHook(p *policy.Policy, now time.Time) policy.HookPoint {
	var reached []policy.HookPoint
	switch {
	case n.At(Cleared):
		reached = []policy.HookPoint{policy.BeforeDrain}
	case n.At(Drained) && now.Before(n.delayEnds(p)):
		reached = []policy.HookPoint{policy.AfterDrain}
	case n.At(Drained):
		reached = []policy.HookPoint{policy.AfterDrain, policy.AfterWait}
	case n.At(Terminated):
		reached = []policy.HookPoint{policy.AfterTerminate}
	}
	for _, point := range reached {
		if n.hook(p, point) != nil {
			return point
		}
	}
	return ""
}

// HookAnswer is what a hook said of a node. With neither flag set, the hook wants more time.
type HookAnswer struct {
	Point        policy.HookPoint
	Done, Failed bool
	Message      string
}

// HookAnswered takes in a hook's answer. A failure skips the node, or is reported if the node has gone already.
func HookAnswered(n Node, clock reason.Clock, p *policy.Policy, answer HookAnswer) Decision {
	message := cmp.Or(answer.Message, "it gave no reason")
	if !answer.Done && !answer.Failed {
		timeout := p.Hooks.At(answer.Point).Timeout
		n.Wait = clock.Wait(n.Wait, reason.New(HookNotDone, "the %s hook is not done: %s", answer.Point, message),
			timeout.Duration)
		if !clock.Expired(n.Wait) {
			return keep(n)
		}
		message = fmt.Sprintf("not done after %s: %s", timeout, answer.Message)
	}
	failure := reason.New(HookFailed, "the %s hook failed: %s", answer.Point, message)
	if !answer.Done && answer.Point != policy.AfterTerminate {
		return Skip(n, failure, clock.Now)
	}
	n.Hooks, n.Wait = lists.With(n.Hooks, answer.Point), reason.Wait{}
	if answer.Point == policy.AfterDrain {
		n.Since = clock.Now
	}
	if !answer.Done {
		return Decision{Node: n, Problem: n.String() + ": " + failure.Message}
	}
	return keep(n)
}
