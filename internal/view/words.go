package view

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/noderoll/noderoll/internal/reason"
	"github.com/noderoll/noderoll/internal/replacement"
	"github.com/noderoll/noderoll/internal/rotation"
	"github.com/noderoll/noderoll/internal/words"
)

// blockedAfter is how long a wait that has a fix counts as ordinary. PDBs refuse evictions in every healthy drain.
const blockedAfter = time.Minute

// Span writes a length of time in its two largest units.
func Span(d time.Duration) string {
	seconds := max(0, int(d.Round(time.Second)/time.Second))
	switch minutes, hours := seconds/60, seconds/3600; {
	case hours >= 48:
		return fmt.Sprintf("%dd%02dh", hours/24, hours%24)
	case hours > 0:
		return fmt.Sprintf("%dh%02dm", hours, minutes%60)
	case minutes > 0:
		return fmt.Sprintf("%dm%02ds", minutes, seconds%60)
	}
	return fmt.Sprintf("%ds", seconds)
}

// ShortName is a node's name without the domain that EC2 gives to every node of a region.
func ShortName(m *replacement.Node) string { return shorten(m.String()) }

func shorten(name string) string {
	name = Text(name)
	if strings.HasSuffix(name, ".internal") {
		name, _, _ = strings.Cut(name, ".")
	}
	return name
}

// Stopped reports whether a rotation is open but nothing is driving it.
func Stopped(r *rotation.Rotation, now time.Time) bool {
	return !r.Ended() && !r.Lease.Expires.IsZero() && now.After(r.Lease.Expires)
}

// State is one word for how a rotation stands.
func State(r *rotation.Rotation, now time.Time) string {
	switch {
	case r.Ended():
		return string(r.Outcome)
	case Stopped(r, now):
		return "Stopped"
	case r.Undo != nil:
		return "Undoing"
	case r.Paused:
		return "Paused"
	case len(r.InFlight) > 0 && countBlocked(r, now) == len(r.InFlight):
		return "Blocked"
	case r.AwaitsSlot() || len(r.InFlight) == 0 && r.Wait.Code == rotation.BehindOthers:
		return "Queued"
	}
	return "Rotating"
}

// Elapsed is how long a rotation took, or has taken so far.
func Elapsed(r *rotation.Rotation, now time.Time) time.Duration {
	if r.Ended() {
		now = r.EndedAt
	}
	return now.Sub(r.StartedAt)
}

// Progress says how many of the outdated nodes have been replaced.
func Progress(r *rotation.Rotation) string { return progress(r.Totals) }

func progress(t rotation.Totals) string {
	return fmt.Sprintf("%d of %d", t.Replaced, t.Replaced+t.Outdated)
}

func blocked(r *rotation.Rotation, m *replacement.Node, now time.Time) bool {
	return !r.Paused && m.Wait.NeedsOperator(now, blockedAfter)
}

func countBlocked(r *rotation.Rotation, now time.Time) int {
	n := 0
	for i := range r.InFlight {
		if blocked(r, &r.InFlight[i], now) {
			n++
		}
	}
	return n
}

// activity is what a node waits for. Where room is short, the least useful words are dropped first.
func activity(m *replacement.Node, room int) string {
	text := strings.TrimPrefix(Text(m.Wait.Message), "waiting for ")
	if text != "" && len(text) <= room {
		return text
	}
	if m.Phase == replacement.Draining && m.Pods > 0 {
		return strings.TrimSuffix(words.Count(m.Pods, "pod")+" left: "+text, ": ")
	}
	if m.Wait.Code == rotation.ReplacementNotUsable {
		return strings.Replace(text, " "+m.Wait.Instance, "", 1)
	}
	return text
}

// moment is a time of day in now's zone, with the date if it is far from now.
func moment(t, now time.Time) string {
	if t.Sub(now).Abs() > 12*time.Hour {
		return t.In(now.Location()).Format("Jan 2 15:04")
	}
	return t.In(now.Location()).Format(time.TimeOnly)
}

// waited says how long a wait has lasted and when it will be given up.
func waited(w reason.Wait, now time.Time) string {
	text := "for " + Span(now.Sub(w.Since))
	if w.Deadline.IsZero() {
		return text
	}
	deadline := moment(w.Deadline, now)
	if w.Deadline.Before(now) {
		return text + ", deadline " + deadline + " has passed"
	}
	return fmt.Sprintf("%s, deadline %s (in %s)", text, deadline, Span(w.Deadline.Sub(now)))
}

// timeLeft estimates the rest of a rotation from how long each replaced node has held its slot.
func timeLeft(r *rotation.Rotation, now time.Time) (time.Duration, bool) {
	slots := time.Duration(r.Totals.Slots)
	if r.Totals.Replaced == 0 || r.Totals.Held == 0 || slots == 0 ||
		State(r, now) != "Rotating" || countBlocked(r, now) > 0 {
		return 0, false
	}
	each, queued := r.Totals.Held/time.Duration(r.Totals.Replaced), r.Totals.Outdated-len(r.Skipped)
	var ages []time.Duration
	for _, m := range r.InFlight {
		if m.Times.Terminated.IsZero() {
			ages = append(ages, now.Sub(m.Times.Selected))
			queued--
		}
	}
	var work, longest time.Duration
	for _, age := range ages {
		work += max(0, each-age)
		longest = max(longest, each-age)
	}
	if queued > 0 {
		return max(each, (work+each*time.Duration(queued))/slots), true
	}
	if len(ages) == 0 && len(r.Skipped) > 0 {
		return 0, false
	}
	// Nodes that have taken twice the usual time say nothing of how much longer they will take.
	return longest, !slices.ContainsFunc(ages, func(age time.Duration) bool { return age > 2*each })
}

// roughly writes an estimate with no more precision than it has.
func roughly(d time.Duration) string {
	if d < time.Minute {
		return "under a minute"
	}
	return "about " + strings.TrimSuffix(Span(d.Round(time.Minute)), "00s")
}

// Gist is a rotation's summary without the parts that its totals, skips and problems repeat, where those are known.
func Gist(r *rotation.Rotation) string {
	if r.Outcome == rotation.Succeeded {
		return ""
	}
	return Text(cmp.Or(r.Gist, r.Summary))
}
