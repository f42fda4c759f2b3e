//go:build e2e

package served

import (
	"bytes"
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/noderoll/noderoll/internal/sim"
	"github.com/noderoll/noderoll/internal/sim/account"
)

// Context is the one context of the kubeconfig that the CLI is given.
const Context = "served"

// sideBySide replaces the default of one test for each core, since these tests mostly wait.
const sideBySide = "16"

// binary is the CLI that Main has built.
var binary string

// Main is a package's TestMain. It builds the CLI once for all the tests.
func Main(m *testing.M) {
	if err := flag.Set("test.parallel", sideBySide); err != nil {
		log.Fatal(err)
	}
	directory, err := os.MkdirTemp("", "noderoll")
	if err != nil {
		log.Fatal(err)
	}
	binary = filepath.Join(directory, "noderoll")
	build := exec.Command("go", "build", "-ldflags=-s -w", "-o", binary, "github.com/noderoll/noderoll/cmd/noderoll")
	output, buildErr := build.CombinedOutput()
	if buildErr == nil {
		m.Run()
	}
	if err := os.RemoveAll(directory); err != nil {
		log.Print(err)
	}
	if buildErr != nil {
		log.Fatalf("build the CLI: %v\n%s", buildErr, output)
	}
}

// Command is one run of the CLI.
type Command struct {
	t              testing.TB
	cmd            *exec.Cmd
	stdout, stderr output
	ended          chan struct{}
}

// output can be read while the CLI writes it.
type output struct {
	lock sync.Mutex
	text bytes.Buffer
}

func (o *output) Write(p []byte) (int, error) {
	o.lock.Lock()
	defer o.lock.Unlock()
	return o.text.Write(p)
}

func (o *output) String() string {
	o.lock.Lock()
	defer o.lock.Unlock()
	return o.text.String()
}

// Run runs a command line to its end, and checks its exit status.
func (w *World) Run(status int, line string) *Command {
	w.t.Helper()
	return w.Start(line).Expect(status)
}

// Start starts a command line with no terminal. Spaces split it, and words such as NAME=value may lead it.
func (w *World) Start(line string) *Command {
	w.t.Helper()
	return w.start(line, nil)
}

// Answering starts a command line whose standard input is a terminal, on which the answer has been typed.
func (w *World) Answering(answer, line string) *Command {
	w.t.Helper()
	return w.start(line, terminalWith(w.t, answer+"\n"))
}

func (w *World) start(line string, terminal *os.File) *Command {
	w.t.Helper()
	env, args := w.environment(), strings.Fields(line)
	for strings.Contains(args[0], "=") {
		env, args = append(env, args[0]), args[1:]
	}
	ctx, cancel := context.WithTimeout(w.t.Context(), patience)
	c := &Command{t: w.t, cmd: exec.CommandContext(ctx, binary, args...), ended: make(chan struct{})}
	c.cmd.Env, c.cmd.Stdout, c.cmd.Stderr = env, &c.stdout, &c.stderr
	c.cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	if terminal != nil {
		c.cmd.Stdin = terminal
	}
	w.t.Cleanup(cancel)
	must(w.t, c.cmd.Start())
	w.With(func(*sim.World) { w.commands++ })
	go func() {
		_ = c.cmd.Wait() // Expect reads the exit status
		w.With(func(*sim.World) { w.commands-- })
		close(c.ended)
	}()
	w.t.Cleanup(func() {
		<-c.ended
		w.t.Logf("$ %s\n%s%s", line, &c.stdout, &c.stderr)
	})
	return c
}

// environment is all that the CLI is told, so it can reach nothing but this world.
func (w *World) environment() []string {
	kubeconfig := w.File("kubeconfig", fmt.Sprintf("{current-context: %s,"+
		" contexts: [{name: %[1]s, context: {cluster: it}}], clusters: [{name: it, cluster: {server: %q}}]}", Context, w.clusterURL))
	return []string{
		"HOME=" + w.home, "KUBECONFIG=" + kubeconfig, "AWS_ENDPOINT_URL=" + w.accountURL, "AWS_REGION=" + w.region,
		"AWS_ACCESS_KEY_ID=" + account.Outsider, "AWS_SECRET_ACCESS_KEY=testing", "AWS_EC2_METADATA_DISABLED=true",
		"AWS_CONFIG_FILE=" + w.File("config", w.profiles),
	}
}

// File puts content in a new temporary file, and returns its path.
func (w *World) File(name, content string) string {
	w.t.Helper()
	path := filepath.Join(w.t.TempDir(), name)
	must(w.t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

// Killed is the exit status of a command that a signal has ended.
const Killed = -1

// Expect waits for the command to end with the exit status.
func (c *Command) Expect(status int) *Command {
	c.t.Helper()
	<-c.ended
	if got := c.cmd.ProcessState.ExitCode(); got != status {
		c.t.Fatalf("%v ended with status %d, want %d", c.cmd.Args[1:], got, status)
	}
	return c
}

// Signal sends a signal, such as os.Interrupt, to a command that must not have ended yet.
func (c *Command) Signal(signal os.Signal) *Command {
	c.t.Helper()
	must(c.t, c.cmd.Process.Signal(signal))
	return c
}

// AwaitOutput waits until the command has printed text.
func (c *Command) AwaitOutput(text string) *Command {
	c.t.Helper()
	for !strings.Contains(c.Stdout(), text) {
		select {
		case <-time.After(tick):
		case <-c.ended:
			if !strings.Contains(c.Stdout(), text) {
				c.t.Fatalf("%v ended without printing %q", c.cmd.Args[1:], text)
			}
		}
	}
	return c
}

// Stdout is the standard output so far.
func (c *Command) Stdout() string { return c.stdout.String() }

// Stderr is the standard error so far.
func (c *Command) Stderr() string { return c.stderr.String() }

// Prints checks that the standard output holds each part.
func (c *Command) Prints(parts ...string) *Command {
	c.t.Helper()
	return c.check(c.Stdout(), true, parts)
}

// Says checks that the standard error holds each part.
func (c *Command) Says(parts ...string) *Command {
	c.t.Helper()
	return c.check(c.Stderr(), true, parts)
}

// Omits checks that neither holds any of the parts.
func (c *Command) Omits(parts ...string) *Command {
	c.t.Helper()
	return c.check(c.Stdout()+c.Stderr(), false, parts)
}

func (c *Command) check(text string, wanted bool, parts []string) *Command {
	c.t.Helper()
	for _, part := range parts {
		if got := strings.Contains(text, part); got != wanted {
			c.t.Errorf("%v: output holds %q: %t, want %t", c.cmd.Args[1:], part, got, wanted)
		}
	}
	return c
}

// Decoded reads a command's standard output as JSON.
func Decoded[T any](c *Command) (value T) {
	c.t.Helper()
	must(c.t, json.Unmarshal([]byte(c.Stdout()), &value))
	return value
}
