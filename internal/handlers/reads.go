package handlers

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/noderoll/noderoll/internal/cloud"
	"github.com/noderoll/noderoll/internal/cluster"
	"github.com/noderoll/noderoll/internal/drain"
	"github.com/noderoll/noderoll/internal/fleet"
	"github.com/noderoll/noderoll/internal/kube"
	"github.com/noderoll/noderoll/internal/lists"
	"github.com/noderoll/noderoll/internal/rotation"
	"github.com/noderoll/noderoll/internal/snapshot"
)

// observe reads the step's groups in one call and the cluster's nodes once, and brings each rotation up to date with
// them. With readiness, it also reads what it takes to tell which nodes are usable.
func (s *step) observe(ctx context.Context, readiness bool) (err error) {
	if err := s.readTargets(ctx); err != nil {
		return err
	}
	s.snapshot.Now = s.Now()
	for _, g := range s.active() {
		if g.idle = g.rotation().Paused; g.idle {
			g.set(rotation.ObserveTarget(rotation.NewView(*g.rotation(), s.snapshot, drain.Ledger{}), s.holds))
		}
	}
	if len(s.active()) == 0 {
		return nil
	}
	if s.kube, err = s.readNodes(ctx, s.snapshot); err != nil {
		return err
	}
	if s.ledger == nil {
		if s.ledger, err = s.Store.Ledger(ctx, s.LedgerName); err != nil {
			return err
		}
	}
	if readiness {
		if err := s.readAttached(ctx, s.active()); err != nil {
			return err
		}
	}
	var newNodes []string
	for _, g := range s.active() {
		g.view = rotation.NewView(*g.rotation(), s.snapshot, s.ledger.Value)
		if len(s.holds) > 0 {
			g.set(rotation.ObserveTarget(g.view, s.holds))
		}
		if g.err = s.readActivities(ctx, g); g.err != nil {
			continue
		}
		g.set(rotation.Observe(g.view))
		newNodes = append(newNodes, rotation.NewNodes(g.view)...)
	}
	if !readiness || len(newNodes) == 0 {
		return nil
	}
	if s.snapshot.DaemonSets, err = s.kube.DaemonSets(ctx); err != nil {
		return err
	}
	if s.snapshot.Server, err = s.kube.Version(ctx); err != nil {
		return err
	}
	return readPods(ctx, s.kube, s.snapshot, newNodes)
}

// readActivities adds what only the group's activities can tell of a change in desired capacity.
func (s *step) readActivities(ctx context.Context, g *group) (err error) {
	if rotation.NeedsChanges(g.view) {
		if g.view.ASG.Changes, err = s.Cloud.Changes(ctx, g.Name); err != nil {
			return err
		}
	}
	if rotation.ShrankWithLaunch(g.view) {
		g.view.ASG.ScaledIn, err = s.Cloud.ScaledIn(ctx, g.Name)
	}
	return err
}

// readAttached reads each of the groups' load balancers once, however many groups it is attached to.
func (s *step) readAttached(ctx context.Context, groups []*group) error {
	var balancers []fleet.Balancer
	for _, g := range groups {
		balancers = append(balancers, s.snapshot.Groups[g.Name].Balancers...)
	}
	all, err := s.Cloud.Targets(ctx, slices.Compact(fleet.SortedBalancers(balancers)))
	for _, g := range groups {
		asg := s.snapshot.Groups[g.Name]
		asg.Attached = lists.Where(all, func(t fleet.Targets) bool { return slices.Contains(asg.Balancers, t.Balancer) })
	}
	return err
}

// readGroups starts a snapshot with those of the groups that exist.
func (h *Handlers) readGroups(ctx context.Context, names []string) (*snapshot.Snapshot, error) {
	found, err := h.Cloud.Groups(ctx, names)
	read := &snapshot.Snapshot{Groups: map[string]*snapshot.Group{}}
	for name, asg := range found {
		read.Groups[name] = &snapshot.Group{Group: asg}
	}
	return read, err
}

func (s *step) readTargets(ctx context.Context) (err error) {
	var names []string
	for _, g := range s.active() {
		names = append(names, g.Name)
	}
	if s.snapshot, err = s.readGroups(ctx, names); err != nil {
		return err
	}
	failures := s.addTargets(ctx, slices.Collect(maps.Values(s.snapshot.Groups))...)
	for _, g := range s.active() {
		if g.err = failures[g.Name]; s.snapshot.Groups[g.Name] == nil {
			g.err = fmt.Errorf("%w: %s", cloud.ErrNoGroup, g.Name)
		}
	}
	return nil
}

// addTargets adds what the groups' instances run, and what each would launch now. The groups share most of the calls.
// It returns, by name, why any could not be read.
func (h *Handlers) addTargets(ctx context.Context, groups ...*snapshot.Group) map[string]error {
	slices.SortFunc(groups, func(a, b *snapshot.Group) int { return strings.Compare(a.Name, b.Name) })
	var bare []*fleet.Group
	for _, asg := range groups {
		bare = append(bare, &asg.Group)
	}
	var templates *cloud.Templates
	own, shared := make([]error, len(groups)), h.Cloud.AddFacts(ctx, bare...)
	if shared == nil {
		templates, shared = h.Cloud.Templates(ctx, bare...)
	}
	if shared == nil {
		shared = h.Each(ctx, len(groups), func(ctx context.Context, i int) error {
			groups[i].Target, own[i] = templates.Target(ctx, bare[i])
			return nil
		})
	}
	failures := map[string]error{}
	for i, asg := range groups {
		failures[asg.Name] = cmp.Or(shared, own[i])
	}
	return failures
}

func (h *Handlers) readTarget(ctx context.Context, asg *snapshot.Group) error {
	return h.addTargets(ctx, asg)[asg.Name]
}

// readNodes adds the cluster's nodes, and dates the snapshot.
func (h *Handlers) readNodes(ctx context.Context, into *snapshot.Snapshot) (*kube.Client, error) {
	client, err := h.Cluster(ctx)
	if err != nil {
		return nil, err
	}
	if into.Nodes, err = client.Nodes(ctx); err != nil {
		return nil, fmt.Errorf("cannot read the cluster at %s: %w", client.Host, err)
	}
	into.Now, into.Pods = h.Now(), map[string][]*cluster.Pod{}
	return client, nil
}

// readPods adds the pods of those nodes that have not been read yet.
func readPods(ctx context.Context, client *kube.Client, into *snapshot.Snapshot, nodes []string) error {
	pods, err := client.PodsOn(ctx, slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(nodes))), into.HasPods))
	if err == nil {
		maps.Copy(into.Pods, pods)
	}
	return err
}

func readWorkloads(ctx context.Context, client *kube.Client, into *snapshot.Snapshot) (err error) {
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

// readEverything adds every pod, workload, PDB and volume.
func readEverything(ctx context.Context, client *kube.Client, into *snapshot.Snapshot) (err error) {
	if into.Pods, err = client.AllPods(ctx); err != nil {
		return err
	}
	if into.Volumes, err = client.Volumes(ctx); err != nil {
		return err
	}
	return readWorkloads(ctx, client, into)
}

// readForDrain adds what a drain pass needs. requests is asked again as the snapshot grows.
func readForDrain(
	ctx context.Context, client *kube.Client, into *snapshot.Snapshot, ledger drain.Ledger,
	requests func() []drain.Request,
) error {
	reads := drain.Reads{Snapshot: into, Ledger: ledger, Requests: requests()}
	err := readPods(ctx, client, into, reads.Nodes())
	if err != nil || !reads.NeedsWorkloads() {
		return err
	}
	if err := readWorkloads(ctx, client, into); err != nil {
		return err
	}
	if err := readPods(ctx, client, into, []string{""}); err != nil {
		return err
	}
	reads.Requests = requests()
	if into.WorkloadPods, err = client.PodsOf(ctx, reads.Workloads(), into.Workloads); err != nil {
		return err
	}
	if reads.NeedsVolumes() {
		if into.Volumes, err = client.Volumes(ctx); err != nil {
			return err
		}
	}
	reads.Requests = requests()
	return readPods(ctx, client, into, reads.MoreNodes())
}

// readStorage adds the volumes and their attachments.
func readStorage(ctx context.Context, client *kube.Client, into *snapshot.Snapshot) (err error) {
	if into.Attachments, err = client.Attachments(ctx); err != nil {
		return err
	}
	into.Volumes, err = client.Volumes(ctx)
	return err
}
