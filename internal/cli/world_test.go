package cli_test

import (
	"bytes"
	"context"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	lambdatypes "github.com/aws/aws-sdk-go-v2/service/lambda/types"

	"github.com/noderoll/noderoll/internal/api"
	"github.com/noderoll/noderoll/internal/cli"
	"github.com/noderoll/noderoll/internal/policy"
	"github.com/noderoll/noderoll/internal/rotation"
	"github.com/noderoll/noderoll/internal/sim/account"
	"github.com/noderoll/noderoll/internal/sim/clock"
	"github.com/noderoll/noderoll/internal/store"
)

// serve points the AWS settings at the account, on loopback. after runs once each request has been answered.
func serve(t *testing.T, a *account.Account, after func(*http.Request)) {
	var lock sync.Mutex
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		lock.Lock()
		defer lock.Unlock()
		a.ServeHTTP(w, r)
		after(r)
	}))
	t.Cleanup(server.Close)
	for name, value := range map[string]string{
		"AWS_ENDPOINT_URL": server.URL, "AWS_REGION": a.Region(),
		"AWS_ACCESS_KEY_ID": "testing", "AWS_SECRET_ACCESS_KEY": "testing", "AWS_EC2_METADATA_DISABLED": "true",
		"AWS_PROFILE": "", "AWS_CONFIG_FILE": os.DevNull, "AWS_SHARED_CREDENTIALS_FILE": os.DevNull,
		"XDG_STATE_HOME": t.TempDir(), "KUBECONFIG": filepath.Join(t.TempDir(), "none"), "KUBERNETES_SERVICE_HOST": "",
	} {
		t.Setenv(name, value)
	}
}

// world is an account with a stack's table, and a trigger function that the test plays.
type world struct {
	t       *testing.T
	account *account.Account
	store   *store.Store
	// trigger answers each request, and requests keeps them.
	trigger  func(api.Request) (api.Response, error)
	requests []api.Request
	// afterLook is called after each read of one item.
	afterLook func()
}

func newWorld(t *testing.T) *world {
	a := account.New(account.Options{Clock: clock.New(time.Now())})
	a.DynamoDB.CreateTable("noderoll-state", "pk", "sk")
	client := dynamodb.NewFromConfig(a.Config(account.Outsider))
	w := &world{t: t, account: a, store: store.New(store.NewDynamo(client, "noderoll-state")), afterLook: func() {}}
	a.Lambda.Functions = w
	serve(t, a, func(r *http.Request) {
		if strings.HasSuffix(r.Header.Get("X-Amz-Target"), ".GetItem") {
			w.afterLook()
		}
	})
	return w
}

func (w *world) Invoke(arn string, payload []byte, _ lambdatypes.InvocationType) ([]byte, error) {
	if !strings.HasSuffix(arn, ":noderoll-trigger") {
		return nil, account.ErrNoFunction
	}
	var request api.Request
	if err := json.Unmarshal(payload, &request); err != nil {
		return nil, err
	}
	w.requests = append(w.requests, request)
	response, err := w.trigger(request)
	if err != nil {
		return nil, err
	}
	if request.Action == api.Rotate && response.Groups == nil {
		response.Groups = []api.Answer{{Group: request.Groups[0], Status: response.Status, Message: response.Message, Rotation: response.Rotation}}
	}
	return json.Marshal(response)
}

// change stores a change to the group's rotation, which it starts if there is none.
func (w *world) change(group string, change func(*rotation.Rotation)) {
	record, err := w.store.Open(w.t.Context(), group)
	if err != nil {
		w.t.Error(err)
		return
	}
	if record.Rotation == nil {
		record.Rotation = &rotation.Rotation{
			ID: "r1", Group: group, Policy: policy.Default(), StartedAt: time.Now().Add(-time.Hour),
			Lease:  rotation.Lease{Expires: time.Now().Add(time.Hour)},
			Totals: rotation.Totals{Desired: 3, Outdated: 3, Slots: 1},
		}
	}
	change(record.Rotation)
	if err := record.Save(w.t.Context(), time.Now()); err != nil {
		w.t.Error(err)
	}
}

// afterNextLook makes a change only once the CLI has seen the rotation without it.
func (w *world) afterNextLook(group string, change func(*rotation.Rotation)) {
	w.afterLook = sync.OnceFunc(func() { w.change(group, change) })
}

func untouched(*rotation.Rotation) {}

func ended(outcome rotation.Outcome, problems ...string) func(*rotation.Rotation) {
	return func(r *rotation.Rotation) {
		r.Outcome, r.Summary, r.EndedAt, r.Problems = outcome, "the summary", time.Now(), problems
	}
}

// result is what a command line printed.
type result struct {
	t              *testing.T
	stdout, stderr string
}

// invoke runs a command line with no terminal, and checks its exit status and that any error is one line, the last.
func invoke(ctx context.Context, t *testing.T, status int, line string) result {
	t.Helper()
	var stdout, stderr bytes.Buffer
	got := cli.Main(ctx, strings.Fields(line), strings.NewReader("y\n"), &stdout, &stderr)
	if got != status {
		t.Fatalf("%s: exit status %d, want %d\n%s%s", line, got, status, &stdout, &stderr)
	}
	if _, message, failed := strings.Cut(stderr.String(), "noderoll: "); failed != (status != 0) || strings.Count(message, "\n") > 1 {
		t.Errorf("%s: standard error is %q", line, &stderr)
	}
	return result{t, stdout.String(), stderr.String()}
}

func (r result) prints(parts ...string) result { r.t.Helper(); return r.holds(r.stdout, parts) }
func (r result) says(parts ...string) result   { r.t.Helper(); return r.holds(r.stderr, parts) }

func (r result) holds(text string, parts []string) result {
	r.t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			r.t.Errorf("%q is missing from:\n%s", part, text)
		}
	}
	return r
}

func decoded[T any](r result) T {
	r.t.Helper()
	var value T
	if err := json.Unmarshal([]byte(r.stdout), &value); err != nil {
		r.t.Fatalf("%v in:\n%s", err, r.stdout)
	}
	return value
}

func written(t *testing.T, name, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}
