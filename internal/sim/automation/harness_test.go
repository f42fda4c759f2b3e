package automation

import (
	"encoding/json"
	"fmt"
	"runtime/debug"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/noderoll/noderoll/internal/api"
	"github.com/noderoll/noderoll/internal/interruption"
	"github.com/noderoll/noderoll/internal/replacement"
	"github.com/noderoll/noderoll/internal/rollout"
	"github.com/noderoll/noderoll/internal/rotation"
	"github.com/noderoll/noderoll/internal/sim"
	"github.com/noderoll/noderoll/internal/sim/kubernetes"
	"github.com/noderoll/noderoll/internal/sim/scenario"
)

const (
	workers = scenario.DefaultGroup
	// web is a scenario's apps, with one ordinary workload.
	web = "\napps:\n- {name: web, kind: Deployment, replicas: 4, cpu: 500m, startSeconds: 5, stopSeconds: 5}\n"
	// stuck adds a pod on node 0 that its budget never lets go.
	stuck = "- {name: db, kind: StatefulSet, node: 0, stopSeconds: 110, pdbMaxUnavailable: 0}\n"

	evict     = "create pods/eviction"
	remove    = "delete pods"
	heartbeat = "RecordLifecycleActionHeartbeat"
	complete  = "CompleteLifecycleAction"
)

func TestMain(m *testing.M) {
	// The heap is tiny and short-lived, so by default a third of the time would go on collecting it.
	debug.SetGCPercent(800)
	m.Run()
}

// run is a simulation under test.
type run struct {
	*sim.World
	t *testing.T
	// started lists the groups in the order that their rotations began, and mostOpen is how many were open at once.
	started  []string
	mostOpen int
}

func build(t *testing.T, text string) *run {
	t.Helper()
	return buildWith(t, text, sim.Options{})
}

func buildWith(t *testing.T, text string, options sim.Options) *run {
	t.Helper()
	r := &run{t: t}
	s, err := scenario.Parse(t.Name(), []byte(text))
	r.must(err)
	open := map[string]bool{}
	options.Seed, options.Observe = 1, func(_ time.Time, stored rotation.Rotation) {
		if stored.Ended() {
			delete(open, stored.ID)
		} else if !open[stored.ID] {
			open[stored.ID], r.started = true, append(r.started, stored.Group)
		}
		r.mostOpen = max(r.mostOpen, len(open))
	}
	r.World, err = sim.New(s, options)
	r.must(err)
	return r
}

func (r *run) must(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

func (r *run) wait(d time.Duration) *run {
	r.RunFor(r.t.Context(), d)
	return r
}

func (r *run) until(what string, done func() bool) {
	r.t.Helper()
	if !r.RunUntil(r.t.Context(), done) {
		r.t.Fatalf("the run ended before %s", what)
	}
}

// settle runs until the stack is at rest, and checks that it kept its promises and stayed within its roles.
func (r *run) settle() sim.Result {
	r.t.Helper()
	r.RunToEnd(r.t.Context())
	result, err := r.Result(r.t.Context())
	r.must(err)
	for _, violation := range result.Violations {
		r.t.Errorf("broken promise: %s", violation)
	}
	for _, missed := range result.MissedEvents {
		r.t.Errorf("missed event: %s", missed)
	}
	for _, permission := range r.Permissions {
		if !permission.Allowed {
			r.t.Errorf("denied: %+v", permission)
		}
	}
	open, err := r.Store().Interruptions(r.t.Context())
	r.must(err)
	equal(r.t, "evacuations left open", len(open), 0)
	return result
}

func (r *run) stands(group string, want rollout.State, reason string) rollout.GroupStatus {
	r.t.Helper()
	standing := r.GroupStatus(group)
	if standing.State != want || !strings.Contains(standing.Reason, reason) {
		r.t.Fatalf("%s is %s (%s), want %s (%s)", group, standing.State, standing.Reason, want, reason)
	}
	return standing
}

// calls lists the handlers' calls of an action that went through.
func (r *run) calls(action string) []sim.Call {
	return slices.DeleteFunc(slices.Clone(r.Calls), func(c sim.Call) bool { return c.Action != action || c.Status >= 300 })
}

func (r *run) writes() int {
	return len(slices.DeleteFunc(slices.Clone(r.Calls), func(c sim.Call) bool { return !c.Writes }))
}

// alerts checks that the topic has had exactly one alert for each of the texts, in order.
func (r *run) alerts(texts ...string) {
	r.t.Helper()
	var bodies []string
	for _, message := range r.Account.SNS.Messages() {
		if !strings.HasPrefix(message.Body, "Resolved: ") {
			bodies = append(bodies, message.Body)
		}
	}
	if !slices.EqualFunc(bodies, texts, strings.Contains) {
		r.t.Errorf("alerts: got %q, want %q", bodies, texts)
	}
}

// evacuated is the one record of the group's hook drains.
func (r *run) evacuated(want replacement.Result) interruption.Drain {
	r.t.Helper()
	records, err := r.Store().EndedInterruptions(r.t.Context(), workers)
	r.must(err)
	if len(records) != 1 || records[0].Result != want {
		r.t.Fatalf("got the records %+v, want one that is %s", records, want)
	}
	return records[0]
}

// lowestReady follows a workload, and returns the fewest Ready pods that it has had since.
func (r *run) lowestReady(name string) *int {
	lowest, observe := new(1<<30), r.Cluster.OnReady
	r.Cluster.OnReady = func(w kubernetes.Workload) {
		if observe(w); w.Name == name {
			*lowest = min(*lowest, w.Ready)
		}
	}
	return lowest
}

// event is an EventBridge event of this moment.
func (r *run) event(source, detailType, detail string) []byte {
	payload, err := json.Marshal(r.Account.EventBridge.NewEvent(source, detailType, json.RawMessage(detail)))
	r.must(err)
	return payload
}

func (r *run) request(group string) []byte {
	return r.event("noderoll.request", "Rotation Request", fmt.Sprintf(`{"cluster": %q, "group": %q, "requestedBy": "pipeline"}`, sim.ClusterName, group))
}

func (r *run) invoke(payload []byte) api.Response {
	r.t.Helper()
	answer, err := r.Invoke(r.t.Context(), "trigger", payload)
	r.must(err)
	var response api.Response
	r.must(json.Unmarshal(answer, &response))
	return response
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func between(t *testing.T, what string, at time.Time, earliest, latest time.Duration) {
	t.Helper()
	if got := at.Sub(sim.Epoch); got < earliest || got > latest {
		t.Errorf("%s: after %s, want %s to %s", what, got, earliest, latest)
	}
}
