// Package wiring builds the handlers from their surroundings: a Lambda's environment, or a local run's.
package wiring

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"strconv"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/arn"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/eventbridge"
	lambdaapi "github.com/aws/aws-sdk-go-v2/service/lambda"
	"github.com/aws/aws-sdk-go-v2/service/sns"
	"k8s.io/client-go/rest"

	"github.com/noderoll/noderoll/internal/cloud"
	"github.com/noderoll/noderoll/internal/doctor"
	"github.com/noderoll/noderoll/internal/handlers"
	"github.com/noderoll/noderoll/internal/handlers/executions"
	"github.com/noderoll/noderoll/internal/hook"
	"github.com/noderoll/noderoll/internal/kube"
	"github.com/noderoll/noderoll/internal/notify"
	"github.com/noderoll/noderoll/internal/parallel"
	"github.com/noderoll/noderoll/internal/quota"
	"github.com/noderoll/noderoll/internal/rollout"
	"github.com/noderoll/noderoll/internal/store"
)

// Host is what a process gives the handlers.
type Host struct {
	Getenv func(string) string
	AWS    aws.Config
	Now    func() time.Time
	Each   parallel.Each
	// WaitUntil, if set, takes the place of a timer. It returns early if the context ends.
	WaitUntil func(context.Context, time.Time)
	// TuneCluster, if set, may change how the cluster is reached.
	TuneCluster func(*rest.Config)
	// HookClient, if set, carries the calls of hooks and of other functions, which can take minutes.
	HookClient aws.HTTPClient
	Log        *slog.Logger
}

// onWallClock drops the monotonic reading from the host's times. That clock may stand still while a function is
// frozen or a laptop sleeps, and tokens, leases and deadlines run out meanwhile.
func (h Host) onWallClock() Host {
	now := h.Now
	h.Now = func() time.Time { return now().Round(0) }
	return h
}

// lambda is a client whose calls can take minutes.
func (h Host) lambda() *lambdaapi.Client {
	settings := h.AWS
	settings.HTTPClient = cmp.Or(h.HookClient, settings.HTTPClient)
	return lambdaapi.NewFromConfig(settings)
}

// Handler builds the named function of a stack from its environment. It makes no call.
func Handler(name string, host Host) (Function, error) {
	p, err := ForStack(host)
	if err != nil {
		return nil, err
	}
	if handler := Bind(name, p); handler != nil {
		return handler, nil
	}
	return nil, fmt.Errorf("there is no function called %s", name)
}

// Parts are what all the handlers of a process share. The methods build the handlers, so that a function links only
// the one that it runs.
type Parts struct {
	host   Host
	quotas *quota.Pacer
	// paced is the host's AWS settings, held to the request quotas.
	paced   aws.Config
	cloud   *cloud.Client
	cluster func(context.Context) (*kube.Client, error)
	store   *store.Store
	hooks   hook.Caller
	// runner names this stack or machine.
	runner string

	// Only a stack has these.
	stack                 doctor.Stack
	clusterName           string
	notifier              *cloud.Notifier
	limits                rollout.Limits
	followImages, metrics bool
	fencingDelay          time.Duration

	// Only a local run has these.
	ledgerName      string
	localExecutions executions.Machine
}

// ForStack builds the parts from the environment that a stack gives its functions.
func ForStack(host Host) (*Parts, error) {
	required := []string{"NODEROLL_STACK", "NODEROLL_CLUSTER", "NODEROLL_STATE_MACHINE", "NODEROLL_EVACUATION_MACHINE"}
	for _, variable := range required {
		if host.Getenv(variable) == "" {
			return nil, fmt.Errorf("the environment variable %s is not set", variable)
		}
	}
	host = host.onWallClock()
	stack := host.Getenv("NODEROLL_STACK")
	p := common(host)
	p.runner, p.clusterName, p.fencingDelay = "stack "+stack, host.Getenv("NODEROLL_CLUSTER"), handlers.Timeout
	p.store = store.New(store.NewDynamo(dynamodb.NewFromConfig(host.AWS), stack+"-state"))
	p.stack = stackOf(host)
	if err := p.automate(); err != nil {
		return nil, err
	}
	p.hooks.ScriptFunction = stack + "-run-script"
	if secret := host.Getenv("NODEROLL_KUBECONFIG_SECRET"); secret != "" {
		p.cluster = connector(host, fromSecret(host, secret))
	} else {
		p.cluster = connector(host, fromEKS(host, p.clusterName))
	}
	return p, nil
}

// automate adds what lets a stack work unasked.
func (p *Parts) automate() error {
	host := p.host
	p.followImages = host.Getenv("NODEROLL_FOLLOW_IMAGES") == "true"
	p.metrics = host.Getenv("NODEROLL_METRICS") == "true"
	if topic := host.Getenv("NODEROLL_TOPIC"); topic != "" {
		where, err := arn.Parse(topic)
		if err != nil {
			return fmt.Errorf("the environment variable NODEROLL_TOPIC: %w", err)
		}
		p.notifier = &cloud.Notifier{
			Events: eventbridge.NewFromConfig(host.AWS), SNS: sns.NewFromConfig(host.AWS), Topic: topic,
			Origin: notify.Origin{
				Account: where.AccountID, Region: where.Region, Stack: p.stack.Name, Cluster: p.clusterName,
			},
		}
	}
	groups, groupsErr := strconv.Atoi(host.Getenv("NODEROLL_MAX_GROUPS"))
	extra, extraErr := strconv.Atoi(host.Getenv("NODEROLL_MAX_EXTRA_INSTANCES"))
	if err := errors.Join(groupsErr, extraErr); err != nil {
		return fmt.Errorf("the stack's MaxGroups and MaxExtraInstances must be whole numbers: %w", err)
	}
	p.limits = rollout.Limits{Groups: groups, ExtraInstances: extra}
	return nil
}

// Local builds the parts for a run in this process.
func Local(host Host, cluster *rest.Config, state *store.Store, machine executions.Machine) *Parts {
	// Even without a host name, the runner's name differs from every stack's.
	hostname, _ := os.Hostname()
	host = host.onWallClock()
	p := common(host)
	p.runner, p.store, p.localExecutions = "a local run on "+hostname, state, machine
	if cluster != nil {
		p.ledgerName = fmt.Sprintf("#%x", sha256.Sum256([]byte(cluster.Host)))
	}
	p.cluster = connector(host, func(context.Context) (*rest.Config, error) { return rest.CopyConfig(cluster), nil })
	return p
}

func common(host Host) *Parts {
	if host.WaitUntil == nil {
		host.WaitUntil = waitUntil
	}
	quotas := quota.NewPacer(host.Now, host.WaitUntil)
	paced := quotas.Pace(host.AWS)
	return &Parts{
		host: host, quotas: quotas, paced: paced, cloud: cloud.New(paced, host.Each),
		hooks: hook.Caller{Lambda: host.lambda()},
	}
}

func waitUntil(ctx context.Context, t time.Time) {
	select {
	case <-time.After(time.Until(t)):
	case <-ctx.Done():
	}
}
