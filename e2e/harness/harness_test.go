//go:build e2e

package harness

import (
	"strings"
	"testing"

	"github.com/noderoll/noderoll/internal/sim/account"
)

func TestTheHarnessSeesAPodKilledAndReplacesItsNode(t *testing.T) {
	w := Start(t, Options{Nodes: 2, Apps: `
apps:
  - {name: agent, kind: DaemonSet}
  - {name: proxy, kind: MirrorPod, namespace: kube-system, priorityClassName: system-node-critical}
  - {name: web, kind: Deployment, namespace: shop, node: 1, zoneSpread: true, hostAntiAffinity: true, emptyDir: true}
  - {name: done, kind: Pod, node: 1, finished: true}
  - {name: job, kind: Job, node: 0, runSeconds: 600}
`})
	w.WithAccount(func(a *account.Account) { must(t, a.AutoScaling.Terminate(w.First[1].ID, false)) })
	w.AwaitHistory("a replacement", func(h History) bool { return len(h.Launched) == 1 && len(h.ShutDown) == 1 })
	if killed := w.History().Killed; len(killed) != 1 || !strings.HasPrefix(killed[0], "web-") {
		t.Errorf("killed %v, want web's pod alone", killed)
	}
	w.awaitUnmarkedNodes()
}
