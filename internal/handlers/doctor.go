package handlers

import (
	"context"
	"slices"

	"github.com/noderoll/noderoll/internal/api"
	"github.com/noderoll/noderoll/internal/doctor"
	"github.com/noderoll/noderoll/internal/policy"
	"github.com/noderoll/noderoll/internal/rotation"
)

func (h *Handlers) doctor() *doctor.Doctor {
	return &doctor.Doctor{
		Stack: h.Stack, ClusterName: h.ClusterName, FollowImages: h.FollowImages,
		Cloud: h.Cloud, Cluster: h.Cluster, Policy: h.Policy, Rotation: h.Store.Rotation, Running: h.Executions.Running,
		TryHook: h.Hooks.Try, Each: h.Each,
	}
}

// examine answers a doctor request. It writes nothing, and whatever it cannot read is a finding.
func (h *Handlers) examine(ctx context.Context, request api.Request) api.Response {
	return api.Response{Status: api.Examined, Checks: h.doctor().Examine(ctx, request.Groups)}
}

// Probe is a function's part in a doctor or plan request. It returns the checks that failed.
func (h *Handlers) Probe(ctx context.Context, probe doctor.Probe) []api.Check {
	return h.doctor().Answer(ctx, probe)
}

// withPolicyFaults adds what is wrong with the policy's alarms and hooks, even if no node is outdated yet.
func (h *Handlers) withPolicyFaults(ctx context.Context, f api.Forecast, p *policy.Policy) api.Forecast {
	holds, blockers := h.doctor().PolicyFaults(ctx, p)
	// The rotation's own gate names only the first missing alarm.
	f.Holds = slices.DeleteFunc(f.Holds, func(hold api.Finding) bool { return hold.Code == rotation.AlarmMissing })
	f.Holds, f.Blockers = append(holds, f.Holds...), append(blockers, f.Blockers...)
	return f
}
