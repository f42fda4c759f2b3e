package sim

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/noderoll/noderoll/internal/api"
	"github.com/noderoll/noderoll/internal/interpreter"
	"github.com/noderoll/noderoll/internal/policy"
	"github.com/noderoll/noderoll/internal/sim/scenario"
)

// Exchange is a request to the trigger function and what came of it.
type Exchange struct {
	At     time.Time  `json:"at"`
	Group  string     `json:"group"`
	Action api.Action `json:"action"`
	api.Response
	// Error is set, in place of the response, if the function failed.
	Error string `json:"error,omitempty"`
}

const (
	requester = "the scenario"
	// repeats is how often a request is sent again when the function dies without an answer.
	repeats = 2
)

// Rotate sends the rotate request that the scenario and the options make for one of the groups.
func (w *World) Rotate(ctx context.Context, group string) (api.Response, error) {
	return w.Send(ctx, w.rotateRequest(w.group(group)))
}

// rotateAll asks for the groups in one request, as rotate --all does. A scope needs a request of its own.
func (w *World) rotateAll(ctx context.Context) {
	var requests []api.Request
	plain := -1
	for _, g := range w.groups {
		request := w.rotateRequest(g)
		switch scoped := request.Scope.ForceRefresh || len(request.Scope.Instances) > 0; {
		case scoped:
			requests = append(requests, request)
		case plain < 0:
			plain, requests = len(requests), append(requests, request)
		default:
			requests[plain].Groups = append(requests[plain].Groups, g.Name)
		}
	}
	for _, request := range requests {
		// The answer, or the failure, is in the result. One refusal stops the whole request, so it is sent again
		// without those groups.
		response, _ := w.Send(ctx, request)
		request.Group, request.Groups = "", nil
		for _, answer := range response.Groups {
			if response.Status == api.Refused && answer.Status != api.Refused {
				request.Groups = append(request.Groups, answer.Group)
			}
		}
		if len(request.Groups) > 0 {
			_, _ = w.Send(ctx, request)
		}
	}
}

func (w *World) rotateRequest(g *group) api.Request {
	request := api.Request{
		Action: api.Rotate, Group: g.Name, RequestedBy: requester, Scope: api.Scope{ForceRefresh: g.Scope.ForceRefresh},
		Policy: w.options.Policy, Overrides: policy.Overrides{MaxSurge: w.options.MaxSurge, MaxUnavailable: w.options.MaxUnavailable},
	}
	for _, index := range g.Scope.Nodes {
		request.Scope.Instances = append(request.Scope.Instances, g.first[index])
	}
	return request
}

// requestFor is the request that an event's action stands for.
func (w *World) requestFor(g *group, action scenario.Action) (request api.Request, err error) {
	request = api.Request{Action: action.Request, Group: g.Name, RequestedBy: requester}
	switch {
	case action.Request == api.Rotate || action.RotateNow:
		request = w.rotateRequest(g)
		request.Now = action.RotateNow
	case action.RequestAll != "":
		request.Action, request.Group, request.All = action.RequestAll, "", true
	case action.Skip != nil:
		request.Action = api.SkipNode
		request.Node, err = w.pick(g, action.Skip.Node)
	case action.Force != nil:
		request.Action = api.ForceNode
		request.Node, err = w.pick(g, action.Force.Node)
	case action.Set != nil:
		request.Action, request.Overrides = api.Set, *action.Set
	case action.Reject:
		request.Action, request.Image = api.Reject, g.source.lines[0].wanted.image
	}
	return request, err
}

// Send invokes the trigger function. An execution that it starts runs only when the world does.
func (w *World) Send(ctx context.Context, request api.Request) (api.Response, error) {
	exchange := Exchange{At: w.Now(), Group: request.Group, Action: request.Action}
	err := w.trigger(ctx, request, &exchange.Response)
	if err != nil {
		exchange.Error = err.Error()
	}
	w.requests = append(w.requests, exchange)
	return exchange.Response, err
}

func (w *World) trigger(ctx context.Context, request api.Request, response *api.Response) error {
	payload, err := json.Marshal(request)
	if err != nil {
		return err
	}
	sent := w.Now()
	if g := w.group(request.Group); g != nil && !request.DryRun {
		g.steered(request, w.instanceNamed(g, request.Node))
		if request.Action == api.ForceNode {
			// A rotation that a force starts has the policy of the last one.
			defer func(before policy.Policy) { g.asked.policy = before }(g.asked.policy)
		}
	}
	answer, err := w.Invoke(ctx, "trigger", payload)
	// The CLI waits for a function that is becoming active.
	for waking(err) {
		w.clock.Advance(15 * time.Second)
		answer, err = w.Invoke(ctx, "trigger", payload)
	}
	for range repeats {
		if _, died := errors.AsType[*interpreter.Error](err); died {
			answer, err = w.Invoke(ctx, "trigger", payload)
		}
	}
	// The function may have stored a rotation and then failed, so its answer does not tell.
	for _, g := range w.groups {
		named := request.All || slices.Contains(request.Named(), g.Name)
		if !named || request.Action != api.Rotate || g.stored == nil || !g.stored.StartedAt.After(sent) {
			continue
		}
		var invalid error
		if g.asked, invalid = g.ask(request, sent); invalid != nil {
			return fmt.Errorf("a rotation was started with an invalid policy: %w", invalid)
		}
	}
	if err != nil {
		return err
	}
	return json.Unmarshal(answer, response)
}

// instanceNamed is the ID of the group's instance that has this ID or node, or empty.
func (w *World) instanceNamed(g *group, name string) string {
	for instance := range w.Account.AutoScaling.Instances(g.Name) {
		node := w.Cluster.Node(instance.ID)
		if instance.ID == name || node != nil && (node.Name == name || strings.HasPrefix(node.Name, name+".")) {
			return instance.ID
		}
	}
	return ""
}

// sendQueued sends the requests that events have made.
func (w *World) sendQueued(ctx context.Context) {
	for len(w.events.requests) > 0 {
		request := w.events.requests[0]
		w.events.requests = w.events.requests[1:]
		// The answer, or the failure, is in the result.
		_, _ = w.Send(ctx, request)
	}
}
