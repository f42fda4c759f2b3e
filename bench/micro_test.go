package main

import (
	"bytes"
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"k8s.io/client-go/rest"

	"github.com/noderoll/noderoll/internal/api"
	"github.com/noderoll/noderoll/internal/cli"
	"github.com/noderoll/noderoll/internal/rotation"
	"github.com/noderoll/noderoll/internal/sim"
	"github.com/noderoll/noderoll/internal/sim/account"
	"github.com/noderoll/noderoll/internal/sim/scenario"
	"github.com/noderoll/noderoll/internal/wiring"
)

// atEachSize gives the benchmark a scenario file: one group with 30 pods on each node, or a cluster of several.
func atEachSize(b *testing.B, benchmark func(b *testing.B, file string)) {
	for _, size := range [][2]string{
		{"30", "dense-30"}, {"1000", "mixed-1000"}, {"5000", "mixed-5000"},
		{"2-groups", "pair-24"}, {"12-groups", "estate-60"}, {"50-groups", "teams-250"},
	} {
		b.Run(size[0], func(b *testing.B) { benchmark(b, filepath.Join("fleets", size[1]+".yaml")) })
	}
}

func newWorld(b *testing.B, file string, options sim.Options) *sim.World {
	s, err := scenario.Load(file)
	check(b, err)
	w, err := sim.New(s, options)
	check(b, err)
	return w
}

// rotateUntil starts every group's rotation, and runs until the share of nodes has been replaced.
func rotateUntil(b *testing.B, w *sim.World, share float64) (groups []string) {
	response, err := w.Send(b.Context(), api.Request{Action: api.Rotate, All: true})
	check(b, err)
	for _, answer := range response.Groups {
		groups = append(groups, answer.Group)
	}
	left := func() (nodes float64) {
		for _, group := range groups {
			nodes += float64(len(w.Outdated(group)))
		}
		return nodes
	}
	goal := left() * (1 - share)
	if !w.RunUntil(b.Context(), func() bool { return left() <= goal }) {
		b.Fatalf("the rotations stopped with %.0f nodes outdated", left())
	}
	return groups
}

// stopwatch times one function, and within that the simulator's answers to it.
type stopwatch struct {
	wiring.Function
	invocations    int
	whole, serving time.Duration
}

func (s *stopwatch) Invoke(ctx context.Context, payload []byte) ([]byte, error) {
	defer func(began time.Time) { s.whole += time.Since(began) }(time.Now())
	s.invocations++
	return s.Function.Invoke(ctx, payload)
}

type timedTransport struct {
	do    func(*http.Request) (*http.Response, error)
	spent *time.Duration
}

func (t timedTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	defer func(began time.Time) { *t.spent += time.Since(began) }(time.Now())
	return t.do(request)
}

func (s *stopwatch) start(name string, host wiring.Host) (_ wiring.Function, err error) {
	tune := host.TuneCluster
	host.AWS.HTTPClient = &http.Client{Transport: timedTransport{host.AWS.HTTPClient.Do, &s.serving}}
	host.TuneCluster = func(config *rest.Config) {
		tune(config)
		config.Transport = timedTransport{config.Transport.RoundTrip, &s.serving}
	}
	s.Function, err = wiring.Handler(name, host)
	return s, err
}

func milliseconds(total time.Duration, times int) float64 {
	return total.Seconds() * 1000 / float64(times)
}

// BenchmarkHandlers rotates a tenth of a fleet and then rejects the image, since a handler has work only in the state that the
// others leave. It reports each handler's own time for an invocation, and the simulator's time to serve it.
func BenchmarkHandlers(b *testing.B) {
	atEachSize(b, func(b *testing.B, file string) {
		watches := map[string]*stopwatch{}
		options := sim.Options{Seed: 1, Handler: func(name string, host wiring.Host) (wiring.Function, error) {
			if watches[name] == nil {
				watches[name] = &stopwatch{}
			}
			return watches[name].start(name, host)
		}}
		for b.Loop() {
			w := newWorld(b, file, options)
			groups := rotateUntil(b, w, 0.1)
			check(b, w.Do(scenario.Action{Reject: true}))
			w.RunToEnd(b.Context())
			if r := w.Rotation(groups[0]); r.Outcome != rotation.Aborted {
				b.Fatalf("the rotation ended %q: %s", r.Outcome, r.Summary)
			}
		}
		for name, s := range watches {
			b.ReportMetric(milliseconds(s.whole-s.serving, s.invocations), name+"-own-ms")
			b.ReportMetric(milliseconds(s.serving, s.invocations), name+"-serving-ms")
		}
	})
}

// BenchmarkPlan leaves out the estimate, which is a snapshot and a rehearsal.
func BenchmarkPlan(b *testing.B) {
	atEachSize(b, func(b *testing.B, file string) {
		overLoopback(b, newWorld(b, file, sim.Options{Seed: 1}), "plan", "--rehearse-for=0")
	})
}

// BenchmarkStatus shows a rotation with its whole surge in flight.
func BenchmarkStatus(b *testing.B) {
	atEachSize(b, func(b *testing.B, file string) {
		w := newWorld(b, file, sim.Options{Seed: 1})
		rotateUntil(b, w, 0)
		w.RunFor(b.Context(), time.Minute)
		overLoopback(b, w, "status")
	})
}

func BenchmarkSimulate(b *testing.B) {
	atEachSize(b, func(b *testing.B, file string) {
		for b.Loop() {
			noderollCommand(b, "simulate", file)
		}
	})
}

// overLoopback times a command against a world that stands still. Its ns/op includes the serving time.
func overLoopback(b *testing.B, w *sim.World, args ...string) {
	served := serveWorld(b, w)
	for b.Loop() {
		noderollCommand(b, args...)
	}
	b.ReportMetric(milliseconds(b.Elapsed()-served(), b.N), "own-ms")
	b.ReportMetric(milliseconds(served(), b.N), "serving-ms")
}

// serveWorld points the CLI at the world. The result is the time that answering has taken so far.
func serveWorld(b *testing.B, w *sim.World) (served func() time.Duration) {
	var lock sync.Mutex
	var serving time.Duration
	serve := func(handler http.Handler) string {
		server := httptest.NewServer(http.HandlerFunc(func(response http.ResponseWriter, request *http.Request) {
			lock.Lock()
			defer lock.Unlock()
			defer func(began time.Time) { serving += time.Since(began) }(time.Now())
			handler.ServeHTTP(response, request)
		}))
		b.Cleanup(server.Close)
		return server.URL
	}
	w.Cluster.Before, w.Cluster.After = nil, nil
	kubeconfig := filepath.Join(b.TempDir(), "kubeconfig")
	check(b, os.WriteFile(kubeconfig, fmt.Appendf(nil,
		"{current-context: it, contexts: [{name: it, context: {cluster: it}}], clusters: [{name: it, cluster: {server: %q}}]}",
		serve(w.Cluster)), 0o600))
	for name, value := range map[string]string{
		"AWS_ENDPOINT_URL": serve(w.Account), "AWS_REGION": w.Account.Region(), "AWS_EC2_METADATA_DISABLED": "true",
		"AWS_ACCESS_KEY_ID": account.Outsider, "AWS_SECRET_ACCESS_KEY": "testing", "AWS_PROFILE": "",
		"AWS_CONFIG_FILE": os.DevNull, "AWS_SHARED_CREDENTIALS_FILE": os.DevNull, "XDG_STATE_HOME": b.TempDir(), "KUBECONFIG": kubeconfig,
	} {
		b.Setenv(name, value)
	}
	return func() time.Duration {
		lock.Lock()
		defer lock.Unlock()
		return serving
	}
}

func noderollCommand(b *testing.B, args ...string) (output []byte) {
	var stdout, stderr bytes.Buffer
	if status := cli.Main(b.Context(), args, &bytes.Buffer{}, &stdout, &stderr); status != 0 {
		b.Fatalf("%v: exit status %d: %s", args, status, &stderr)
	}
	return stdout.Bytes()
}
