package scenario

import (
	"cmp"

	"github.com/noderoll/noderoll/internal/policy"
	"github.com/noderoll/noderoll/internal/sim/account"
	"github.com/noderoll/noderoll/internal/strictyaml"
)

// Account is how AWS behaves where it does not say, and how awkward it is to read.
type Account struct {
	account.Assumptions
	// ReadLag is how far descriptions trail the truth.
	ReadLag policy.Duration `json:"readLag"`
	// Throttle is the share of calls, to AWS and to the cluster, that are refused for their rate.
	Throttle float64 `json:"throttle"`
	// Crashes is the share of calls after which the handler dies, and LostReplies that of writes whose reply is lost.
	Crashes     float64 `json:"crashes"`
	LostReplies float64 `json:"lostReplies"`
	// PageSize cuts every page, from AWS and from the cluster, to that many results. Zero cuts none.
	PageSize int `json:"pageSize"`
	// AutoScalingQuota is the one request quota that AWS does not document. Without it there is none.
	AutoScalingQuota *RequestQuota `json:"autoScalingQuota"`
	// OtherCallers is the share of every request quota that others use.
	OtherCallers float64 `json:"otherCallers"`
	// InstanceQuota is how many instances may run in all groups together, as under a vCPU quota. Zero is no limit.
	InstanceQuota int `json:"instanceQuota"`
}

// Validate implements document.Validator.
func (a *Account) Validate() error {
	return cmp.Or(
		share("throttle", a.Throttle), share("crashes", a.Crashes), share("lostReplies", a.LostReplies),
		within("pageSize", a.PageSize, 0, 1000), share("otherCallers", a.OtherCallers),
		within("instanceQuota", a.InstanceQuota, 0, 2*MaxNodes), bounded("readLag", a.ReadLag),
	)
}

func share(field string, value float64) error {
	if value >= 0 && value <= 1 {
		return nil
	}
	return strictyaml.Invalid(field, "%g is not a share; write a number from 0 to 1, such as 0.25", value)
}

// RequestQuota is a token bucket.
type RequestQuota struct {
	Burst     int     `json:"burst"`
	PerSecond float64 `json:"perSecond"`
}

// Validate implements document.Validator.
func (q *RequestQuota) Validate() error {
	if q.PerSecond <= 0 {
		return strictyaml.Invalid("perSecond", "is %g, so the bucket would never fill; write a rate above 0", q.PerSecond)
	}
	return within("burst", q.Burst, 1, 100000)
}
