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
	"github.com/aws/aws-sdk-go-v2/service/sfn"
	"github.com/aws/aws-sdk-go-v2/service/sns"
	"github.com/aws/aws-sdk-go-v2/service/ssm"
	"k8s.io/client-go/rest"

	"github.com/noderoll/noderoll/internal/cloud"
	"github.com/noderoll/noderoll/internal/handlers"
	"github.com/noderoll/noderoll/internal/hook"
	"github.com/noderoll/noderoll/internal/notify"
	"github.com/noderoll/noderoll/internal/parallel"
	"github.com/noderoll/noderoll/internal/quota"
	"github.com/noderoll/noderoll/internal/rollout"
	"github.com/noderoll/noderoll/internal/store"
	"github.com/noderoll/noderoll/statemachine"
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
	s, err := ForStack(host)
	if err != nil {
		return nil, err
	}
	if handler := Bind(name, s); handler != nil {
		return handler, nil
	}
	return nil, fmt.Errorf("there is no function called %s", name)
}

// ForStack builds the handlers from the environment that a stack gives its functions.
func ForStack(host Host) (*handlers.Handlers, error) {
	required := []string{"NODEROLL_STACK", "NODEROLL_CLUSTER", "NODEROLL_STATE_MACHINE", "NODEROLL_EVACUATION_MACHINE"}
	for _, variable := range required {
		if host.Getenv(variable) == "" {
			return nil, fmt.Errorf("the environment variable %s is not set", variable)
		}
	}
	host = host.onWallClock()
	stack := host.Getenv("NODEROLL_STACK")
	s := common(host)
	s.Runner, s.ClusterName, s.FencingDelay = "stack "+stack, host.Getenv("NODEROLL_CLUSTER"), handlers.Timeout
	s.Store = store.New(store.NewDynamo(dynamodb.NewFromConfig(host.AWS), stack+"-state"))
	s.Executions = cloud.Machine[statemachine.Pass]{
		Client: sfn.NewFromConfig(host.AWS), ARN: host.Getenv("NODEROLL_STATE_MACHINE"),
	}
	s.Stack = stackOf(host)
	if err := automate(s, host); err != nil {
		return nil, err
	}
	s.Hooks.ScriptFunction = stack + "-run-script"
	if secret := host.Getenv("NODEROLL_KUBECONFIG_SECRET"); secret != "" {
		s.Cluster = connector(host, fromSecret(host, secret))
	} else {
		s.Cluster = connector(host, fromEKS(host, s.ClusterName))
	}
	return s, nil
}

// automate adds what lets a stack work unasked.
func automate(s *handlers.Handlers, host Host) error {
	s.Evacuations = cloud.Machine[statemachine.EvacuationPass]{
		Client: sfn.NewFromConfig(host.AWS), ARN: host.Getenv("NODEROLL_EVACUATION_MACHINE"),
	}
	s.LaterSweeps = cloud.Machine[statemachine.LaterSweep]{
		Client: s.Evacuations.Client, ARN: host.Getenv("NODEROLL_SWEEP_MACHINE"),
	}
	s.FollowImages, s.Metrics = host.Getenv("NODEROLL_FOLLOW_IMAGES") == "true", host.Getenv("NODEROLL_METRICS") == "true"
	if topic := host.Getenv("NODEROLL_TOPIC"); topic != "" {
		where, err := arn.Parse(topic)
		if err != nil {
			return fmt.Errorf("the environment variable NODEROLL_TOPIC: %w", err)
		}
		s.Notifier = &cloud.Notifier{
			Events: eventbridge.NewFromConfig(host.AWS), SNS: sns.NewFromConfig(host.AWS), Topic: topic,
			Origin: notify.Origin{
				Account: where.AccountID, Region: where.Region, Stack: host.Getenv("NODEROLL_STACK"), Cluster: s.ClusterName,
			},
		}
	}
	groups, groupsErr := strconv.Atoi(host.Getenv("NODEROLL_MAX_GROUPS"))
	extra, extraErr := strconv.Atoi(host.Getenv("NODEROLL_MAX_EXTRA_INSTANCES"))
	if err := errors.Join(groupsErr, extraErr); err != nil {
		return fmt.Errorf("the stack's MaxGroups and MaxExtraInstances must be whole numbers: %w", err)
	}
	s.Limits = rollout.Limits{Groups: groups, ExtraInstances: extra}
	return nil
}

// Local builds the handlers for a run in this process.
func Local(host Host, cluster *rest.Config, state *store.Store, executions handlers.Executions) *handlers.Handlers {
	// Even without a host name, the runner's name differs from every stack's.
	machine, _ := os.Hostname()
	host = host.onWallClock()
	s := common(host)
	s.Runner, s.Store, s.Executions = "a local run on "+machine, state, executions
	if cluster != nil {
		s.LedgerName = fmt.Sprintf("#%x", sha256.Sum256([]byte(cluster.Host)))
	}
	s.Cluster = connector(host, func(context.Context) (*rest.Config, error) { return rest.CopyConfig(cluster), nil })
	return s
}

func common(host Host) *handlers.Handlers {
	if host.WaitUntil == nil {
		host.WaitUntil = waitUntil
	}
	quotas := quota.NewPacer(host.Now, host.WaitUntil)
	paced := quotas.Pace(host.AWS)
	parameters := ssm.NewFromConfig(paced)
	parameter := func(ctx context.Context, name string) (string, error) { return cloud.Parameter(ctx, parameters, name) }
	return &handlers.Handlers{
		Automation: handlers.Automation{Parameter: parameter},
		Cloud:      cloud.New(paced, host.Each), Quotas: quotas,
		Hooks:  hook.Caller{Lambda: host.lambda()},
		Policy: cloud.Policies{Client: parameters}.Get,
		Now:    host.Now, Each: host.Each, Log: host.Log,
	}
}

func waitUntil(ctx context.Context, t time.Time) {
	select {
	case <-time.After(time.Until(t)):
	case <-ctx.Done():
	}
}
