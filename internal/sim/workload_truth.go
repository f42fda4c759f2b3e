package sim

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/version"

	"github.com/noderoll/noderoll/internal/sim/apps"

	"github.com/noderoll/noderoll/internal/fleet"
	"github.com/noderoll/noderoll/internal/sim/account"
	"github.com/noderoll/noderoll/internal/sim/promises"
)

func (t truth) Instance(id string) promises.Instance {
	instance, _ := t.Account.EC2.Instance(id)
	return t.describe(instance)
}

func (t truth) Instances() []promises.Instance {
	var all []promises.Instance
	for _, g := range t.groups {
		for instance := range t.Account.AutoScaling.Instances(g.Name) {
			if staying(instance) {
				all = append(all, t.describe(instance))
			}
		}
	}
	return all
}

func (t truth) describe(instance account.Instance) promises.Instance {
	_, interrupted := t.reclaims[instance.ID]
	image := t.images[instance.ImageID]
	return promises.Instance{
		KubeletTooNew: image.KubeletVersion != "" &&
			version.MustParseGeneric(image.KubeletVersion).Minor() > version.MustParseGeneric(apps.KubernetesVersion).Minor(),
		ID: instance.ID, Group: instance.Group, Image: instance.ImageID, Launched: instance.Launched,
		Outdated: t.group(instance.Group).outdates(instance), Standby: fleet.State(instance.State).InStandby(),
		Ending: interrupted || !staying(instance), BreaksApps: image.BreaksApps,
		Deregistered: t.group(instance.Group).LoadBalancer != nil && !t.Account.ELB.GetsRequests(instance.ID),
		RequestsEnd:  instance.RequestsEnd,
	}
}

func (t truth) TargetImages(group string) []string {
	var images []string
	for _, l := range t.group(group).source.lines {
		images = append(images, l.wanted.image)
	}
	return images
}

func (t truth) NextNode(id string) *corev1.Node {
	instance, _ := t.Account.EC2.Instance(id)
	instance.ID, instance.PrivateDNSName = "next", "next"
	instance.ImageID = t.group(instance.Group).source.lineOf(instance).wanted.image
	node, image := t.machine(instance).Object(), t.images[instance.ImageID]
	if late := image.LateLabel; late != nil {
		node.Labels[late.Key] = late.Value
	}
	if late := image.LateResource; late != nil {
		node.Status.Allocatable[late.Name] = late.Quantity()
	}
	return node
}

func (t truth) Extra(group string) int { return t.group(group).extra(t.Account) }

func (t truth) MayDip(group string) bool {
	_, unavailable := t.Policy(group).Limits(t.promises.OwnerDesired(group))
	return unavailable > 0
}

func (t truth) ZonesEven(group string) bool {
	settings, _ := t.Account.AutoScaling.Settings(group)
	counts := make([]int, len(settings.AvailabilityZones))
	for instance := range t.Account.AutoScaling.Instances(group) {
		// A copy of a real group may have an instance in a zone that the group has given up.
		zone := slices.Index(settings.AvailabilityZones, instance.Zone)
		if zone >= 0 && fleet.State(instance.State).Counted() {
			counts[zone] += instance.Weight
		}
	}
	return len(counts) == 0 || slices.Max(counts)-slices.Min(counts) <= t.group(group).heaviest()
}

func (t truth) Hooked(group string) bool { return t.group(group).LifecycleHook != nil }

// RestartsWithheld is never true of the shipped role: rights that it lacks are noderoll's own omission.
func (t truth) RestartsWithheld() bool {
	used, unused := t.Cluster.Grants()
	return t.options.RBAC != nil && !slices.Contains(slices.Concat(used, unused), "patch apps/deployments")
}
