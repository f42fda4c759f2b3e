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
	"github.com/noderoll/noderoll/internal/sim/account"
	"github.com/noderoll/noderoll/internal/sim/clock"
	"github.com/noderoll/noderoll/internal/sim/kubernetes"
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

// operator sends requests to the trigger function, as a person at the CLI would.
type operator struct {
	clock   *clock.Clock
	account *account.Account
	cluster *kubernetes.Cluster
	groups  groupList
	lambda  *lambda
	options Options

	// queued are the requests that wait for the running handler to return.
	queued    []api.Request
	exchanges []Exchange
}

// rotateAll asks for the groups in one request, as rotate --all does. A scope needs a request of its own.
func (o *operator) rotateAll(ctx context.Context) {
	var requests []api.Request
	plain := -1
	for _, g := range o.groups {
		request := g.rotateRequest(o.options)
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
		// The answer, or the failure, is in the result. One refusal stops the whole request, so the request is sent
		// again without those groups.
		response, _ := o.send(ctx, request)
		request.Group, request.Groups = "", nil
		for _, answer := range response.Groups {
			if response.Status == api.Refused && answer.Status != api.Refused {
				request.Groups = append(request.Groups, answer.Group)
			}
		}
		if len(request.Groups) > 0 {
			_, _ = o.send(ctx, request)
		}
	}
}

// send invokes the trigger function. An execution that the trigger starts runs only when the world does.
func (o *operator) send(ctx context.Context, request api.Request) (api.Response, error) {
	exchange := Exchange{At: o.clock.Now(), Group: request.Group, Action: request.Action}
	err := o.trigger(ctx, request, &exchange.Response)
	if err != nil {
		exchange.Error = err.Error()
	}
	o.exchanges = append(o.exchanges, exchange)
	return exchange.Response, err
}

func (o *operator) trigger(ctx context.Context, request api.Request, response *api.Response) error {
	payload, err := json.Marshal(request)
	if err != nil {
		return err
	}
	sent := o.clock.Now()
	if g := o.groups.find(request.Group); g != nil && !request.DryRun {
		g.steered(request, o.instanceNamed(g, request.Node))
		if request.Action == api.ForceNode {
			// A rotation that a force starts has the policy of the last one.
			defer func(before policy.Policy) { g.asked.policy = before }(g.asked.policy)
		}
	}
	answer, err := o.lambda.invoke(ctx, "trigger", payload)
	// The CLI waits for a function that is becoming active.
	for waking(err) {
		o.clock.Advance(15 * time.Second)
		answer, err = o.lambda.invoke(ctx, "trigger", payload)
	}
	for range repeats {
		if _, died := errors.AsType[*interpreter.Error](err); died {
			answer, err = o.lambda.invoke(ctx, "trigger", payload)
		}
	}
	// The function may have stored a rotation and then failed, so its answer does not tell.
	for _, g := range o.groups {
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
func (o *operator) instanceNamed(g *group, name string) string {
	for instance := range o.account.AutoScaling.Instances(g.Name) {
		node := o.cluster.Node(instance.ID)
		if instance.ID == name || node != nil && (node.Name == name || strings.HasPrefix(node.Name, name+".")) {
			return instance.ID
		}
	}
	return ""
}

// sendQueued sends the requests that events have made.
func (o *operator) sendQueued(ctx context.Context) {
	for len(o.queued) > 0 {
		request := o.queued[0]
		o.queued = o.queued[1:]
		// The answer, or the failure, is in the result.
		_, _ = o.send(ctx, request)
	}
}
