package reads

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/noderoll/noderoll/internal/cluster"
	"github.com/noderoll/noderoll/internal/drain"
	"github.com/noderoll/noderoll/internal/kube"
	"github.com/noderoll/noderoll/internal/reading"
)

// Nodes adds the cluster's nodes, and dates the reading.
func (r *Reader) Nodes(ctx context.Context, into *reading.Reading) (*kube.Client, error) {
	client, err := r.Cluster(ctx)
	if err != nil {
		return nil, err
	}
	if into.Nodes, err = client.Nodes(ctx); err != nil {
		return nil, fmt.Errorf("cannot read the cluster at %s: %w", client.Host, err)
	}
	into.Now, into.Pods = r.Now(), map[string][]*cluster.Pod{}
	return client, nil
}

// Contents connects to the cluster, and reads Everything.
func (r *Reader) Contents(ctx context.Context, into *reading.Reading) error {
	client, err := r.Cluster(ctx)
	if err != nil {
		return err
	}
	return Everything(ctx, client, into)
}

// Pods adds the pods of those nodes that have not been read yet.
func Pods(ctx context.Context, client *kube.Client, into *reading.Reading, nodes []string) error {
	pods, err := client.PodsOn(ctx, slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(nodes))), into.HasPods))
	if err == nil {
		maps.Copy(into.Pods, pods)
	}
	return err
}

func readWorkloads(ctx context.Context, client *kube.Client, into *reading.Reading) (err error) {
	if into.Workloads, err = client.Workloads(ctx); err != nil {
		return err
	}
	if into.PDBs, err = client.PDBs(ctx); err != nil {
		return err
	}
	for _, workload := range into.Workloads {
		if workload.Desired == 1 && workload.Surges {
			into.MayRestart, err = client.MayRestart(ctx)
			break
		}
	}
	return err
}

// Everything adds every pod, workload, PDB and volume.
func Everything(ctx context.Context, client *kube.Client, into *reading.Reading) (err error) {
	if into.Pods, err = client.AllPods(ctx); err != nil {
		return err
	}
	if into.Volumes, err = client.Volumes(ctx); err != nil {
		return err
	}
	return readWorkloads(ctx, client, into)
}

// ForDrain adds what a drain pass needs. requests is asked again as the reading grows.
func ForDrain(
	ctx context.Context, client *kube.Client, into *reading.Reading, ledger drain.Ledger,
	requests func() []drain.Request,
) error {
	needs := drain.Reads{Reading: into, Ledger: ledger, Requests: requests()}
	err := Pods(ctx, client, into, needs.Nodes())
	if err != nil || !needs.NeedsWorkloads() {
		return err
	}
	if err := readWorkloads(ctx, client, into); err != nil {
		return err
	}
	if err := Pods(ctx, client, into, []string{""}); err != nil {
		return err
	}
	needs.Requests = requests()
	if into.WorkloadPods, err = client.PodsOf(ctx, needs.Workloads(), into.Workloads); err != nil {
		return err
	}
	if needs.NeedsVolumes() {
		if into.Volumes, err = client.Volumes(ctx); err != nil {
			return err
		}
	}
	needs.Requests = requests()
	return Pods(ctx, client, into, needs.MoreNodes())
}

// Storage adds the volumes and their attachments.
func Storage(ctx context.Context, client *kube.Client, into *reading.Reading) (err error) {
	if into.Attachments, err = client.Attachments(ctx); err != nil {
		return err
	}
	into.Volumes, err = client.Volumes(ctx)
	return err
}
