package local

import (
	"errors"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/client-go/rest"

	"github.com/noderoll/noderoll/internal/api"
	"github.com/noderoll/noderoll/internal/parallel"
	"github.com/noderoll/noderoll/internal/replacement"
	"github.com/noderoll/noderoll/internal/rotation"
	"github.com/noderoll/noderoll/internal/sim/account"
	"github.com/noderoll/noderoll/internal/sim/apps"
	"github.com/noderoll/noderoll/internal/sim/clock"
	"github.com/noderoll/noderoll/internal/sim/kubernetes"
	"github.com/noderoll/noderoll/internal/wiring"
)

const (
	group = "workers"
	other = "system"
	size  = 3
)

// world is two groups of outdated nodes. Its clock follows synctest's, and it is called without a socket.
type world struct {
	t       *testing.T
	path    string
	mu      sync.Mutex
	clock   *clock.Clock
	account *account.Account
	cluster *kubernetes.Cluster
}

func inWorld(t *testing.T, test func(*testing.T, *world)) {
	synctest.Test(t, func(t *testing.T) {
		w := &world{t: t, path: filepath.Join(t.TempDir(), "state.json"), clock: clock.New(time.Now())}
		a := account.New(account.Options{Clock: w.clock})
		_, templateErr := a.LaunchTemplates.Create(group, account.TemplateData{ImageID: a.Images.Put(account.Image{}), InstanceType: "m6i.large"})
		create := func(name string, size int) error {
			return a.AutoScaling.CreateGroup(account.GroupSpec{
				Name: name, Min: size, Max: size, Desired: size, Template: group, Version: "$Latest",
				Running: []account.Running{{Count: size, Age: time.Hour}},
			})
		}
		groupErr := errors.Join(create(group, size), create(other, 1))
		_, versionErr := a.LaunchTemplates.AddVersion(group, account.TemplateData{ImageID: a.Images.Put(account.Image{})})

		machine := func(i account.Instance) kubernetes.Machine {
			return kubernetes.Machine{Node: apps.Node{InstanceID: i.ID, Name: i.PrivateDNSName, Zone: i.Zone}}
		}
		config := kubernetes.Config{Clock: w.clock, Apps: []apps.App{{Name: "web", Kind: "Deployment", Replicas: new(6), Behaviour: apps.Behaviour{StopSeconds: 10}}}}
		for _, name := range []string{group, other} {
			for i := range a.AutoScaling.Instances(name) {
				config.Nodes = append(config.Nodes, machine(i))
			}
		}
		cluster, clusterErr := kubernetes.New(config)
		if err := errors.Join(templateErr, groupErr, versionErr, clusterErr); err != nil {
			t.Fatal(err)
		}
		a.On.Launched = func(i account.Instance) {
			w.clock.After(30*time.Second, func() {
				if now, _ := a.EC2.Instance(i.ID); now.Alive() {
					cluster.Register(machine(i))
					cluster.SetReady(i.ID, true)
				}
			})
		}
		a.On.Gone = func(i account.Instance) { cluster.Remove(i.ID) }
		w.account, w.cluster = a, cluster
		test(t, w)
	})
}

type transport struct {
	*world
	to http.RoundTripper
}

func (t transport) RoundTrip(r *http.Request) (*http.Response, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.clock.AdvanceTo(time.Now())
	return t.to.RoundTrip(r)
}

// process is a noderoll process. Without a kubeconfig it cannot reach the cluster.
func (w *world) process(kubeconfig bool) *Runner {
	settings := w.account.Config("operator")
	settings.HTTPClient = &http.Client{Transport: transport{w, w.account}}
	host := wiring.Host{Getenv: os.Getenv, AWS: settings, Now: time.Now, Each: parallel.Goroutines, Log: slog.New(slog.DiscardHandler)}
	r := NewRunner(open(w.t, w.path, "1", "us-east-1"), host, func() (*rest.Config, error) {
		if !kubeconfig {
			return nil, errors.New("no kubeconfig")
		}
		return &rest.Config{Host: "http://127.0.0.1", Transport: transport{w, w.cluster}}, nil
	})
	w.t.Cleanup(func() { w.stop(r) })
	return r
}

func (w *world) stop(r *Runner) {
	if err := r.Close(); err != nil {
		w.t.Error(err)
	}
}

func (w *world) ask(r *Runner, action api.Action, want api.Status) api.Response {
	w.t.Helper()
	return w.askOf(group, r, action, want)
}

func (w *world) askOf(group string, r *Runner, action api.Action, want api.Status) api.Response {
	w.t.Helper()
	response, err := r.Trigger(w.t.Context(), api.Request{Action: action, Group: group})
	if err != nil || response.Status != want {
		w.t.Fatalf("%s got %+v, %v; want %s", action, response, err, want)
	}
	return response
}

func (w *world) await(r *Runner, limit time.Duration, wanted func(*rotation.Rotation) bool) *rotation.Rotation {
	w.t.Helper()
	return w.awaitOf(group, r, limit, wanted)
}

func (w *world) awaitOf(group string, r *Runner, limit time.Duration, wanted func(*rotation.Rotation) bool) *rotation.Rotation {
	w.t.Helper()
	for deadline := time.Now().Add(limit); ; time.Sleep(time.Second) {
		latest, err := r.Latest(w.t.Context(), []string{group})
		if err != nil || len(latest) == 0 || time.Now().After(deadline) {
			w.t.Fatalf("after %s the rotation is %+v, %v", limit, latest, err)
		}
		if wanted(latest[0]) {
			return latest[0]
		}
	}
}

func (w *world) versions() []int {
	w.mu.Lock()
	defer w.mu.Unlock()
	var versions []int
	for i := range w.account.AutoScaling.Instances(group) {
		if i.Alive() {
			versions = append(versions, i.TemplateVersion)
		}
	}
	return versions
}

func halfway(r *rotation.Rotation) bool { return r.Totals.Replaced == 1 }

func TestStoppedRunResumesAtOnceAndFinishes(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		first, second := w.process(true), w.process(true)
		w.ask(first, api.Rotate, api.Started)
		if r := w.await(second, 5*time.Minute, halfway); r.Lease.Expires.Before(time.Now()) {
			t.Error("a live run seems to have stopped")
		}
		w.stop(first)
		time.Sleep(time.Second)
		if r := w.await(second, time.Second, halfway); !r.Lease.Expires.Before(time.Now()) {
			t.Error("a stopped run seems to be alive")
		}

		w.ask(second, api.Rotate, api.Resumed)
		// The first run's lease would have held for longer than this.
		ended := w.await(second, 4*time.Minute, (*rotation.Rotation).Ended)
		if got := w.versions(); ended.Outcome != rotation.Succeeded || !slices.Equal(got, []int{2, 2, 2}) {
			t.Errorf("ended %s (%s) with versions %v", ended.Outcome, ended.Summary, got)
		}
	})
}

func TestSecondRunIsRefusedButMayPauseTheFirstWithNoKubeconfig(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		first, second := w.process(true), w.process(false)
		w.ask(first, api.Rotate, api.Started)
		if refusal := w.ask(second, api.Rotate, api.Refused); !strings.Contains(refusal.Message, "another noderoll process") {
			t.Errorf("the refusal says %q", refusal.Message)
		}
		w.ask(second, api.Pause, api.Accepted)
		paused := w.await(second, time.Minute, func(r *rotation.Rotation) bool { return r.Paused })
		if second.Holds(group) || paused.Lease.Count != 1 {
			t.Errorf("the second process took over: %+v", paused.Lease)
		}
	})
}

func TestAbortWithNoLiveRunCarriesOutTheUndo(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		first, second := w.process(true), w.process(true)
		w.ask(first, api.Rotate, api.Started)
		w.await(first, time.Minute, func(r *rotation.Rotation) bool { return len(r.InFlight) > 0 && r.InFlight[0].At(replacement.Waiting) })
		w.stop(first)

		w.ask(second, api.Abort, api.Accepted)
		ended := w.await(second, 30*time.Minute, (*rotation.Rotation).Ended)
		if ended.Outcome != rotation.Aborted || len(ended.Problems) > 0 {
			t.Errorf("ended %s with problems %q", ended.Outcome, ended.Problems)
		}
		if got, _ := w.account.AutoScaling.Group(group); got.Desired != size || got.Max != size || got.Standby != 0 || got.Alive != size {
			t.Errorf("the group was left as %+v", got)
		}
	})
}

func TestDryRunLeavesNoFileAndNoLock(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		response, err := w.process(true).Trigger(t.Context(), api.Request{Action: api.Rotate, Group: group, DryRun: true})
		files, _ := os.ReadDir(filepath.Dir(w.path))
		if err != nil || response.Status != api.Started || len(files) > 0 {
			t.Errorf("got %+v, %v, and the files %v", response, err, files)
		}
	})
}

func (w *world) bothSucceed(r *Runner) {
	w.t.Helper()
	for _, name := range []string{other, group} {
		if ended := w.awaitOf(name, r, 15*time.Minute, (*rotation.Rotation).Ended); ended.Outcome != rotation.Succeeded {
			w.t.Errorf("%s ended %s: %s", name, ended.Outcome, ended.Summary)
		}
	}
}

func (w *world) execution(r *Runner, group string) string {
	w.t.Helper()
	return w.awaitOf(group, r, time.Second, (*rotation.Rotation).IsOpen).Lease.Execution
}

func TestTwoProcessesShareAStateFileAndTheBudgetOfAWorkload(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		lowest := 6
		w.cluster.OnReady = func(web kubernetes.Workload) { lowest = min(lowest, web.Ready) }
		first, second := w.process(true), w.process(true)
		w.askOf(group, first, api.Rotate, api.Started)
		w.askOf(other, second, api.Rotate, api.Started)
		if shared := w.execution(first, group); shared == w.execution(first, other) {
			t.Errorf("both processes lease to %s", shared)
		}
		w.bothSucceed(first)
		if lowest != 4 && lowest != 5 {
			t.Errorf("web fell to %d of 6 Ready pods, and its implied budget is 2", lowest)
		}
	})
}

func TestOneProcessDrivesTwoGroupsInOneExecution(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		only := w.process(true)
		w.askOf(other, only, api.Rotate, api.Started)
		w.askOf(group, only, api.Rotate, api.Started)
		if a, b := w.execution(only, group), w.execution(only, other); a != b {
			t.Errorf("the executions are %s and %s", a, b)
		}
		w.bothSucceed(only)
	})
}

func TestStoppedProcessLeavesTheOtherRunningAndIsResumedByIt(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		first, second := w.process(true), w.process(true)
		w.askOf(group, first, api.Rotate, api.Started)
		w.askOf(other, second, api.Rotate, api.Started)
		time.Sleep(10 * time.Second)
		w.stop(first)
		w.askOf(group, second, api.Rotate, api.Resumed)
		if a, b := w.execution(second, group), w.execution(second, other); a != b {
			t.Errorf("the executions are %s and %s", a, b)
		}
		w.bothSucceed(second)
	})
}

// The other process may be connected to another cluster, so its execution must never be given this group.
func TestGroupOfAHungProcessIsNotLeasedToAnotherProcess(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		hung, busy, third := w.process(true), w.process(true), w.process(false)
		w.askOf(group, hung, api.Rotate, api.Started)
		time.Sleep(10 * time.Second)
		hung.cancel()
		time.Sleep(10 * time.Minute)
		w.askOf(other, busy, api.Rotate, api.Started)

		_, err := third.Trigger(t.Context(), api.Request{Action: api.Abort, Group: group})
		if err == nil || !strings.Contains(err.Error(), "is not driving it") {
			t.Errorf("the abort got %v", err)
		}
		if shared := w.execution(third, group); shared == w.execution(third, other) {
			t.Errorf("both groups are leased to %s", shared)
		}
	})
}
