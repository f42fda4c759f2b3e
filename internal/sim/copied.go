package sim

import (
	"maps"
	"slices"
	"strconv"

	astypes "github.com/aws/aws-sdk-go-v2/service/autoscaling/types"

	"github.com/noderoll/noderoll/internal/sim/account"
	"github.com/noderoll/noderoll/internal/sim/apps"
	"github.com/noderoll/noderoll/internal/sim/kubernetes"
	"github.com/noderoll/noderoll/internal/sim/promises"
	"github.com/noderoll/noderoll/internal/sim/scenario"
)

// asCopied gives a group that comes from a snapshot its own zones and instances. The group launches the types of those
// instances.
func (g *group) asCopied(spec account.GroupSpec) account.GroupSpec {
	if g.Copy == nil {
		return spec
	}
	line, weights := g.source.lines[0], map[string]int{}
	spec.Zones, spec.Desired, spec.Running = g.Copy.Zones, 0, nil
	if pool := spec.WarmPool; pool != nil {
		pool.MinSize = new(int32(g.Copy.WarmMin))
		if g.Copy.WarmMaxPrepared >= 0 {
			pool.MaxGroupPreparedCapacity = new(int32(g.Copy.WarmMaxPrepared))
		}
	}
	g.copied = map[string]scenario.CopiedInstance{}
	for _, i := range g.Copy.Instances {
		version := 1
		if i.Current {
			version = line.inUse
		}
		spec.Running = append(spec.Running, account.Running{
			Count: 1, ID: i.ID, Zone: i.Zone, Type: i.Type, Age: i.Age,
			Version: version, ImageID: line.versions[version-1].image,
		})
		spec.Desired += i.Weight
		g.copied[i.ID], weights[i.Type] = i, i.Weight
	}
	g.ownersDesired, spec.Min, spec.Max = spec.Desired, g.Min, g.Max
	if len(weights) > 0 {
		g.weights = slices.Sorted(maps.Values(weights))
	}
	if len(weights) < 2 && g.heaviest() == 1 {
		return spec
	}
	mixed := &astypes.LaunchTemplate{LaunchTemplateSpecification: g.source.reference(line)}
	for _, instanceType := range slices.Sorted(maps.Keys(weights)) {
		override := astypes.LaunchTemplateOverrides{InstanceType: &instanceType}
		if g.heaviest() > 1 {
			override.WeightedCapacity = new(strconv.Itoa(weights[instanceType]))
		}
		mixed.Overrides = append(mixed.Overrides, override)
	}
	spec.Template, spec.Version, spec.Mixed = "", "", &astypes.MixedInstancesPolicy{LaunchTemplate: mixed}
	return spec
}

// copiedNode is the node of an instance of such a group. A new node's name is like no real node's.
func (g *group) copiedNode(instance account.Instance) (node apps.Node, dead bool) {
	first := g.copied[instance.ID]
	if first.Node != nil {
		node = *first.Node
	} else {
		node = g.Copy.NewNode(instance.Type, instance.Zone)
		node.Name = "new-" + instance.ID
	}
	node.InstanceID, node.Zone = instance.ID, instance.Zone
	return node, first.Dead
}

// noteWithdrawn tells the checks of the copied nodes that are Ready and yet no capacity: somebody has cordoned them, or
// a DaemonSet does not work there.
func noteWithdrawn(groups groupList, cluster *kubernetes.Cluster, checker *promises.Checker) {
	for _, g := range groups {
		for id, first := range g.copied {
			if first.Node != nil && !first.Dead && !cluster.Usable(id) {
				checker.Withdrawn(id)
			}
		}
	}
}
