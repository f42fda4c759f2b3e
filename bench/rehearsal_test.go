package main

import (
	"encoding/json"
	"os"
	"path/filepath"
	"testing"

	"github.com/noderoll/noderoll/internal/api"
	"github.com/noderoll/noderoll/internal/saved"
	"github.com/noderoll/noderoll/internal/sim"
	"github.com/noderoll/noderoll/internal/sim/scenario"
)

// loopOnCPU reports the process's CPU time for each run, which other work on the machine changes little.
func loopOnCPU(b *testing.B, run func()) {
	before := cpuTime()
	for b.Loop() {
		run()
	}
	b.ReportMetric((cpuTime()-before).Seconds()/float64(b.N), "cpu-s")
}

// BenchmarkSnapshot reads a simulated cluster over loopback. Its CPU time includes the simulator's.
func BenchmarkSnapshot(b *testing.B) {
	atEachSize(b, func(b *testing.B, file string) {
		serveWorld(b, newWorld(b, file, sim.Options{Seed: 1}))
		var size int
		loopOnCPU(b, func() { size = len(noderollCommand(b, "snapshot", scenario.DefaultGroup)) })
		b.ReportMetric(float64(size)/1e6, "file-MB")
	})
}

// BenchmarkSnapshotThroughStack has the trigger function read the cluster, and reports the largest of its answers.
func BenchmarkSnapshotThroughStack(b *testing.B) {
	atEachSize(b, func(b *testing.B, file string) {
		w := newWorld(b, file, sim.Options{Seed: 1})
		answers, largest := 0, 0
		loopOnCPU(b, func() {
			_, err := saved.Collect(func(place string) ([]byte, string, error) {
				response, err := w.Send(b.Context(), api.Request{Action: api.Snapshot, Continue: place})
				check(b, err)
				answer, err := json.Marshal(response)
				answers, largest = answers+1, max(largest, len(answer))
				return response.Parcel, response.Continue, err
			})
			check(b, err)
		})
		b.ReportMetric(float64(answers)/float64(b.N), "answers")
		b.ReportMetric(float64(largest)/1e6, "largest-MB")
	})
}

// BenchmarkRehearsal runs simulate on a snapshot, from reading the file to the answers.
func BenchmarkRehearsal(b *testing.B) {
	atEachSize(b, func(b *testing.B, file string) {
		serveWorld(b, newWorld(b, file, sim.Options{Seed: 1}))
		snapshot := filepath.Join(b.TempDir(), "cluster.json")
		check(b, os.WriteFile(snapshot, noderollCommand(b, "snapshot", scenario.DefaultGroup), 0o600))
		var answer api.Rehearsal
		loopOnCPU(b, func() {
			check(b, json.Unmarshal(noderollCommand(b, "simulate", snapshot, "-o", "json"), &answer))
		})
		b.ReportMetric(answer.Seconds, "simulated-s")
	})
}
