package rotation

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/noderoll/noderoll/internal/cluster"
	"github.com/noderoll/noderoll/internal/drain"
	"github.com/noderoll/noderoll/internal/lists"
	"github.com/noderoll/noderoll/internal/reading"
	"github.com/noderoll/noderoll/internal/reason"
	"github.com/noderoll/noderoll/internal/replacement"
	"github.com/noderoll/noderoll/internal/words"
)

const (
	// mostNotes bounds the notices and the problems.
	mostNotes = 20
	mostSkips = 100
)

// TooManySkips ends a rotation that has had to give up on mostSkips nodes.
const TooManySkips reason.Code = "TooManySkips"

// draft is a private copy of a view, in which one decision works out the rotation's next state. A function that
// takes a draft changes it; a function that takes a View is a question.
type draft struct{ View }

func (v *View) draft() *draft {
	d := &draft{*v}
	d.InFlight, d.Launches = slices.Clone(d.InFlight), slices.Clone(d.Launches)
	return d
}

// blindDraft is for the decisions that need no reading.
func blindDraft(r Rotation, now time.Time) *draft {
	return (&View{Rotation: r, Reading: &reading.Reading{Now: now}}).draft()
}

// apply carries out a decision about one of the draft's nodes.
func (d *draft) apply(n *replacement.Node, decision replacement.Decision) {
	wasTerminated := n.IsTerminated()
	*n = decision.Node
	switch {
	case n.IsTerminated() && !wasTerminated:
		d.countTermination(n)
	case wasTerminated && !n.IsTerminated() && !n.IsSurplus():
		d.Totals.Replaced--
	}
	if decision.Stop.Exists() {
		d.giveUp(Incomplete, decision.Stop)
	}
	if decision.Fail.Exists() {
		d.giveUp(Failed, decision.Fail)
	}
	if decision.Skipped.Exists() {
		d.countSkip(n, decision.Skipped)
	}
	if decision.Notice != "" {
		d.notify(decision.Notice)
	}
	if decision.Problem != "" {
		d.report(decision.Problem)
	}
}

func (d *draft) countTermination(n *replacement.Node) {
	spendLaunch(d, n.Replacement)
	if !n.IsSurplus() {
		d.Totals.Replaced++
		d.Totals.Outdated = max(0, d.Totals.Outdated-1)
		d.Totals.Held, d.LastTermination = d.Totals.Held+d.now().Sub(n.Times.Selected), d.now()
	}
}

func (d *draft) countSkip(n *replacement.Node, why reason.Reason) {
	if n.ScalesIn() {
		d.UndoLog.Desired.Stuck = true
		d.report(fmt.Sprintf("the surplus node %s could not be removed safely: %s", n, n.Blocked))
		return
	}
	if !slices.ContainsFunc(d.Skipped, func(s Skip) bool { return s.Instance == n.Instance }) {
		d.Skipped = lists.With(d.Skipped, Skip{
			Instance: n.Instance, Code: why.Code, Reason: n.String() + ": " + why.Message,
			Workload: cluster.WorkloadID(why.Workload), HeldByPods: heldByPods(why),
		})
	}
	if lists.Count(d.Skipped, func(s Skip) bool { return !s.Unstarted }) >= mostSkips {
		d.giveUp(Incomplete, reason.New(TooManySkips, "%s had to be skipped", words.Count(mostSkips, "node")))
	}
}

func heldByPods(why reason.Reason) bool { return why.Pod != "" || why.Code == drain.NodeHasLocalData }

// notify adds a notice, and drops the oldest when there are too many.
func (d *draft) notify(text string) {
	notices := append(slices.Clip(d.Notices), Notice{At: d.now(), Text: text})
	d.Notices = notices[max(0, len(notices)-mostNotes):]
}

// report adds a problem, unless it is known or there are many already.
func (d *draft) report(problem string) {
	d.Problems = lists.First(lists.With(d.Problems, problem), mostNotes)
}

// giveUp starts the undo. The first reason stands.
func (d *draft) giveUp(outcome Outcome, why reason.Reason) {
	d.Undo = cmp.Or(d.Undo, &Undo{Outcome: outcome, Code: why.Code, Reason: why.Message, Since: d.now()})
}

// blame is giveUp, and also keeps the target from being tried again unasked.
func (d *draft) blame(why reason.Reason) {
	d.Undo = cmp.Or(d.Undo, &Undo{Outcome: Failed, Code: why.Code, Reason: why.Message, Since: d.now(), BadTarget: true})
}
