package account

import (
	"slices"
	"time"

	astypes "github.com/aws/aws-sdk-go-v2/service/autoscaling/types"

	"github.com/noderoll/noderoll/internal/reason"
)

type target struct {
	balancer *balancer
	instance *instance
	drained  time.Time // zero until deregistered
}

func (t *target) draining() bool { return !t.drained.IsZero() }
func (t *target) healthy() bool  { return !t.draining() && t.instance.Serving && t.instance.Alive() }

func (i *instance) target(b *balancer) *target {
	for _, t := range i.targets {
		if t.balancer == b {
			return t
		}
	}
	return nil
}

func (b *balancer) register(i *instance) {
	if old := i.target(b); old != nil {
		old.drop()
	}
	t := &target{balancer: b, instance: i}
	b.targets = append(b.targets, t)
	i.change(func() { i.targets = append(i.targets, t) })
}

// deregister returns how long the instance has yet to drain.
func (b *balancer) deregister(i *instance) time.Duration {
	t := i.target(b)
	if t == nil {
		return 0
	}
	if !t.draining() {
		i.change(func() { t.drained = b.env.now().Add(b.DeregistrationDelay) })
		i.RequestsEnd = reason.Latest(i.RequestsEnd, t.drained)
		b.env.clock.After(b.DeregistrationDelay, t.drop)
	}
	return t.drained.Sub(b.env.now())
}

func (t *target) drop() {
	b, i := t.balancer, t.instance
	same := func(other *target) bool { return other == t }
	b.targets = slices.DeleteFunc(b.targets, same)
	i.change(func() { i.targets = slices.DeleteFunc(i.targets, same) })
}

func (i *instance) registerWithGroup() {
	for _, b := range i.group.balancers {
		b.register(i)
	}
}

// deregisterFromGroup returns how long the instance has to drain from the balancers attached to its group.
func (i *instance) deregisterFromGroup() time.Duration {
	var longest time.Duration
	for _, b := range i.group.balancers {
		longest = max(longest, b.deregister(i))
	}
	if longest > 0 {
		i.activity.progress(astypes.ScalingActivityStatusCodeWaitingForELBConnectionDraining)
	}
	return longest
}
