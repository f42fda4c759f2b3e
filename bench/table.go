package main

import (
	"fmt"
	"math"
	"slices"
	"strings"
)

// series is the runs of one fleet by one tool, one for each seed.
type series []run

// summarize groups runs, which come ordered by fleet and then by tool.
func summarize(runs []run) (fleets [][]series) {
	for i, r := range runs {
		if i == 0 || r.Fleet != runs[i-1].Fleet {
			fleets = append(fleets, nil)
		}
		f := &fleets[len(fleets)-1]
		if len(*f) == 0 || r.Tool != runs[i-1].Tool {
			*f = append(*f, nil)
		}
		(*f)[len(*f)-1] = append((*f)[len(*f)-1], r)
	}
	return fleets
}

type figure func(run) float64

func seconds(r run) float64 { return r.Seconds }

func (s series) mean(of figure) (sum float64) {
	for _, r := range s {
		sum += of(r)
	}
	return sum / float64(len(s))
}

func (s series) most(of figure) float64 {
	most := math.Inf(-1)
	for _, r := range s {
		most = max(most, of(r))
	}
	return most
}

func (s series) least(of figure) float64 { return -s.most(func(r run) float64 { return -of(r) }) }

// unfinished counts the runs that left an outdated node. Their times say nothing.
func (s series) unfinished() int {
	return len(slices.DeleteFunc(slices.Clone(s), func(r run) bool { return r.OldLeft == 0 }))
}

func (s series) overBound() float64 { return s.mean(seconds) / max(s[0].BoundSeconds, 1) }

func markdown(all results) string {
	var times, loads, losses strings.Builder
	for _, fleet := range summarize(all.Runs) {
		for _, s := range fleet {
			times.WriteString(timeRow(s))
		}
		noderoll := fleet[0]
		if noderoll[0].Model {
			continue
		}
		loads.WriteString(loadRow(noderoll))
		for _, model := range fleet[1:] {
			if model.unfinished() == 0 && model.mean(seconds) < noderoll.mean(seconds) {
				fmt.Fprintf(&losses, "- On %s, noderoll is slower than %s: %.0f s against %.0f s.\n",
					plain(noderoll[0].Fleet), label(model[0].Tool), noderoll.mean(seconds), model.mean(seconds))
			}
		}
	}
	var parts []string
	if times.Len() > 0 {
		parts = append(parts,
			"Simulated, at equal surge. Seconds and moves are means over the seeds; the last three columns are the worst.\n",
			heading("Fleet", "Tool", "Nodes", "Surge", "Seconds", "Range", "Bound", "× bound", "Moves per pod",
				"Lowest Ready", "Extra instances", "Pods killed")+times.String())
	}
	if losses.Len() > 0 {
		parts = append(parts, losses.String())
	}
	if loads.Len() > 0 {
		parts = append(parts, "What one rotation by noderoll uses: means over the seeds, and the worst for every peak. "+
			"Memory and CPU time are\n"+
			"measured, with each function in a process of its own; memory is what its Go runtime took, code aside. "+
			"The rest is simulated.\n",
			heading("Fleet", "Dollars", "Transitions", "AWS calls", "AWS MB", "Kubernetes calls", "Kubernetes MB",
				"Lists of all pods (peak in a minute)", "Auto Scaling reads per pass (peak)", "Largest item, KiB",
				"Peak memory, MiB", "CPU seconds")+loads.String())
	}
	if b := all.Blocked; b != nil {
		parts = append(parts, fmt.Sprintf(
			"A simulated hour of a blocked rotation of %d nodes costs $%.4f: %d transitions, "+
				"%d AWS calls and %d Kubernetes calls.\n",
			b.Nodes, b.CostUSD, b.Transitions, b.AWSCalls, b.KubernetesCalls))
	}
	return strings.Join(parts, "\n")
}

func heading(columns ...string) string {
	return "| " + strings.Join(columns, " | ") + " |\n" + strings.Repeat("|---", len(columns)) + "|\n"
}

// plain keeps a file's name from being read as Markdown.
var plain = strings.NewReplacer("|", `\|`, "<", `\<`, "[", `\[`, "*", `\*`, "`", "\\`", `\`, `\\`, "\n", " ").Replace

func timeRow(s series) string {
	times := fmt.Sprintf("%.0f | %.0f–%.0f | %.0f | %.2f",
		s.mean(seconds), s.least(seconds), s.most(seconds), s[0].BoundSeconds, s.overBound())
	if n := s.unfinished(); n > 0 {
		times = fmt.Sprintf("%d of %d unfinished | | %.0f |", n, len(s), s[0].BoundSeconds)
	}
	return fmt.Sprintf("| %s | %s | %d | %d | %s | %.2f | %.2f | %.0f | %.0f |\n",
		plain(s[0].Fleet), label(s[0].Tool), s[0].Nodes, s[0].Surge, times,
		s.mean(func(r run) float64 { return r.MovesPerPod }),
		s.least(func(r run) float64 { return r.LowestReadyShare }),
		s.most(func(r run) float64 { return float64(r.PeakExtraInCluster) }),
		s.most(func(r run) float64 { return float64(r.PodsKilled) }))
}

func loadRow(s series) string {
	var peak uint64
	var largest string
	var cpu float64
	for _, r := range s {
		for name, used := range r.Load.Functions {
			cpu += used.CPUSeconds
			if used.PeakBytes > peak {
				peak, largest = used.PeakBytes, name
			}
		}
	}
	return fmt.Sprintf(
		"| %s | %.3f | %.0f | %.0f | %.1f | %.0f | %.1f | %.0f (%.0f) | %.1f (%.0f) | %.1f | %d (%s) | %.1f |\n",
		plain(s[0].Fleet),
		s.mean(func(r run) float64 { return r.CostUSD }),
		s.mean(func(r run) float64 { return float64(r.Transitions) }),
		s.mean(func(r run) float64 { return float64(r.AWS.Calls) }),
		s.mean(func(r run) float64 { return float64(r.AWS.Bytes) / 1e6 }),
		s.mean(func(r run) float64 { return float64(r.Kubernetes.Calls) }),
		s.mean(func(r run) float64 { return float64(r.Kubernetes.Bytes) / 1e6 }),
		s.mean(func(r run) float64 { return float64(r.Load.AllPodLists) }),
		s.most(func(r run) float64 { return float64(r.Load.AllPodListsInMinute) }),
		s.mean(func(r run) float64 { return float64(r.Load.ScalingReads) / float64(max(r.Load.Passes, 1)) }),
		s.most(func(r run) float64 { return float64(r.Load.ScalingReadsInPass) }),
		s.most(func(r run) float64 { return float64(r.Load.LargestItemBytes) / 1024 }),
		peak>>20, largest, cpu/float64(len(s)))
}
