package automation

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/noderoll/noderoll/internal/api"
	"github.com/noderoll/noderoll/internal/rotation"
)

func TestEveryExamplePolicyRunsOnADefaultStack(t *testing.T) {
	files, err := filepath.Glob("../../../examples/policies/*.yaml")
	if err != nil || len(files) == 0 {
		t.Fatalf("found %v: %v", files, err)
	}
	for _, file := range append(files, "../../../examples/upgrade-manager/workers-policy.yaml") {
		t.Run(filepath.Base(file), func(t *testing.T) {
			text, err := os.ReadFile(file)
			if err != nil {
				t.Fatal(err)
			}
			// The nodes have what the examples' readiness gates ask of them.
			r := build(t, `
automation: {monitoring: true}
groups: [{nodes: 3, lifecycleHook: {}, labels: {example.com/cache-warm: "true"}}]`+web+
				"policy:\n  "+strings.ReplaceAll(string(text), "\n", "\n  "))
			response, err := r.Send(t.Context(), api.Request{Action: api.Doctor})
			r.must(err)
			for _, check := range response.Checks {
				if check.Verdict != api.CheckPassed {
					t.Errorf("doctor: %+v", check)
				}
			}
			equal(t, "outdated instances", r.settle().OldLeft, 0)
			equal(t, "the outcome", r.Rotation(workers).Outcome, rotation.Succeeded)
		})
	}
}
