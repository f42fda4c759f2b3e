//go:build e2e

// Package commands tests the built CLI against simulated worlds. It needs no control plane.
package commands

import (
	"testing"

	"github.com/noderoll/noderoll/e2e/served"
)

func TestMain(m *testing.M) { served.Main(m) }

// quickApp keeps a local run, which is in real time, short.
const quickApp = "\napps: [{name: web, kind: Deployment, replicas: 3, startSeconds: 1, stopSeconds: 1}]\n"

// bothWays runs a test against a stack and against a local run. Its commands must end in where.
func bothWays(t *testing.T, scenario string, test func(t *testing.T, w *served.World, where string)) {
	t.Parallel()
	t.Run("stack", func(t *testing.T) {
		t.Parallel()
		test(t, served.Stack(t, scenario), "")
	})
	t.Run("local", func(t *testing.T) {
		t.Parallel()
		test(t, served.Local(t, scenario), " --local")
	})
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}
