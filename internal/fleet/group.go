// Package fleet describes Auto Scaling groups and their instances, free of SDK types.
package fleet

import (
	"cmp"
	"slices"
	"strings"
	"time"
)

// The tags that noderoll reads or writes on a group.
const (
	// PolicyTag enrols a group. Its value names the policy.
	PolicyTag = "noderoll.io/policy"
	// ClaimTag is on a group while it is being rotated. Its value names the rotation.
	ClaimTag = "noderoll.io/rotation"
	// ClusterTagPrefix, followed by a cluster's name, says whose nodes a group holds.
	ClusterTagPrefix = "kubernetes.io/cluster/"
)

// The Auto Scaling processes that matter to a rotation.
const (
	AddToLoadBalancer = "AddToLoadBalancer"
	AZRebalance       = "AZRebalance"
	Launch            = "Launch"
	Terminate         = "Terminate"
)

// Group is an Auto Scaling group at one moment.
type Group struct {
	Name              string
	Min, Desired, Max int
	Tags              map[string]string
	Zones             []string
	Suspended         []string
	Instances         []Instance
	// Balancers are the load balancers attached to the group itself.
	Balancers []Balancer
	// Spec is what the group is set to launch, aliases unresolved.
	Spec Spec

	Deleting bool
	// Weights are those that its instances have or may get. It has none unless capacity is counted in other units than
	// instances.
	Weights []int
	// WarmPool is nil if it has none. Warm are the instances in it, and are read together with EC2's facts.
	WarmPool *WarmPool
	Warm     []Instance
	// CapacityRebalance is set if the group replaces a Spot instance that is at risk by itself.
	CapacityRebalance bool
	// Lattice is set if a VPC Lattice target group is attached.
	Lattice bool
	// Operator is the AWS service that alone may change the group, if any.
	Operator string
}

// Heaviest is the most capacity units that one instance is known to count for.
func (g Group) Heaviest() int { return slices.Max(append([]int{1}, g.Weights...)) }

// UnequalWeights is true if one instance may not fill the place of another.
func (g Group) UnequalWeights() bool {
	return len(g.Weights) > 0 && slices.Min(g.Weights) != g.Heaviest()
}

// VPC is that of its instances. It is empty until EC2 has listed one.
func (g Group) VPC() (vpc string) {
	for i := range g.Instances {
		vpc = cmp.Or(vpc, g.Instances[i].VPC)
	}
	return vpc
}

// IsSuspended reports whether the process is suspended, by anyone.
func (g Group) IsSuspended(process string) bool { return slices.Contains(g.Suspended, process) }

// HasTag reports whether the group has a tag with that key.
func (g Group) HasTag(key string) bool {
	_, ok := g.Tags[key]
	return ok
}

// Clusters lists the clusters that the group's tags name.
func (g Group) Clusters() []string {
	var names []string
	for key := range g.Tags {
		if name, ok := strings.CutPrefix(key, ClusterTagPrefix); ok {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

// Instance is a member of a group.
type Instance struct {
	ID, Zone, Type string
	State          State
	// Weight is how many capacity units the instance counts for, in a group that has weights.
	Weight int
	// Unhealthy is Auto Scaling's verdict, which knows nothing of Kubernetes.
	Unhealthy bool
	// Source is what the instance was launched from.
	Source Source
	// LaunchedAt is zero, and Source.Image empty, until EC2 lists the instance.
	LaunchedAt time.Time
	// VPC is empty until EC2 lists the instance.
	VPC string
	// Address is its private IP address.
	Address string
	// LeftByUpgradeManager is set on an instance that carries upgrade-manager's state tag.
	LeftByUpgradeManager bool
}

// Machine is what EC2 says of an instance, which need not be in a group.
type Machine struct {
	Image string
	// Ended is set once it is shutting down, or has been terminated.
	Ended bool
}

// Units is how much of the group's desired capacity the instance provides.
func (i *Instance) Units() int { return max(1, i.Weight) }

// State is an instance's lifecycle state.
type State string

// The states that noderoll acts on.
const (
	InService       State = "InService"
	EnteringStandby State = "EnteringStandby"
	Standby         State = "Standby"
)

// InStandby is true in Standby and on the way there.
func (s State) InStandby() bool { return s == Standby || s == EnteringStandby }

// Leaving is true once the instance is on its way out of the group.
func (s State) Leaving() bool {
	return strings.HasPrefix(string(s), "Terminat") || strings.HasPrefix(string(s), "Detach")
}

// Warm is true of an instance in a warm pool.
func (s State) Warm() bool { return strings.HasPrefix(string(s), "Warmed:") }

// Counted is true of an instance that counts towards desired capacity.
func (s State) Counted() bool { return !s.InStandby() && !s.Leaving() }

// ReadLag is how long a read of Auto Scaling or EC2 may trail a write.
const ReadLag = time.Minute

// Refresh is an instance refresh that has not finished.
type Refresh struct{ ID, Status string }

// StandbyLimit is the most instances in one call to enter or leave Standby. AWS documents 20; upgrade-manager
// found it safer to stay one below.
const StandbyLimit = 19
