package handlers

import (
	"context"
	"errors"
	"slices"

	"github.com/noderoll/noderoll/internal/api"
	"github.com/noderoll/noderoll/internal/cloud"
	"github.com/noderoll/noderoll/internal/fleet"
	"github.com/noderoll/noderoll/internal/forecast"
	"github.com/noderoll/noderoll/internal/rotation"
	"github.com/noderoll/noderoll/internal/snapshot"
)

// plan answers a plan request. It writes nothing.
func (h *Handlers) plan(ctx context.Context, request api.Request) (api.Response, error) {
	groups, err := h.groupsToPlan(ctx, request)
	if errors.Is(err, cloud.ErrNoGroup) {
		return refuse("%v", err), nil
	}
	if err != nil {
		return api.Response{}, err
	}
	response := api.Response{Status: api.Planned}
	p, err := h.newProposer(ctx, groups)
	if err != nil {
		return response, err
	}
	for _, name := range groups {
		v, refusal, err := p.propose(ctx, name, request, nil)
		if err != nil {
			return response, err
		}
		if v == nil {
			response.Forecasts = append(response.Forecasts, api.Forecast{
				Group: name, Refusal: refusal.Message, RefusalCode: refusal.Code,
			})
			continue
		}
		if v.Snapshot.Workloads == nil {
			if err := h.readCluster(ctx, v.Snapshot); err != nil {
				return response, err
			}
		}
		f, err := h.forecast(ctx, v)
		if err != nil {
			return response, err
		}
		response.Forecasts = append(response.Forecasts, f)
	}
	return response, nil
}

func (h *Handlers) readCluster(ctx context.Context, into *snapshot.Snapshot) error {
	client, err := h.Cluster(ctx)
	if err != nil {
		return err
	}
	return readEverything(ctx, client, into)
}

func (h *Handlers) forecast(ctx context.Context, v *rotation.View) (api.Forecast, error) {
	refresh, err := h.Cloud.ActiveRefresh(ctx, v.Group)
	if err != nil {
		return api.Forecast{}, err
	}
	alarms, err := h.Cloud.Alarms(ctx, v.Policy.Alarms)
	if err != nil {
		return api.Forecast{}, err
	}
	return h.withPolicyFaults(ctx, forecast.Of(v, refresh, alarms), &v.Policy), nil
}

// groupsToPlan are those named, or those with all of the tags, or else those that are enrolled.
func (h *Handlers) groupsToPlan(ctx context.Context, request api.Request) ([]string, error) {
	var groups []fleet.Group
	var err error
	switch {
	case len(request.Groups) > 0:
		groups, err = h.Cloud.GroupsNamed(ctx, request.Groups)
	case len(request.Tags) > 0:
		groups, err = h.Cloud.GroupsTagged(ctx, request.Tags)
	default:
		groups, err = h.enrolled(ctx)
	}
	// A name that was not found stays in, to be refused by name.
	names := slices.Clone(request.Groups)
	for i := range groups {
		names = append(names, groups[i].Name)
	}
	return slices.Compact(slices.Sorted(slices.Values(names))), err
}

// enrolled finds the groups that have opted in: those of this cluster, if a stack says which it is.
func (h *Handlers) enrolled(ctx context.Context) ([]fleet.Group, error) {
	tags := map[string]string{fleet.PolicyTag: ""}
	if h.ClusterName != "" {
		tags[fleet.ClusterTagPrefix+h.ClusterName] = ""
	}
	return h.Cloud.GroupsTagged(ctx, tags)
}
