package sim

import (
	"strings"
	"time"

	"golang.org/x/time/rate"

	"github.com/noderoll/noderoll/internal/sim/account"
	"github.com/noderoll/noderoll/internal/sim/clock"
	"github.com/noderoll/noderoll/internal/sim/scenario"
)

// quotaWindow is the time over which noderoll's share of a quota is measured.
const quotaWindow = time.Minute

const targetGroupReads = "elasticloadbalancing v2"

// quotas are the account's token buckets, which noderoll shares with other callers.
type quotas struct {
	settings scenario.Account
	buckets  map[string]*bucket
	// peakShare is the most of any quota that noderoll has taken in one window.
	peakShare float64
	// throttled counts noderoll's refused calls, and starved those of others.
	throttled, starved int
}

type bucket struct {
	*rate.Limiter
	// calls are the times of noderoll's within the last window.
	calls []time.Time
}

// bucketOf finds the bucket of an action, such as ec2:DescribeInstances, or nil if there is no limit.
func (q *quotas) bucketOf(call *account.Call) *bucket {
	service, _, _ := strings.Cut(call.Action, ":")
	switch {
	case service == "autoscaling" && q.settings.AutoScalingQuota != nil:
		return q.bucket(service, q.settings.AutoScalingQuota.Burst, q.settings.AutoScalingQuota.PerSecond)
	case service == "ec2" && call.Writes:
		return q.bucket(call.Action, 50, 5)
	case service == "ec2":
		return q.bucket(call.Action, 100, 20)
	case service == "elasticloadbalancing" && strings.Contains(call.Action, "Target"):
		return q.targetGroups()
	case service == "elasticloadbalancing":
		return q.bucket(service, 40, 10)
	case service == "cloudwatch":
		return q.bucket(call.Action, 9, 9)
	case service == "ssm" && !call.Writes:
		return q.bucket(service, 40, 40)
	}
	return nil
}

func (q *quotas) targetGroups() *bucket { return q.bucket(targetGroupReads, 40, 10) }

func (q *quotas) bucket(name string, burst int, perSecond float64) *bucket {
	if q.buckets[name] == nil {
		q.buckets[name] = &bucket{Limiter: rate.NewLimiter(rate.Limit(perSecond), burst)}
	}
	return q.buckets[name]
}

// admit takes a token for a call of noderoll's.
func (q *quotas) admit(call *account.Call, now time.Time) bool {
	b := q.bucketOf(call)
	if b == nil {
		return true
	}
	for len(b.calls) > 0 && now.Sub(b.calls[0]) > quotaWindow {
		b.calls = b.calls[1:]
	}
	b.calls = append(b.calls, now)
	q.peakShare = max(q.peakShare, float64(len(b.calls))/(float64(b.Burst())+float64(b.Limit())*quotaWindow.Seconds()))
	if !b.AllowN(now, 1) {
		q.throttled++
		return false
	}
	return true
}

// admitOther takes a token for somebody else's call.
func (q *quotas) admitOther(b *bucket, now time.Time) bool {
	if !b.AllowN(now, 1) {
		q.starved++
		return false
	}
	return true
}

// startOtherCallers has others take their share of every quota that noderoll has touched, in even steps.
func (q *quotas) startOtherCallers(c *clock.Clock) {
	const step = 100 * time.Millisecond
	share, owed := q.settings.OtherCallers, map[*bucket]float64{}
	var call func()
	call = func() {
		for _, b := range q.buckets {
			for owed[b] += share * float64(b.Limit()) * step.Seconds(); owed[b] >= 1; owed[b]-- {
				q.admitOther(b, c.Now())
			}
		}
		c.After(step, call)
	}
	if share > 0 {
		call()
	}
}
