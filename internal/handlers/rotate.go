package handlers

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/noderoll/noderoll/internal/api"
	"github.com/noderoll/noderoll/internal/drift"
	"github.com/noderoll/noderoll/internal/fleet"
	"github.com/noderoll/noderoll/internal/lists"
	"github.com/noderoll/noderoll/internal/policy"
	"github.com/noderoll/noderoll/internal/reason"
	"github.com/noderoll/noderoll/internal/rollout"
	"github.com/noderoll/noderoll/internal/rotation"
	"github.com/noderoll/noderoll/internal/snapshot"
	"github.com/noderoll/noderoll/internal/store"
)

// asked is one group of a rotate request.
type asked struct {
	api.Answer
	record *store.Record
	// view is set if a new rotation is to start.
	view *rotation.View
	// hold is what would keep the sweep from starting it. urgent is the order for a rotation that is open already.
	hold   reason.Reason
	urgent *rotation.Order
}

// rotate starts or resumes the rotations of the request's groups. If a group that it names is refused, none starts.
func (h *Handlers) rotate(ctx context.Context, request api.Request) (api.Response, error) {
	names := request.Named()
	if request.All {
		var err error
		if names, err = h.allGroups(ctx); err != nil {
			return api.Response{}, err
		}
	}
	switch {
	case len(names) == 0 && request.All && h.ClusterName == "":
		return refuse("no Auto Scaling group of this account and Region has a node in the cluster"), nil
	case len(names) == 0 && request.All:
		return refuse("no group is enrolled; run noderoll enroll"), nil
	case len(names) == 0:
		return refuse("the request names no group"), nil
	case len(request.Scope.Instances) > 0 && len(names) > 1:
		return refuse("instances can be named only together with their one group"), nil
	}
	groups, err := h.assess(ctx, names, request)
	if err != nil {
		return api.Response{}, err
	}
	response := answer(groups, request)
	switch {
	case response.Status == api.Refused:
	case request.DryRun:
		response.Forecasts, err = h.forecastAll(ctx, groups)
	default:
		err = h.begin(ctx, groups)
		response = answer(groups, request)
	}
	return response, err
}

// allGroups are the enrolled groups of a stack, or for a local run those that have a node in the cluster.
func (h *Handlers) allGroups(ctx context.Context) (names []string, err error) {
	var groups []fleet.Group
	if h.ClusterName != "" {
		groups, err = h.enrolledOrNone(ctx)
	} else {
		groups, err = h.groupsWithNodes(ctx)
	}
	for i := range groups {
		names = append(names, groups[i].Name)
	}
	return names, err
}

func (h *Handlers) groupsWithNodes(ctx context.Context) ([]fleet.Group, error) {
	var read snapshot.Snapshot
	if _, err := h.readNodes(ctx, &read); err != nil {
		return nil, err
	}
	groups, err := h.Cloud.AllGroups(ctx)
	return lists.Where(groups, func(g fleet.Group) bool { return drift.Match(g.Instances, read.Nodes).InCluster() }), err
}

// assess says what the request would do to each group. It changes nothing.
func (h *Handlers) assess(ctx context.Context, names []string, request api.Request) ([]*asked, error) {
	records, err := h.open(ctx, names)
	if err != nil {
		return nil, err
	}
	status, err := h.Store.ClusterStatus(ctx)
	if err != nil {
		return nil, err
	}
	cluster := status.Value
	for _, record := range records {
		cluster = cluster.WithoutLifted(record.Rotation)
	}
	var p *proposer
	executions, groups := h.newLiveness(), make([]*asked, len(names))
	for i, record := range records {
		g := &asked{Answer: api.Answer{Group: names[i]}, record: record}
		groups[i] = g
		if record.Rotation.IsOpen() {
			err = g.assessOpen(ctx, executions, request)
		} else if p == nil {
			p, err = h.newProposer(ctx, names)
		}
		if err == nil && !record.Rotation.IsOpen() {
			err = g.assessNew(ctx, p, request, cluster)
		}
		if err != nil {
			return nil, err
		}
	}
	return groups, nil
}

func (g *asked) assessOpen(ctx context.Context, executions liveness, request api.Request) error {
	r := g.record.Rotation
	alive, err := executions.alive(ctx, r.Lease)
	g.Rotation, g.Status, g.Message = r.ID, api.Running, r.Group+" is being rotated already"
	if !alive {
		g.Status = api.Resumed
		g.Message = fmt.Sprintf("%s: rotation %s had stopped, and goes on with the policy that it started with.",
			r.Group, r.ID)
	}
	if request.Now && !r.Urgent() && r.Undo == nil {
		g.urgent = &rotation.Order{Command: rotation.Now, By: request.RequestedBy, At: executions.Now()}
		g.Message = strings.TrimSuffix(g.Message, ".") + "; it will pass windows, freezes and approval."
	}
	if !asksNothingNew(request, r) {
		g.Status, g.Code, g.urgent = api.Refused, rotation.OtherSettings, nil
		g.Message = fmt.Sprintf("rotation %s of %s is open, with other settings. Leave them out to go on with it, change "+
			"its surge or timeouts with noderoll set, or abort it and start again", r.ID, r.Group)
	}
	return err
}

// asksNothingNew is true if the request's policy, overrides and scope are already the open rotation's.
func asksNothingNew(request api.Request, r *rotation.Rotation) bool {
	wanted, err := cmp.Or(request.Policy, &r.Policy).Override(request.Overrides)
	beyondScope := func(instance string) bool { return !slices.Contains(r.Scope.Instances, instance) }
	return err == nil && (&rotation.Rotation{Policy: wanted}).Equal(&rotation.Rotation{Policy: r.Policy}) &&
		(r.Scope.ForceRefresh || !request.Scope.ForceRefresh) && !slices.ContainsFunc(request.Scope.Instances, beyondScope)
}

func (g *asked) assessNew(ctx context.Context, p *proposer, request api.Request, cluster rollout.ClusterStatus) error {
	v, refusal, err := p.proposeToStart(ctx, g.Group, request, g.record.Rotation)
	if v != nil && rotation.HasWork(v) {
		g.hold = cluster.HoldOn(v.Members.NewImages(v.Target), cluster.Of(g.Group).AskedFor(v.Target, g.record.Rotation))
		if request.Scope.ForceRefresh {
			g.hold = cmp.Or(g.hold, cluster.Rejection(v.Target.Images()))
		}
		refusal = cmp.Or(refusal, cluster.PauseReason())
	}
	const nameIt = "; name the group to rotate it all the same"
	switch {
	case v == nil || !request.All:
	case v.Policy.Mode == policy.Observe:
		refusal = reason.New(rollout.ObserveOnly, "its policy says to observe only"+nameIt)
	case g.hold.Exists():
		refusal = cmp.Or(refusal, reason.New(g.hold.Code, "%s"+nameIt, g.hold.Message))
	}
	if request.All && p.onlyDrains(ctx, g.Group, request) {
		refusal = reason.New(rollout.DrainsOnly, "its policy says to drain only; name it to rotate it all the same")
	}
	switch {
	case err != nil:
	case refusal.Exists():
		g.Status, g.Code = api.Refused, refusal.Code
		g.Message = fmt.Sprintf("cannot rotate %s: %s", g.Group, refusal.Message)
	case rotation.HasWork(v):
		g.Status, g.Message, g.view = api.Started, rotation.Intent(v), v
		if g.hold.Exists() {
			g.Message += " This asks for the image although " + g.hold.Message + "."
		}
	default:
		g.Status, g.Message = api.Current, fmt.Sprintf("%s is up to date with %s", v.Group, v.Target)
		if rejection := cluster.Rejection(v.Target.Images()); rejection.Exists() {
			g.Message += ", but " + rejection.Message +
				". Revert its launch template, or ask for the image again with --force-refresh"
		}
	}
	return err
}

// onlyDrains is true whatever else would refuse the group. A policy that cannot be read is for propose to report.
func (p *proposer) onlyDrains(ctx context.Context, group string, request api.Request) bool {
	asg := p.snapshot.Groups[group]
	if asg == nil {
		return false
	}
	chosen, err := once(p.policies, asg.Tags[fleet.PolicyTag], func() (policy.Policy, error) {
		return p.policyFor(ctx, request, &asg.Group)
	})
	return err == nil && chosen.Mode == policy.DrainOnly
}

// answer leads with the group whose answer matters most. Under All, a refusal leaves out only its own group.
func answer(groups []*asked, request api.Request) (response api.Response) {
	weight := []api.Status{api.Refused, api.Started, api.Resumed, api.Running, api.Current}
	if request.All {
		weight = append(weight[1:], api.Refused)
	}
	lead := slices.MinFunc(groups, func(a, b *asked) int {
		return slices.Index(weight, a.Status) - slices.Index(weight, b.Status)
	})
	response = api.Response{Status: lead.Status, Code: lead.Code, Message: lead.Message, Rotation: lead.Rotation}
	for _, g := range groups {
		response.Groups = append(response.Groups, g.Answer)
	}
	return response
}

func (h *Handlers) forecastAll(ctx context.Context, groups []*asked) (forecasts []api.Forecast, err error) {
	for i, g := range lists.Where(groups, func(g *asked) bool { return g.view != nil }) {
		// The views share one snapshot.
		if i == 0 {
			if err := h.readCluster(ctx, g.view.Snapshot); err != nil {
				return nil, err
			}
		}
		f, err := h.forecast(ctx, g.view)
		if err != nil {
			return nil, err
		}
		forecasts = append(forecasts, f)
	}
	return forecasts, nil
}

// begin stores the rotations that start or resume, and has one execution drive them.
func (h *Handlers) begin(ctx context.Context, groups []*asked) error {
	starting := lists.Where(groups, func(g *asked) bool { return g.view != nil })
	status, err := h.Store.ClusterStatus(ctx)
	if err != nil {
		return err
	}
	var records []*store.Record
	for _, g := range groups {
		if g.urgent != nil {
			if _, err := h.give(ctx, g.record.Rotation, *g.urgent, false); err != nil {
				return err
			}
		}
		switch {
		case g.view != nil:
			g.view.OutdatedSince = status.Value.Of(g.Group).OutdatedSinceFor(&g.view.Rotation, g.record.Rotation)
			g.record.Rotation, g.Rotation = new(g.view.Rotation), g.view.ID
			if len(starting) > 1 {
				g.record.Rotation.Request = starting[0].view.ID
			}
		case g.Status == api.Resumed:
			*g.record.Rotation = rotation.Revive(*g.record.Rotation, h.FencingDelay, h.Now())
		default:
			continue
		}
		records = append(records, g.record)
	}
	driven, err := h.drive(ctx, records)
	for _, g := range groups {
		if slices.Contains(records, g.record) && !slices.Contains(driven, g.record) {
			g.Status, g.Rotation, g.Message = api.Running, "", g.Group+" has just been taken up by another request"
		}
	}
	return err
}
