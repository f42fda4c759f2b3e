package cli_test

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/noderoll/noderoll/internal/sim/account"
	"github.com/noderoll/noderoll/internal/sim/clock"
)

const groupFile = "name: workers\ncluster: prod\nminSize: 1\nmaxSize: 5\nsubnets: subnet-a\nlaunchConfiguration: old\nenroll: false\n"

// serveEmptyAccount points the AWS settings at an account with one launch configuration, and counts its calls.
func serveEmptyAccount(t *testing.T) (calls, writes *atomic.Int32) {
	calls, writes = new(atomic.Int32), new(atomic.Int32)
	a := account.New(account.Options{Clock: clock.New(time.Unix(1e9, 0))})
	a.LaunchConfigurations.Create("old", a.Images.Put(account.Image{}), "m5.large")
	a.Before = func(call *account.Call) error {
		if calls.Add(1); call.Writes {
			writes.Add(1)
		}
		return nil
	}
	var lock sync.Mutex
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		lock.Lock()
		defer lock.Unlock()
		a.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	for name, value := range map[string]string{
		"AWS_ENDPOINT_URL": server.URL, "AWS_ENDPOINT_URL_AUTO_SCALING": server.URL, "AWS_REGION": a.Region(),
		"AWS_ACCESS_KEY_ID": "testing", "AWS_SECRET_ACCESS_KEY": "testing", "AWS_EC2_METADATA_DISABLED": "true",
		"AWS_PROFILE": "", "AWS_CONFIG_FILE": os.DevNull, "AWS_SHARED_CREDENTIALS_FILE": os.DevNull,
	} {
		t.Setenv(name, value)
	}
	return calls, writes
}

func TestGroupApplyAndEnrollChangeOnlyWhenToldAndOnlyOnce(t *testing.T) {
	_, writes := serveEmptyAccount(t)
	for _, step := range []struct {
		line   string
		status int
		text   string
		writes int32
	}{
		{"enroll workers --yes", 2, `there is no group named "workers"`, 0},
		{"group apply -f - --dry-run --yes", 0, `Create group "workers"`, 0},
		{"group apply -f -", 2, "add --yes", 0},
		{"group apply -f - --yes", 0, "Applied.", 1},
		{"group apply -f -", 0, "nothing to change", 0},
		{"enroll workers --policy-name= --yes", 2, "--policy-name is empty", 0},
		{"enroll workers --dry-run", 0, `+ tag "noderoll.io/policy": "default"`, 0},
		{"enroll workers --policy-name fast --yes", 2, "noderoll policy put fast -f FILE", 0},
		{"policy put fast -f ../../examples/policies/fast.yaml", 0, "Stored", 1},
		{"enroll workers --policy-name fast --yes", 0, `+ tag "noderoll.io/policy": "fast"`, 2},
		{"enroll workers", 0, "nothing to change", 0},
	} {
		piped(t, groupFile, strings.Fields(step.line), step.status, step.text)
		if got := writes.Swap(0); got != step.writes {
			t.Errorf("%s made %d writes, want %d", step.line, got, step.writes)
		}
	}
}

func TestGroupApplyGivesJSON(t *testing.T) {
	serveEmptyAccount(t)
	var got struct {
		Create, Applied bool
		Changes         []struct{ Field, To string }
	}
	out := piped(t, groupFile, strings.Fields("group apply -f - --yes --output json"), 0, "Applied.")
	if err := json.Unmarshal([]byte(out), &got); err != nil || !got.Create || !got.Applied || got.Changes[1].To != "5" {
		t.Errorf("got %s, %v", out, err)
	}
}

func TestTargetsAndBadInputCallNoAWS(t *testing.T) {
	calls, _ := serveEmptyAccount(t)
	piped(t, groupFile, strings.Fields("group apply -f - --target terraform"), 0, `resource "aws_autoscaling_group" "workers"`)
	piped(t, groupFile, strings.Fields("group apply -f - --target cloudformation"), 0, "AWS::AutoScaling::AutoScalingGroup")
	piped(t, groupFile, strings.Fields("group apply -f - --yes --target="), 2, "use terraform or cloudformation")
	piped(t, groupFile+"tag: {}", strings.Fields("group apply -f - --yes"), 2, "standard input:8: tag: unknown key; did you mean tags?")
	piped(t, "", strings.Fields("group apply"), 2, "add -f FILE")
	piped(t, "", strings.Fields("group aply"), 2, "unknown command")
	if calls.Load() > 0 {
		t.Errorf("AWS was called %d times", calls.Load())
	}
}
