//go:build e2e

package e2e

import (
	"errors"
	"os"
	"strings"
	"testing"

	"github.com/noderoll/noderoll/e2e/harness"
	"github.com/noderoll/noderoll/internal/sim/scenario"
)

// BenchmarkRealTime rotates two of the bench's fleets in real time, to hold the simulator's figures against.
func BenchmarkRealTime(b *testing.B) {
	b.Run("mixed-30", func(b *testing.B) { inRealTime(b, "mixed-30", 5, harness.Group, "--max-surge", "5") })
	b.Run("estate-60", func(b *testing.B) { inRealTime(b, "estate-60", 13, "--all") })
}

func inRealTime(b *testing.B, fleet string, mostExtra int, args ...string) {
	file := "../bench/fleets/" + fleet + ".yaml"
	s, err := scenario.Load(file)
	text, readErr := os.ReadFile(file)
	if err := errors.Join(err, readErr); err != nil {
		b.Fatal(err)
	}
	_, apps, _ := strings.Cut(string(text), "\napps:")
	options := harness.Options{Boot: harness.Typical, Apps: "apps:" + apps}
	for _, g := range s.Groups {
		options.Groups = append(options.Groups, harness.GroupOptions{Name: g.Name, Nodes: g.Nodes, Labels: g.Labels})
	}
	for b.Loop() {
		w := harness.Start(b, options)
		w.Noderoll(nil, append([]string{"rotate", "--local", "--yes"}, args...)...).Expect(0)
		w.CheckRotated(mostExtra)
		evictions := w.Requests(func(r harness.Request) bool { return isEviction(r) && r.ResponseStatus.Code < 300 })
		b.ReportMetric(w.History().Took.Seconds(), "s/rotation")
		b.ReportMetric(float64(w.History().PeakExtra), "extra-instances")
		b.ReportMetric(float64(len(evictions)), "evictions")
	}
}
