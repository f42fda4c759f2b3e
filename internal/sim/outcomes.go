package sim

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/noderoll/noderoll/internal/api"
	"github.com/noderoll/noderoll/internal/policy"
	"github.com/noderoll/noderoll/internal/rollout"
	"github.com/noderoll/noderoll/internal/rotation"
	"github.com/noderoll/noderoll/internal/sim/clock"
)

// The outcomes of a group besides those of a rotation.
const (
	// Current: nothing was outdated.
	Current = "Current"
	// Refused: no rotation was started.
	Refused = "Refused"
	// Unfinished: the rotation was still open when the run ended.
	Unfinished = "Unfinished"
)

// outcomes says how each group has ended, and why.
type outcomes struct {
	clock         *clock.Clock
	table         *stateTable
	operator      *operator
	stepFunctions *stepFunctions
	start         time.Time
	timeLimit     policy.Duration
}

func endedWell(outcome string) bool {
	return outcome == string(rotation.Succeeded) || outcome == Current
}

// of is how the group's latest rotation went.
func (o *outcomes) of(ctx context.Context, g *group) (GroupResult, error) {
	settings := g.describe()
	result := GroupResult{
		Group: g.Name, Rotation: g.stored,
		Desired: settings.Desired, Max: settings.Max, Suspended: append([]string{}, settings.Suspended...),
	}
	slices.Sort(result.Suspended)
	if g.stored == nil {
		result.Outcome, result.Summary = o.whyNotStarted(g)
		return result, nil
	}
	result.Outcome, result.Summary = string(g.stored.Outcome), g.stored.Summary
	if !g.stored.Ended() {
		result.Outcome, result.Summary = Unfinished, o.whyUnfinished(g)
	}
	var err error
	result.Nodes, err = o.table.store.EndedNodes(ctx, g.Name, g.stored.ID)
	return result, err
}

func (o *outcomes) whyNotStarted(g *group) (outcome, summary string) {
	for _, exchange := range slices.Backward(o.operator.exchanges) {
		i := slices.IndexFunc(exchange.Groups, func(answer api.Answer) bool { return answer.Group == g.Name })
		switch {
		case exchange.Action != api.Rotate:
		case i >= 0 && exchange.Groups[i].Status == api.Current:
			return Current, exchange.Groups[i].Message
		case i >= 0:
			return Refused, exchange.Groups[i].Message
		case exchange.Group == g.Name:
			return Refused, cmp.Or(exchange.Error, exchange.Message)
		}
	}
	switch standing := o.table.groupStatus(g.Name); standing.State {
	case "":
		return Refused, "No rotation was requested."
	case rollout.UpToDate:
		return Current, g.Name + " is up to date"
	default:
		return Refused, fmt.Sprintf("%s is %s: %s", g.Name, standing.State, standing.Reason)
	}
}

func (o *outcomes) whyUnfinished(g *group) string {
	for _, e := range slices.Backward(o.stepFunctions.all) {
		switch {
		case !strings.HasSuffix(e.record.ARN, ":"+g.stored.Lease.Execution):
		case e.record.Stopped.IsZero():
			return fmt.Sprintf("The rotation was still running after %s; the scenario's timeLimit is %s.",
				o.clock.Now().Sub(o.start).Round(time.Second), o.timeLimit)
		case e.Failure != nil:
			return fmt.Sprintf("The execution failed (%v), and no later request resumed the rotation.", e.Failure)
		default:
			return "The execution was stopped, and no later request resumed the rotation."
		}
	}
	return "No execution was started, and no later request resumed the rotation."
}
