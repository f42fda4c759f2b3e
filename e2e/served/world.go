//go:build e2e

// Package served puts a simulated world on loopback HTTP, and runs the built CLI against it. It needs Linux and the Go
// toolchain, and no control plane.
package served

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/lambda/types"

	"github.com/noderoll/noderoll/internal/api"
	"github.com/noderoll/noderoll/internal/sim"
	"github.com/noderoll/noderoll/internal/sim/account"
	"github.com/noderoll/noderoll/internal/sim/scenario"
)

const (
	// tick is the real time between two advances of a world.
	tick = 20 * time.Millisecond
	// stackSpeed lets a small rotation end within a few of the CLI's looks.
	stackSpeed = 120
	// patience is how long anything may take in real time, on a busy machine.
	patience = 4 * time.Minute
	// largestResponse is Lambda's limit for a synchronous invocation.
	largestResponse = 6 << 20
)

// World is a simulated account, cluster and stack that the CLI can reach.
type World struct {
	t testing.TB
	// home is the CLI's, and so holds the local state.
	home                   string
	accountURL, clusterURL string
	region, accountID      string
	followsRealTime        bool

	// reachable are the worlds that the CLI can reach, this one first. profiles is the CLI's AWS config file.
	reachable []*World
	profiles  string

	// lock guards the rest.
	lock  sync.Mutex
	world *sim.World
	// speed is how many virtual seconds pass in a real one while any of the commands runs.
	speed, commands int
}

// Stack serves the world of a scenario, for commands that use its stack. Virtual time passes quickly while a command
// runs, and stands still between commands. The test fails if the stack breaks a promise.
func Stack(t testing.TB, text string) *World { return StackWith(t, text, sim.Options{}) }

// StackWith is Stack with options, such as another Region. Start defaults to the present, since the CLI takes a lease
// that ended in its own past for a stopped rotation.
func StackWith(t testing.TB, text string, options sim.Options) *World {
	t.Helper()
	w := build(t, parse(t, text), options)
	w.speed = stackSpeed
	w.serve()
	return w
}

// Local serves the world of a scenario in real time, for commands with --local. A node with the default boot times is
// Ready in six seconds. The apps' own times stand, so keep them short. No promise is checked.
func Local(t testing.TB, text string) *World {
	t.Helper()
	s := parse(t, text)
	var usual scenario.Boot
	usual.SetDefaults()
	for i := range s.Groups {
		if boot := &s.Groups[i].Boot; boot.Ready == usual.Ready {
			boot.Registers.Duration, boot.Sigma = time.Second, 0
			boot.Ready.Duration = boot.EarliestReady()
		}
	}
	w := build(t, s, sim.Options{})
	timings := &w.world.Account.Timings
	timings.React, timings.Standby = time.Second/4, time.Second/4
	timings.InService, timings.Shutdown = time.Second, time.Second
	w.followsRealTime = true
	w.serve()
	return w
}

func parse(t testing.TB, text string) scenario.Scenario {
	t.Helper()
	s, err := scenario.Parse("scenario", []byte(text))
	must(t, err)
	return s
}

func build(t testing.TB, s scenario.Scenario, options sim.Options) *World {
	t.Helper()
	if options.Start.IsZero() {
		options.Start = time.Now().UTC()
	}
	world, err := sim.New(s, options)
	must(t, err)
	w := &World{t: t, home: t.TempDir(), world: world, region: world.Account.Region(), accountID: world.Account.ID()}
	world.Account.Lambda.Functions = functions{w, world.Account.Lambda.Functions}
	return w
}

func (w *World) serve() {
	listen := func(serve http.HandlerFunc) string {
		server := httptest.NewServer(serve)
		w.t.Cleanup(server.Close)
		return server.URL
	}
	w.reachable = []*World{w}
	w.accountURL, w.clusterURL = listen(w.serveAccount), listen(w.serveCluster)

	var ticking sync.WaitGroup
	ticking.Go(func() {
		for ; w.t.Context().Err() == nil; time.Sleep(tick) {
			w.With(func(world *sim.World) {
				if w.commands > 0 && !w.followsRealTime {
					world.RunFor(w.t.Context(), tick*time.Duration(w.speed))
				}
			})
		}
	})
	w.t.Cleanup(func() {
		ticking.Wait()
		if !w.followsRealTime {
			w.checkPromises()
		}
	})
}

// Reach lets this world's commands reach another, by its Region and a profile of that name. Time stands still there.
func (w *World) Reach(profile string, other *World) {
	w.reachable = append(w.reachable, other)
	const section = "[profile %s]\naws_access_key_id = %s\naws_secret_access_key = testing\naws_session_token = %s\n"
	w.profiles += fmt.Sprintf(section, profile, account.Outsider, other.accountID)
}

// serveAccount tells the account by the session token, and the Region by the signature's scope.
func (w *World) serveAccount(response http.ResponseWriter, request *http.Request) {
	id := cmp.Or(request.Header.Get("X-Amz-Security-Token"), w.accountID)
	for _, to := range w.reachable {
		if to.accountID == id && strings.Contains(request.Header.Get("Authorization"), "/"+to.region+"/") {
			to.With(func(world *sim.World) { world.Account.ServeHTTP(response, request) })
			return
		}
	}
	response.WriteHeader(http.StatusForbidden)
}

// serveCluster leaves out the simulator's hooks, which take every request for that of a running handler.
func (w *World) serveCluster(response http.ResponseWriter, request *http.Request) {
	w.With(func(world *sim.World) {
		cluster := world.Cluster
		before, after := cluster.Before, cluster.After
		defer func() { cluster.Before, cluster.After = before, after }()
		cluster.Before, cluster.After = nil, nil
		cluster.ServeHTTP(response, request)
	})
}

func (w *World) checkPromises() {
	for _, violation := range w.world.Violations() {
		w.t.Errorf("a promise was broken: %+v", violation)
	}
}

// With gives do the world to itself.
func (w *World) With(do func(*sim.World)) {
	w.lock.Lock()
	defer w.lock.Unlock()
	if w.followsRealTime {
		w.world.RunFor(w.t.Context(), time.Since(w.world.Now()))
	}
	do(w.world)
}

// SetSpeed says how many virtual seconds a stack's world lives through in each real second of a command. At 0, a
// command that waits for a rotation waits for good. A local world keeps to real time.
func (w *World) SetSpeed(speed int) { w.With(func(*sim.World) { w.speed = speed }) }

// Wait lets time pass: virtual time for a stack, and real time otherwise.
func (w *World) Wait(d time.Duration) {
	if w.followsRealTime {
		time.Sleep(d)
		return
	}
	w.With(func(world *sim.World) { world.RunFor(w.t.Context(), d) })
}

// Await lets time pass until done holds.
func (w *World) Await(what string, done func(*sim.World) bool) {
	w.t.Helper()
	step := time.Second
	if w.followsRealTime {
		step = tick
	}
	for began, reached := time.Now(), false; ; w.Wait(step) {
		if w.With(func(world *sim.World) { reached = done(world) }); reached {
			return
		}
		if time.Since(began) > patience {
			w.t.Fatalf("gave up waiting for %s", what)
		}
	}
}

// Do makes something happen, as a scenario's event would.
func (w *World) Do(action scenario.Action) {
	w.t.Helper()
	w.With(func(world *sim.World) { must(w.t, world.Do(action)) })
}

// Outdated counts the groups' instances that are not on their target, by the simulator's own knowledge.
func (w *World) Outdated(groups ...string) (count int) {
	w.With(func(world *sim.World) {
		for _, group := range groups {
			count += len(world.Outdated(group))
		}
	})
	return count
}

// functions hands the CLI's invocations to the trigger handler, and the handlers' own to their hooks.
type functions struct {
	*World
	hooks account.Functions
}

func (f functions) Invoke(arn string, payload []byte, kind types.InvocationType) ([]byte, error) {
	switch _, name, _ := strings.Cut(arn, ":function:"); {
	case name == sim.StackName+"-trigger":
	case strings.HasSuffix(name, "-trigger"):
		return nil, account.ErrNoFunction
	default:
		return f.hooks.Invoke(arn, payload, kind)
	}
	var request api.Request
	if err := json.Unmarshal(payload, &request); err != nil {
		return nil, err
	}
	// Send also tells the promises what was asked for.
	response, err := f.world.Send(f.t.Context(), request)
	if err != nil {
		return nil, err
	}
	answer, err := json.Marshal(response)
	if len(answer) > largestResponse {
		return nil, errors.New("the response is larger than Lambda allows")
	}
	return answer, err
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
