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
	// InstanceQuota is how many instances may run in all groups together, as under a vCPU quota. Zero is no limit.
	InstanceQuota int `json:"instanceQuota"`
}

// Validate implements document.Validator.
func (a *Account) Validate() error {
	return cmp.Or(
		share("throttle", a.Throttle), share("crashes", a.Crashes), share("lostReplies", a.LostReplies),
		within("pageSize", a.PageSize, 0, 1000), within("instanceQuota", a.InstanceQuota, 0, 2*MaxNodes), bounded("readLag", a.ReadLag),
	)
}

func share(field string, value float64) error {
	if value >= 0 && value <= 1 {
		return nil
	}
	return strictyaml.Invalid(field, "%g is not a share; write a number from 0 to 1, such as 0.25", value)
}
