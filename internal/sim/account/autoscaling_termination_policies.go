package account

import (
	"cmp"

	"github.com/aws/aws-sdk-go-v2/aws"
)

// victim is the instance that scale-in takes next: from the fullest zone, and then by termination policy.
func (s *scaler) victim() *instance {
	g := s.group
	var first *instance
	for _, i := range g.members {
		if !i.inService() || i.Protected || g.counts.Capacity-i.Weight < g.desired() {
			continue
		}
		if i.atRisk {
			return i
		}
		if first == nil || cmp.Or(cmp.Compare(g.perZone[first.Zone], g.perZone[i.Zone]), g.byPolicy(i, first)) < 0 {
			first = i
		}
	}
	return first
}

func (g *group) byPolicy(x, y *instance) int {
	older := x.Launched.Compare(y.Launched)
	switch g.TerminationPolicies[0] {
	case "OldestInstance":
		return older
	case "NewestInstance":
		return -older
	}
	return cmp.Or(cmp.Compare(g.freshness(x), g.freshness(y)), older)
}

// freshness ranks launch configurations below other templates, and those below versions of the group's template.
func (g *group) freshness(i *instance) int {
	switch current := g.baseTemplate(); {
	case i.LaunchConfiguration != "" && i.LaunchConfiguration != aws.ToString(g.LaunchConfigurationName):
		return -2
	case i.LaunchConfiguration != "":
		return -1
	case current == nil || i.TemplateID != aws.ToString(current.LaunchTemplateId):
		return 0
	}
	return i.TemplateVersion
}
