// Package query answers the requests that only read: plan, snapshot and inventory.
package query

import (
	"context"
	"errors"
	"slices"

	"github.com/noderoll/noderoll/internal/api"
	"github.com/noderoll/noderoll/internal/cloud"
	"github.com/noderoll/noderoll/internal/doctor"
	"github.com/noderoll/noderoll/internal/forecast"
	"github.com/noderoll/noderoll/internal/handlers/inspect"
	"github.com/noderoll/noderoll/internal/handlers/reads"
	"github.com/noderoll/noderoll/internal/policy"
	"github.com/noderoll/noderoll/internal/rotation"
)

// Planner says what rotations would do.
type Planner struct {
	Read      *reads.Reader
	Cloud     *cloud.Client
	Inspector *inspect.Inspector
	Doctor    *doctor.Doctor
}

// Plan answers a plan request.
func (q *Planner) Plan(ctx context.Context, request api.Request) (api.Response, error) {
	groups, err := q.Read.Selected(ctx, request)
	if errors.Is(err, cloud.ErrNoGroup) {
		return api.Refuse("%v", err), nil
	}
	if err != nil {
		return api.Response{}, err
	}
	response := api.Response{Status: api.Planned}
	p, err := q.Inspector.Proposer(ctx, groups)
	if err != nil {
		return response, err
	}
	for _, name := range groups {
		v, refusal, err := p.Propose(ctx, name, request, nil)
		if err != nil {
			return response, err
		}
		if v == nil {
			response.Forecasts = append(response.Forecasts, api.Forecast{
				Group: name, Refusal: refusal.Message, RefusalCode: refusal.Code,
			})
			continue
		}
		if v.Reading.Workloads == nil {
			if err := q.Read.Contents(ctx, v.Reading); err != nil {
				return response, err
			}
		}
		f, err := q.forecast(ctx, v)
		if err != nil {
			return response, err
		}
		response.Forecasts = append(response.Forecasts, f)
	}
	return response, nil
}

// Forecasts are those of proposed rotations, whose views share one reading.
func (q *Planner) Forecasts(ctx context.Context, views []*rotation.View) (forecasts []api.Forecast, err error) {
	for i, v := range views {
		if i == 0 {
			if err := q.Read.Contents(ctx, v.Reading); err != nil {
				return nil, err
			}
		}
		f, err := q.forecast(ctx, v)
		if err != nil {
			return nil, err
		}
		forecasts = append(forecasts, f)
	}
	return forecasts, nil
}

func (q *Planner) forecast(ctx context.Context, v *rotation.View) (api.Forecast, error) {
	refresh, err := q.Cloud.ActiveRefresh(ctx, v.Group)
	if err != nil {
		return api.Forecast{}, err
	}
	alarms, err := q.Cloud.Alarms(ctx, v.Policy.Alarms)
	if err != nil {
		return api.Forecast{}, err
	}
	return q.withPolicyFaults(ctx, forecast.Of(v, refresh, alarms), &v.Policy), nil
}

// withPolicyFaults adds what is wrong with the policy's alarms and hooks, even if no node is outdated yet.
func (q *Planner) withPolicyFaults(ctx context.Context, f api.Forecast, p *policy.Policy) api.Forecast {
	holds, blockers := q.Doctor.PolicyFaults(ctx, p)
	// The rotation's own gate names only the first missing alarm.
	f.Holds = slices.DeleteFunc(f.Holds, func(hold api.Finding) bool { return hold.Code == rotation.AlarmMissing })
	f.Holds, f.Blockers = append(holds, f.Holds...), append(blockers, f.Blockers...)
	return f
}
