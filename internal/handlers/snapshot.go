package handlers

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/noderoll/noderoll/internal/api"
	"github.com/noderoll/noderoll/internal/cloud"
	"github.com/noderoll/noderoll/internal/fleet"
	"github.com/noderoll/noderoll/internal/kube"
	"github.com/noderoll/noderoll/internal/lists"
	"github.com/noderoll/noderoll/internal/reason"
	"github.com/noderoll/noderoll/internal/rollout"
	"github.com/noderoll/noderoll/internal/rotation"
	"github.com/noderoll/noderoll/internal/saved"
	"github.com/noderoll/noderoll/internal/words"
)

// takeSnapshot answers a snapshot request, and writes nothing. The first answer has the groups. Each later one has
// some pages of the cluster, so that neither the function's memory nor its answer grows with the number of pods.
func (h *Handlers) takeSnapshot(ctx context.Context, request api.Request) (api.Response, error) {
	client, err := h.Cluster(ctx)
	if err != nil {
		return api.Response{}, err
	}
	if request.Continue == "" {
		return h.saveGroups(ctx, client, request)
	}
	response := api.Response{Status: api.Saved, Continue: request.Continue}
	response.Parcel, err = saved.Pack(func() (part saved.Part, more bool, err error) {
		part, response.Continue, err = client.SavePage(ctx, response.Continue)
		return part, response.Continue != "", err
	})
	return response, err
}

func (h *Handlers) saveGroups(ctx context.Context, client *kube.Client, request api.Request) (api.Response, error) {
	names, err := h.groupsToPlan(ctx, request)
	if errors.Is(err, cloud.ErrNoGroup) {
		return refuse("%v", err), nil
	}
	if err != nil {
		return api.Response{}, err
	}
	p, err := h.newProposer(ctx, names)
	if err != nil {
		return api.Response{}, err
	}
	part := saved.Part{Snapshot: saved.Snapshot{
		TakenAt: h.Now().UTC().Truncate(time.Second), MaxExtraInstances: h.Limits.ExtraInstances,
	}}
	var views []*rotation.View
	var refused []saved.Group
	var refusals []string
	for _, name := range names {
		v, refusal, err := p.propose(ctx, name, request, nil)
		if len(request.Groups) == 0 && p.onlyDrains(ctx, name, request) {
			v, refusal = nil, reason.New(rollout.DrainsOnly, "its policy says to drain only; name it to rehearse it")
		}
		switch {
		case err != nil:
			return api.Response{}, err
		case refusal.Code == rotation.GroupNotFound:
			return refuse("cannot save %s: %s", name, refusal.Message), nil
		case v == nil:
			refused = append(refused, saved.Group{Name: name, Refusal: refusal.Code})
			refusals = append(refusals, "cannot rotate "+name+": "+refusal.Message)
		default:
			views = append(views, v)
		}
	}
	if len(views) == 0 {
		return refuse("%s", words.Clauses(refusals...)), nil
	}
	if part.Groups, err = h.savedGroups(ctx, views); err != nil {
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
func (h *Handlers) savedGroups(ctx context.Context, views []*rotation.View) ([]saved.Group, error) {
	// One search serves all groups, since each reads every load balancer of the network.
	together := fleet.Group{Name: views[0].Group}
	for _, v := range views {
		together.Instances = append(together.Instances, v.ASG.Instances...)
		together.Balancers = append(together.Balancers, v.ASG.Balancers...)
	}
	managed, unread := h.managedTargets(ctx, &together)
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
			seconds, err := once(delays, b.Name, func() (*int, error) { return h.deregistrationSeconds(ctx, b) })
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

func (h *Handlers) managedTargets(ctx context.Context, group *fleet.Group) ([]fleet.Targets, error) {
	balancers, err := h.Cloud.InstanceBalancers(ctx, group.VPC())
	if err != nil {
		return nil, err
	}
	return h.Cloud.Targets(ctx, lists.Where(balancers, func(b fleet.Balancer) bool {
		return !slices.Contains(group.Balancers, b)
	}))
}

// deregistrationSeconds is nil if AWS refuses to say.
func (h *Handlers) deregistrationSeconds(ctx context.Context, balancer fleet.Balancer) (seconds *int, err error) {
	delay, err := h.Cloud.DeregistrationDelay(ctx, balancer)
	if cloud.Rejected(err) {
		return nil, nil
	}
	return new(int(delay.Seconds())), err
}
