package chaos

import (
	"context"
	"fmt"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/noderoll/noderoll/internal/rotation"
	"github.com/noderoll/noderoll/internal/sim"
	"github.com/noderoll/noderoll/internal/sim/promises"
)

// inParallel calls do for each number below n, on every core.
func inParallel(n int, do func(i int)) {
	var workers errgroup.Group
	workers.SetLimit(runtime.GOMAXPROCS(0))
	for i := range n {
		workers.Go(func() error { do(i); return nil })
	}
	_ = workers.Wait() // none returns an error
}

func TestRandomHistoriesKeepEveryPromiseAndEndTruly(t *testing.T) {
	var mutex sync.Mutex
	var crossed []int
	outcomes, faults := map[string]int{}, map[string]int{}
	inParallel(*historyCount, func(i int) {
		seed := *firstHistory + i
		text := histories.Example(seed)
		r, fault := judge(t.Context(), text, seed)
		mutex.Lock()
		defer mutex.Unlock()
		if fault == "" {
			outcomes[r.result.Outcome]++
			if len(r.result.Violations) > 0 {
				crossed = append(crossed, seed)
			}
			return
		}
		if faults[kindOf(fault)]++; faults[kindOf(fault)] > 1 {
			t.Errorf("history %d: %s", seed, fault)
			return
		}
		text = shrink(t.Context(), text, seed, kindOf(fault))
		r, fault = judge(t.Context(), text, seed)
		t.Errorf("history %d: %s\n%s\n# Replay with: noderoll simulate FILE --seed %d\n%s", seed, fault, r.lastLines(), seed, text)
	})
	t.Logf("%d histories from seed %d ended %v", *historyCount, *firstHistory, outcomes)
	t.Logf("in %d of them the owner's scaling crossed ours unseen: %v", len(crossed), crossed)
}

// undecidable is true of the one way in which promises are known to break. Auto Scaling has no conditional write, so a
// call can meet a change of the owner's that no read has shown, and what is measured from the owner's value is then off
// until the activities tell of it. The value may be lost only if they never do. These histories are counted.
func undecidable(v promises.Violation) bool {
	// Which room is only lent to a pod is measured from it too.
	measured := []promises.Promise{promises.Capacity, promises.Surge, promises.SomewhereToGo}
	return v.Crossed && slices.Contains(measured, v.Promise) ||
		v.Hidden && (strings.Contains(v.Detail, "size desired") || strings.HasPrefix(v.Detail, string(promises.ScaleIn)))
}

// judge runs a history, and says what was wrong with it, if anything.
func judge(ctx context.Context, text string, seed int) (r *run, fault string) {
	r = &run{}
	defer func() {
		if cause := recover(); cause != nil {
			fault = fmt.Sprint("panic: ", cause)
		}
	}()
	ran, err := simulate(ctx, text, seed, func(*sim.World) {})
	if err != nil {
		return r, err.Error()
	}
	for _, violation := range ran.result.Violations {
		if !undecidable(violation) {
			return ran, violation.String()
		}
	}
	if ran.result.Outcome == sim.Unfinished {
		return ran, "it never ended: " + ran.result.Summary
	}
	for i := range ran.ended {
		if fault := unexplained(&ran.ended[i], text); fault != "" {
			return ran, fault + ": " + ran.ended[i].Summary
		}
	}
	if !strings.Contains(text, lasts) && len(ran.result.Violations) == 0 {
		return ran, ran.finish(ctx)
	}
	return ran, ""
}

// finish is the liveness check. Once a history's faults have passed, a request for each group must leave nothing
// outdated, no surplus and no suspended process. A request can still meet a random fault, or an event that was waiting
// for its step, and so is sent up to three times.
func (r *run) finish(ctx context.Context) (fault string) {
	for _, g := range r.result.Groups {
		done := func() bool {
			last := r.Rotation(g.Group)
			return len(r.Outdated(g.Group)) == 0 && (last == nil || last.Leftovers.Desired == nil && !last.Leftovers.Rebalance)
		}
		for try := 0; try < 3 && !done(); try++ {
			r.RunFor(ctx, 10*time.Minute)
			_, _ = r.Rotate(ctx, g.Group) // a failure leaves the group as it is
			r.RunToEnd(ctx)
		}
		if !done() {
			return "retries did not finish: " + strings.Join(r.story[max(0, len(r.story)-1):], "")
		}
	}
	result, err := r.Result(ctx)
	if err != nil {
		return err.Error()
	}
	if i := slices.IndexFunc(result.Violations, func(v promises.Violation) bool { return !undecidable(v) }); i >= 0 {
		return result.Violations[i].String()
	}
	return ""
}

// unexplained says what in a rotation's ending has no cause in its history.
func unexplained(r *rotation.Rotation, history string) string {
	excused := func(excuse string) bool { return strings.Contains(history, excuse) }
	problems := len(r.Problems)
	if r.Undo != nil && r.Leftovers.Rebalance {
		// An undo launches nothing, and so cannot even out the zones.
		problems--
	}
	switch {
	case r.Undo != nil && r.Undo.BadTarget && !excused(mayBlame):
		return "a good image was blamed"
	case problems > 0 && !excused(mayBlock):
		return "a problem was left for no cause"
	case r.Outcome == rotation.Aborted && !excused(mayAbort):
		return "it was aborted unasked"
	case r.Outcome != rotation.Aborted && r.Outcome != rotation.Succeeded && !excused(mayStop):
		return "it stopped for no cause"
	}
	return ""
}

var particulars = regexp.MustCompile(`\S*\d\S*`)

// kindOf is the start of a fault, without its names and numbers.
func kindOf(fault string) string {
	return fmt.Sprintf("%.70s", particulars.ReplaceAllString(fault, ""))
}

// shrink leaves out each line that the fault does not need.
func shrink(ctx context.Context, text string, seed int, kind string) string {
	lines := slices.Collect(strings.Lines(text))
	for i := len(lines) - 1; i >= 0; i-- {
		if !strings.HasPrefix(lines[i], "  ") || strings.Contains(lines[i], "# stays") {
			continue
		}
		fewer := slices.Concat(lines[:i], lines[i+1:])
		if _, fault := judge(ctx, strings.Join(fewer, ""), seed); kindOf(fault) == kind {
			lines = fewer
		}
	}
	return strings.Join(lines, "")
}
