package local

import (
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/noderoll/noderoll/internal/rotation"
)

func open(t *testing.T, path, account, region string) *State {
	t.Helper()
	state, err := OpenState(path, account, region)
	if err != nil {
		t.Fatal(err)
	}
	return state
}

func TestOneFileKeepsAccountsAndRegionsApart(t *testing.T) {
	path := filepath.Join(t.TempDir(), "state.json")
	if err := open(t, path, "1", "eu-west-1").AddHistory(t.Context(), &rotation.Rotation{Group: "workers", ID: "1"}, time.Now().Add(time.Hour)); err != nil {
		t.Fatal(err)
	}
	for where, want := range map[[2]string]bool{{"1", "eu-west-1"}: true, {"2", "eu-west-1"}: false, {"1", "us-east-1"}: false} {
		history, err := open(t, path, where[0], where[1]).History(t.Context(), "workers")
		if err != nil || (len(history) > 0) != want {
			t.Errorf("%v sees %v, %v", where, history, err)
		}
	}
}

func TestStateLivesUnderTheStateDirectory(t *testing.T) {
	t.Setenv("HOME", "/home/u")
	for variable, want := range map[string]string{"/xdg": "/xdg", "": "/home/u/.local/state", "relative": "/home/u/.local/state"} {
		t.Setenv("XDG_STATE_HOME", variable)
		if got := open(t, "", "1", "eu-west-1").path; got != want+"/noderoll/1-eu-west-1.json" {
			t.Errorf("with %q the file is %s", variable, got)
		}
	}
}

func TestGroupIsAliveOnlyWhileItsLockIsHeld(t *testing.T) {
	state := open(t, filepath.Join(t.TempDir(), "new", "state.json"), "1", "eu-west-1")
	group := "../" + strings.Repeat("a/", 126)
	expect := func(group string, want bool) {
		t.Helper()
		if alive, err := state.Alive(group); alive != want || err != nil {
			t.Fatalf("Alive = %v, %v; want %v", alive, err, want)
		}
	}
	expect(group, false)
	lock, err := state.lock(t.Context(), group)
	if lock == nil {
		t.Fatalf("the lock was not taken: %v", err)
	}
	expect(group, true)
	expect("other", false)
	if second, err := state.lock(t.Context(), group); second != nil || err != nil {
		t.Fatalf("a second run got %v, %v", second, err)
	}
	if err := lock.Unlock(); err != nil {
		t.Fatal(err)
	}
	expect(group, false)
}
