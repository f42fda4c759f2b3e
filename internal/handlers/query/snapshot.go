package query

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/noderoll/noderoll/internal/api"
	"github.com/noderoll/noderoll/internal/cloud"
	"github.com/noderoll/noderoll/internal/fleet"
	"github.com/noderoll/noderoll/internal/handlers/inspect"
	"github.com/noderoll/noderoll/internal/handlers/reads"
	"github.com/noderoll/noderoll/internal/kube"
	"github.com/noderoll/noderoll/internal/lists"
	"github.com/noderoll/noderoll/internal/reason"
	"github.com/noderoll/noderoll/internal/rollout"
	"github.com/noderoll/noderoll/internal/rotation"
	"github.com/noderoll/noderoll/internal/saved"
	"github.com/noderoll/noderoll/internal/words"
)

// Snapshotter makes the parts of the file that noderoll snapshot writes.
type Snapshotter struct {
	Read              *reads.Reader
	Cloud             *cloud.Client
	Cluster           func(ctx context.Context) (*kube.Client, error)
	Inspector         *inspect.Inspector
	MaxExtraInstances int
	Now               func() time.Time
}

// Take answers a snapshot request. The first answer has the groups. Each later one has
// some pages of the cluster, so that neither the function's memory nor its answer grows with the number of pods.
func (q *Snapshotter) Take(ctx context.Context, request api.Request) (api.Response, error) {
	client, err := q.Cluster(ctx)
	if err != nil {
		return api.Response{}, err
	}
	if request.Continue == "" {
		return q.saveGroups(ctx, client, request)
	}
	response := api.Response{Status: api.Saved, Continue: request.Continue}
	response.Parcel, err = saved.Pack(func() (part saved.Part, more bool, err error) {
		part, response.Continue, err = client.SavePage(ctx, response.Continue)
		return part, response.Continue != "", err
	})
	return response, err
}

func (q *Snapshotter) saveGroups(ctx context.Context, client *kube.Client, request api.Request) (api.Response, error) {
	names, err := q.Read.Selected(ctx, request)
	if errors.Is(err, cloud.ErrNoGroup) {
		return api.Refuse("%v", err), nil
	}
	if err != nil {
		return api.Response{}, err
	}
	p, err := q.Inspector.Proposer(ctx, names)
	if err != nil {
		return api.Response{}, err
	}
	part := saved.Part{Snapshot: saved.Snapshot{
		TakenAt: q.Now().UTC().Truncate(time.Second), MaxExtraInstances: q.MaxExtraInstances,
	}}
	var views []*rotation.View
	var refused []saved.Group
	var refusals []string
	for _, name := range names {
		v, refusal, err := p.Propose(ctx, name, request, nil)
		if len(request.Groups) == 0 && p.OnlyDrains(ctx, name, request) {
			v, refusal = nil, reason.New(rollout.DrainsOnly, "its policy says to drain only; name it to rehearse it")
		}
		switch {
		case err != nil:
			return api.Response{}, err
		case refusal.Code == rotation.GroupNotFound:
			return api.Refuse("cannot save %s: %s", name, refusal.Message), nil
		case v == nil:
			refused = append(refused, saved.Group{Name: name, Refusal: refusal.Code})
			refusals = append(refusals, "cannot rotate "+name+": "+refusal.Message)
		default:
			views = append(views, v)
		}
	}
	if len(views) == 0 {
		return api.Refuse("%s", words.Clauses(refusals...)), nil
	}
	if part.Groups, err = q.savedGroups(ctx, views); err != nil {
		return api.Response{}, err
	}
	part.Groups = append(part.Groups, refused...)
	if part.MayRestart, err = client.MayRestartInRotation(ctx); err != nil {
		return api.Response{}, err
	}
	parcel, err := saved.Pack(func() (saved.Part, bool, error) { return part, false, nil })
	return api.Response{
		Status: api.Saved, Message: words.Clauses(refusals...), Parcel: parcel, Continue: kube.FirstPage,
	}, err
}

// mostDelaysRead spares the account's quota where a group is behind hundreds of target groups.
const mostDelaysRead = 20

// savedGroups goes on without what the reader has no right to know of load balancers.
func (q *Snapshotter) savedGroups(ctx context.Context, views []*rotation.View) ([]saved.Group, error) {
	// One search serves all groups, since each reads every load balancer of the network.
	together := fleet.Group{Name: views[0].Group}
	for _, v := range views {
		together.Instances = append(together.Instances, v.ASG.Instances...)
		together.Balancers = append(together.Balancers, v.ASG.Balancers...)
	}
	managed, unread := q.managedTargets(ctx, &together)
	if unread != nil && !cloud.Rejected(unread) {
		return nil, unread
	}
	delays := map[string]*int{}
	var groups []saved.Group
	for _, v := range views {
		group := saved.NewGroup(&v.ASG.Group, v.Policy, v.Members)
		group.BalancersUnread = unread != nil
		balancers := slices.Clone(v.ASG.Balancers)
		for _, targets := range managed {
			if slices.ContainsFunc(v.ASG.Instances, func(i fleet.Instance) bool { return targets.Knows(i.ID) }) {
				balancers = append(balancers, targets.Balancer)
			}
		}
		if len(balancers) > 0 {
			group.Balancer = &saved.Balancer{Attached: len(v.ASG.Balancers) > 0, Count: len(balancers)}
		}
		for _, b := range lists.First(balancers, mostDelaysRead) {
			seconds, err := reads.Once(delays, b.Name, func() (*int, error) { return q.deregistrationSeconds(ctx, b) })
			if err != nil {
				return nil, err
			}
			slowest := group.Balancer.DeregistrationSeconds
			if slowest == nil || seconds != nil && *seconds > *slowest {
				group.Balancer.DeregistrationSeconds = seconds
			}
		}
		groups = append(groups, group)
	}
	return groups, nil
}

func (q *Snapshotter) managedTargets(ctx context.Context, group *fleet.Group) ([]fleet.Targets, error) {
	balancers, err := q.Cloud.InstanceBalancers(ctx, group.VPC())
	if err != nil {
		return nil, err
	}
	return q.Cloud.Targets(ctx, lists.Where(balancers, func(b fleet.Balancer) bool {
		return !slices.Contains(group.Balancers, b)
	}))
}

// deregistrationSeconds is nil if AWS refuses to say.
func (q *Snapshotter) deregistrationSeconds(ctx context.Context, balancer fleet.Balancer) (seconds *int, err error) {
	delay, err := q.Cloud.DeregistrationDelay(ctx, balancer)
	if cloud.Rejected(err) {
		return nil, nil
	}
	return new(int(delay.Seconds())), err
}
