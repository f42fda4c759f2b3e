package fleet

import (
	"slices"
	"strings"
	"time"
)

// Balancer is a target group or a Classic Load Balancer.
type Balancer struct {
	// Name is a target group's ARN or a Classic Load Balancer's name.
	Name    string `json:"name"`
	Classic bool   `json:"classic,omitempty"`
}

// Targets is the instances that a balancer still knows, and whether each is healthy.
type Targets struct {
	Balancer Balancer
	Healthy  map[string]bool
}

func (b Balancer) String() string {
	if b.Classic {
		return "load balancer " + b.Name
	}
	// The ARN ends in targetgroup/name/id.
	_, rest, _ := strings.Cut(b.Name, "/")
	name, _, _ := strings.Cut(rest, "/")
	return "target group " + name
}

// CompareName orders balancers by name.
func (b Balancer) CompareName(name string) int { return strings.Compare(b.Name, name) }

// SortedBalancers returns a copy in order of name.
func SortedBalancers(balancers []Balancer) []Balancer {
	return slices.SortedFunc(slices.Values(balancers), func(a, b Balancer) int { return a.CompareName(b.Name) })
}

// LongestDeregistration is the most that a load balancer can be set to wait for open requests, and a margin.
const LongestDeregistration = 65 * time.Minute

// Knows reports whether the instance is registered, or still being deregistered.
func (t Targets) Knows(instance string) bool {
	_, ok := t.Healthy[instance]
	return ok
}
