package sim

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/version"

	"github.com/noderoll/noderoll/internal/fleet"
	"github.com/noderoll/noderoll/internal/policy"
	"github.com/noderoll/noderoll/internal/rotation"
	"github.com/noderoll/noderoll/internal/sim/account"
	"github.com/noderoll/noderoll/internal/sim/apps"
	"github.com/noderoll/noderoll/internal/sim/clock"
	"github.com/noderoll/noderoll/internal/sim/kubernetes"
	"github.com/noderoll/noderoll/internal/sim/promises"
)

// truth is the world as the promise checks read it.
type truth struct {
	clock             *clock.Clock
	account           *account.Account
	cluster           *kubernetes.Cluster
	groups            groupList
	images            *imageCatalog
	machines          *machines
	endings           *endings
	promises          *promises.Checker
	maxExtraInstances int
	// customRBAC is set if a test's own role has taken the place of the shipped one.
	customRBAC bool
}

func (t *truth) Now() time.Time         { return t.clock.Now() }
func (t *truth) MaxExtraInstances() int { return t.maxExtraInstances }

func (t *truth) Outdated(group string) []string { return t.groups.find(group).outdated() }

func (t *truth) Rotation(group string) *rotation.Rotation { return t.groups.find(group).stored }

// Group is World.Group plus the machines that are lost and that the group still counts, until the next health check.
func (t *truth) Group(name string) fleet.Group {
	g := t.groups.describe(t.account.AutoScaling, name)
	for i := range t.account.AutoScaling.Instances(name) {
		if state := fleet.State(i.State); !i.Alive() && state.Counted() {
			g.Instances = append(g.Instances, fleet.Instance{
				ID: i.ID, Zone: i.Zone, State: state, Weight: i.Weight, LaunchedAt: i.Launched,
			})
		}
	}
	return g
}

func (t *truth) ReadLag() time.Duration { return t.account.Faults.Lag }

func (t *truth) GroupOf(id string) string {
	instance, _ := t.account.EC2.Instance(id)
	return instance.Group
}

func (t *truth) HealthyTargets(group string) (units int) {
	g := t.groups.find(group)
	switch {
	case g.LoadBalancer == nil || g.controlled():
		return 0
	case g.heaviest() == 1:
		return t.account.ELB.HealthyTargets(g.balancers[0])
	}
	for instance := range t.account.AutoScaling.Instances(group) {
		if t.account.ELB.GetsRequests(instance.ID) {
			units += instance.Weight
		}
	}
	return units
}

func (t *truth) Heaviest(group string) int { return t.groups.find(group).heaviest() }
func (t *truth) ScalesInAfterExit() bool   { return t.account.Assume.ScalesInAfterExitStandby }

func (t *truth) Told(group string, at, deadline time.Time) bool {
	return t.account.AutoScaling.Told(group, at, deadline)
}

func (t *truth) Forced(id string) bool {
	g := t.groups.find(t.GroupOf(id))
	return g != nil && (g.asked.policy.OnDrainTimeout == policy.Force || slices.Contains(g.forced, id))
}

func (t *truth) Policy(group string) policy.Policy { return t.groups.find(group).asked.policy }

func (t *truth) Instance(id string) promises.Instance {
	instance, _ := t.account.EC2.Instance(id)
	return t.describe(instance)
}

func (t *truth) Instances() []promises.Instance {
	var all []promises.Instance
	for _, g := range t.groups {
		for instance := range t.account.AutoScaling.Instances(g.Name) {
			if staying(instance) {
				all = append(all, t.describe(instance))
			}
		}
	}
	return all
}

func (t *truth) describe(instance account.Instance) promises.Instance {
	_, interrupted := t.endings.reclaims[instance.ID]
	image := t.images.behaviours[instance.ImageID]
	return promises.Instance{
		KubeletTooNew: image.KubeletVersion != "" &&
			version.MustParseGeneric(image.KubeletVersion).Minor() >
				version.MustParseGeneric(apps.KubernetesVersion).Minor(),
		ID: instance.ID, Group: instance.Group, Image: instance.ImageID, Launched: instance.Launched,
		Outdated: t.groups.find(instance.Group).outdates(instance), Standby: fleet.State(instance.State).InStandby(),
		Ending: interrupted || !staying(instance), BreaksApps: image.BreaksApps,
		Deregistered: t.groups.find(instance.Group).LoadBalancer != nil && !t.account.ELB.GetsRequests(instance.ID),
		RequestsEnd:  instance.RequestsEnd,
	}
}

func (t *truth) TargetImages(group string) []string {
	var images []string
	for _, l := range t.groups.find(group).source.lines {
		images = append(images, l.wanted.image)
	}
	return images
}

func (t *truth) NextNode(id string) *corev1.Node {
	instance, _ := t.account.EC2.Instance(id)
	instance.ID, instance.PrivateDNSName = "next", "next"
	instance.ImageID = t.groups.find(instance.Group).source.lineOf(instance).wanted.image
	node, image := t.machines.describe(instance).Object(), t.images.behaviours[instance.ImageID]
	if late := image.LateLabel; late != nil {
		node.Labels[late.Key] = late.Value
	}
	if late := image.LateResource; late != nil {
		node.Status.Allocatable[late.Name] = late.Quantity()
	}
	return node
}

func (t *truth) Extra(group string) int { return t.groups.find(group).extra() }

func (t *truth) MayDip(group string) bool {
	_, unavailable := t.Policy(group).Limits(t.promises.OwnerDesired(group))
	return unavailable > 0
}

func (t *truth) ZonesEven(group string) bool {
	settings, _ := t.account.AutoScaling.Settings(group)
	counts := make([]int, len(settings.AvailabilityZones))
	for instance := range t.account.AutoScaling.Instances(group) {
		// A copy of a real group may have an instance in a zone that the group has given up.
		zone := slices.Index(settings.AvailabilityZones, instance.Zone)
		if zone >= 0 && fleet.State(instance.State).Counted() {
			counts[zone] += instance.Weight
		}
	}
	return len(counts) == 0 || slices.Max(counts)-slices.Min(counts) <= t.groups.find(group).heaviest()
}

func (t *truth) Hooked(group string) bool { return t.groups.find(group).LifecycleHook != nil }

// RestartsWithheld is never true of the shipped role: rights that the role lacks are noderoll's own omission.
func (t *truth) RestartsWithheld() bool {
	used, unused := t.cluster.Grants()
	return t.customRBAC && !slices.Contains(slices.Concat(used, unused), "patch apps/deployments")
}
