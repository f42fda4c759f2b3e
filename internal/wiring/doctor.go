package wiring

import (
	"context"
	"encoding/json"

	"github.com/aws/aws-sdk-go-v2/service/eks"

	"github.com/noderoll/noderoll/internal/api"
	"github.com/noderoll/noderoll/internal/cloud"
	"github.com/noderoll/noderoll/internal/doctor"
)

func stackOf(host Host) doctor.Stack {
	name := host.Getenv("NODEROLL_STACK")
	return doctor.Stack{
		Name: name, Region: host.AWS.Region, Secret: host.Getenv("NODEROLL_KUBECONFIG_SECRET"),
		Endpoint: func(ctx context.Context) (cloud.Endpoint, error) {
			return cloud.ClusterEndpoint(ctx, eks.NewFromConfig(host.AWS), host.Getenv("NODEROLL_CLUSTER"))
		},
		Ask: func(ctx context.Context, probe doctor.Probe) ([]api.Check, error) {
			return cloud.Invoke[[]api.Check](ctx, host.lambda(), name+"-"+probe.Function, probeRequest{&probe})
		},
	}
}

// doctor can answer probes. To examine the whole stack, the trigger adds Policy and Running.
func (p *Parts) doctor() *doctor.Doctor {
	return &doctor.Doctor{
		Stack: p.stack, ClusterName: p.clusterName, FollowImages: p.followImages, Cloud: p.cloud, Cluster: p.cluster,
		Rotation: p.store.Rotation, TryHook: p.hooks.Try, Each: p.host.Each,
	}
}

// probeRequest is what a function may be sent in place of its own input.
type probeRequest struct {
	Probe *doctor.Probe `json:"probe"`
}

// probed is a function that also answers probes.
type probed struct {
	Function
	doctor *doctor.Doctor
}

func (p probed) Invoke(ctx context.Context, payload []byte) ([]byte, error) {
	var request probeRequest
	if json.Unmarshal(payload, &request) == nil && request.Probe != nil {
		return json.Marshal(p.doctor.Answer(ctx, *request.Probe))
	}
	return p.Function.Invoke(ctx, payload)
}
