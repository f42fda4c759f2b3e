package automation

import (
	"context"
	"slices"
	"testing"
	"time"

	"k8s.io/client-go/rest"

	"github.com/noderoll/noderoll/internal/cloud"
	"github.com/noderoll/noderoll/internal/cluster"
	"github.com/noderoll/noderoll/internal/kube"
	"github.com/noderoll/noderoll/internal/sim/promises"
	"github.com/noderoll/noderoll/internal/wiring"
)

// rogue is a hook drain that does as it likes. noderoll's hook holds the first two of three instances.
type rogue struct {
	cloud *cloud.Client
	kube  *kube.Client
	ids   []string
	nodes []*cluster.Node
	pods  [][]*cluster.Pod
}

func TestChecksCatchAHookDrainThatMisbehaves(t *testing.T) {
	ctx := t.Context()
	evictFrom := func(x rogue, node int) error { _, err := x.kube.Evict(ctx, x.pods[node]); return err }
	for name, c := range map[string]struct {
		cordoned int
		do       func(rogue) error
		breaks   promises.Promise
	}{
		"completes with pods left": {2, func(x rogue) error { return x.cloud.CompleteHook(ctx, workers, x.ids[0]) }, promises.NoPodKilled},
		"evicts onto the other":    {1, func(x rogue) error { return evictFrom(x, 0) }, promises.CordonFirst},
		"evicts from a survivor":   {2, func(x rogue) error { return evictFrom(x, 2) }, promises.EvictOnly},
		"deletes early":            {2, func(x rogue) error { return x.kube.Delete(ctx, x.pods[0]) }, promises.EvictOnly},
		"cordons a survivor":       {3, func(rogue) error { return nil }, promises.NoTrace},
	} {
		r := build(t, "access: kubeconfig"+hooked("dropEvents: 1", "30m", "{at: 1m, terminate: {node: 1}}", "")).wait(2 * time.Minute)
		r.must(r.As(ctx, "evacuate", "", func(_ context.Context, host wiring.Host) error {
			x := r.rogue(host)
			r.must(x.kube.CordonForGood(ctx, x.nodes[:c.cordoned]))
			return c.do(x)
		}))
		result, err := r.Result(ctx)
		r.must(err)
		if len(result.Violations) == 0 || slices.ContainsFunc(result.Violations, func(v promises.Violation) bool { return v.Promise != c.breaks }) {
			t.Errorf("%s: got %v, want %s", name, result.Violations, c.breaks)
		}
	}
}

func (r *run) rogue(host wiring.Host) rogue {
	settings := &rest.Config{Host: "https://cluster.invalid", BearerToken: "simulated"}
	host.TuneCluster(settings)
	client, err := kube.New(settings, host.Each)
	r.must(err)
	pods, err := client.AllPods(r.t.Context())
	r.must(err)
	x := rogue{cloud: cloud.New(host.AWS, host.Each), kube: client, ids: r.FirstInstances(workers)}
	for _, id := range x.ids {
		name := r.Cluster.Node(id).Name
		x.nodes, x.pods = append(x.nodes, &cluster.Node{Name: name}), append(x.pods, pods[name])
	}
	return x
}
