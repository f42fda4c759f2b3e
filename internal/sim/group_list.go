package sim

import (
	"slices"

	"github.com/noderoll/noderoll/internal/fleet"
	"github.com/noderoll/noderoll/internal/sim/account"
)

// groupList has the groups in the order of the scenario.
type groupList []*group

// find is nil if no group has the name.
func (l groupList) find(name string) *group {
	if i := slices.IndexFunc(l, func(g *group) bool { return g.Name == name }); i >= 0 {
		return l[i]
	}
	return nil
}

func (l groupList) names() []string {
	var names []string
	for _, g := range l {
		names = append(names, g.Name)
	}
	return names
}

// extra is how many instances, in all groups together, the owners have not asked for.
func (l groupList) extra() (instances int) {
	for _, g := range l {
		instances += g.extra()
	}
	return instances
}

// describe also knows a group that a test has created in the account, and that is not in the list.
func (l groupList) describe(autoScaling *account.AutoScaling, name string) fleet.Group {
	if g := l.find(name); g != nil {
		return g.describe()
	}
	return describeGroup(autoScaling, name)
}

func (l groupList) followTemplates() {
	for _, g := range l {
		g.followTemplate()
	}
}
