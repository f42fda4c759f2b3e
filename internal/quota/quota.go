// Package quota spaces out calls to AWS. An account's request quotas are shared with cluster-autoscaler, load balancer
// controllers and whatever else runs there, so noderoll keeps to less than half of each.
package quota

import (
	"context"
	"maps"
	"strings"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awsmiddleware "github.com/aws/aws-sdk-go-v2/aws/middleware"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/smithy-go/middleware"
)

const (
	// share leaves room below a half for the sweep and for hook drains, which run beside an execution.
	share = 0.4
	// penalty follows a throttled call, which shows that the quota is smaller or busier than assumed.
	penalty = 2 * time.Second
)

// limit is a token bucket of AWS's.
type limit struct {
	size, perSecond float64
	// perAction is set if each action of the service has a bucket of its own.
	perAction bool
}

// limits are by the SDK's name for the service. Auto Scaling's is not documented, and is taken to be like EC2's.
var limits = map[string]limit{
	"Auto Scaling":              {size: 100, perSecond: 20},
	"CloudWatch":                {size: 9, perSecond: 9, perAction: true},
	"EC2":                       {size: 100, perSecond: 20, perAction: true},
	"Elastic Load Balancing":    {size: 40, perSecond: 10},
	"Elastic Load Balancing v2": {size: 40, perSecond: 10},
	"SSM":                       {size: 40, perSecond: 40},
}

// ec2Writes is the smaller bucket of EC2's actions that change something.
var ec2Writes = limit{size: 50, perSecond: 5, perAction: true}

// Spent says, by bucket, when noderoll's share of it will be whole again.
type Spent map[string]time.Time

// Pacer holds calls back.
type Pacer struct {
	now       func() time.Time
	waitUntil func(context.Context, time.Time)

	mu    sync.Mutex
	spent Spent
}

// NewPacer starts with every bucket full. waitUntil returns early if its context ends.
func NewPacer(now func() time.Time, waitUntil func(context.Context, time.Time)) *Pacer {
	return &Pacer{now: now, waitUntil: waitUntil, spent: Spent{}}
}

// Pace returns the configuration with every attempt of every call held back as needed.
func (p *Pacer) Pace(config aws.Config) aws.Config {
	config = config.Copy()
	config.APIOptions = append(config.APIOptions[:len(config.APIOptions):len(config.APIOptions)],
		func(stack *middleware.Stack) error {
			return stack.Finalize.Insert(middleware.FinalizeMiddlewareFunc("Quota", p.attempt), "Retry", middleware.After)
		})
	return config
}

func (p *Pacer) attempt(
	ctx context.Context, in middleware.FinalizeInput, next middleware.FinalizeHandler,
) (middleware.FinalizeOutput, middleware.Metadata, error) {
	bucket, action := awsmiddleware.GetServiceID(ctx), awsmiddleware.GetOperationName(ctx)
	l, limited := limits[bucket]
	if !limited {
		return next.HandleFinalize(ctx, in)
	}
	if bucket == "EC2" && !strings.HasPrefix(action, "Describe") {
		l = ec2Writes
	}
	if l.perAction {
		bucket += " " + action
	}
	interval := time.Duration(float64(time.Second) / (share * l.perSecond))
	burst := time.Duration(share*l.size) * interval
	p.waitUntil(ctx, p.spend(bucket, p.now(), interval).Add(-burst))
	out, metadata, err := next.HandleFinalize(ctx, in)
	if retry.IsErrorThrottles(retry.DefaultThrottles).IsErrorThrottle(err).Bool() {
		p.spend(bucket, p.now().Add(burst+penalty), 0)
	}
	return out, metadata, err
}

// spend puts off the time at which the bucket is whole, counting from no earlier than from.
func (p *Pacer) spend(bucket string, from time.Time, cost time.Duration) time.Time {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.spent[bucket].After(from) {
		from = p.spent[bucket]
	}
	p.spent[bucket] = from.Add(cost)
	return p.spent[bucket]
}

// Resume takes over what the execution's last step has spent, since each step is a process of its own.
func (p *Pacer) Resume(spent Spent) {
	for bucket, until := range spent {
		p.spend(bucket, until, 0)
	}
}

// Spent is what the next step must take over.
func (p *Pacer) Spent() Spent {
	p.mu.Lock()
	defer p.mu.Unlock()
	now := p.now()
	maps.DeleteFunc(p.spent, func(_ string, until time.Time) bool { return until.Before(now) })
	return maps.Clone(p.spent)
}
