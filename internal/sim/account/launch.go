package account

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/aws/aws-sdk-go-v2/aws"
	astypes "github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
)

// launch starts an instance in the first of the zones that has room. It returns nil if none has.
func (a *Account) launch(g *group, zones []string, cause string) *instance {
	if i := a.promote(g, zones[0], cause); i != nil {
		return i
	}
	i, err := a.design(g, Running{})
	if err != nil {
		a.launchFailed(g, zones[0], cause, err.Error())
		return nil
	}
	if a.atInstanceQuota() {
		a.launchFailed(g, zones[0], cause, "You have requested more vCPU capacity than your current vCPU limit allows. Launching EC2 instance failed.")
		return nil
	}
	if d := g.AvailabilityZoneDistribution; d != nil && d.CapacityDistributionStrategy == astypes.CapacityDistributionStrategyBalancedOnly {
		zones = zones[:1]
	}
	failing := g.failure.Message != "" && g.counts.Alive >= g.failure.Beyond
	room := slices.IndexFunc(zones, func(zone string) bool { return !failing || cmp.Or(g.failure.Zone, zone) != zone })
	if room != 0 {
		a.launchFailed(g, zones[0], cause, g.failure.Message)
	}
	if room < 0 {
		return nil
	}
	i.Zone, i.Launched = zones[room], a.now()
	i.State, i.Machine = astypes.LifecycleStatePending, ec2types.InstanceStateNamePending
	cause += a.capacities(g.counts.Capacity, g.counts.Capacity+i.Weight)
	a.admit(i)
	a.started(i, cause)
	return i
}

func (a *Account) started(i *instance, cause string) {
	a.begin(i, "Launching a new EC2 instance: ", cause, astypes.ScalingActivityStatusCodePreInService)
	a.unlessMoved(i, a.Timings.InService, func() { a.booted(i) })
	tell(a.On.Launched, i.Instance)
}

func (a *Account) atInstanceQuota() bool {
	if a.Faults.InstanceQuota == 0 {
		return false
	}
	running := 0
	for _, g := range a.groups.all {
		running += g.counts.Alive
	}
	return running >= a.Faults.InstanceQuota
}

// design works out what the group would launch now, except where wanted says otherwise.
func (a *Account) design(g *group, wanted Running) (*instance, error) {
	i := &instance{group: g, Instance: Instance{Group: g.name, Weight: 1, Protected: aws.ToBool(g.NewInstancesProtectedFromScaleIn)}}
	i.setTag("aws:autoscaling:groupName", g.name)
	if name := cmp.Or(wanted.LaunchConfiguration, aws.ToString(g.LaunchConfigurationName)); name != "" {
		configuration, ok := a.configurations.get(name)
		if !ok {
			return nil, fmt.Errorf("launch configuration %s does not exist", name)
		}
		i.LaunchConfiguration, i.ImageID, i.Type = name, *configuration.ImageId, *configuration.InstanceType
	} else if err := a.designFromTemplate(i, wanted); err != nil {
		return nil, err
	}
	for _, tag := range g.Tags {
		if aws.ToBool(tag.PropagateAtLaunch) {
			i.setTag(*tag.Key, *tag.Value)
		}
	}
	imageID, err := a.resolveImage(cmp.Or(wanted.ImageID, i.ImageID))
	if err != nil {
		return nil, err
	}
	if image, ok := a.images.get(imageID); !ok || image.State != ec2types.ImageStateAvailable {
		return nil, errors.New("The image id '[" + imageID + "]' does not exist or is not available") //nolint:staticcheck // AWS's wording
	}
	i.ImageID, i.Type = imageID, cmp.Or(wanted.Type, i.Type)
	return i, nil
}

func (a *Account) designFromTemplate(i *instance, wanted Running) error {
	override := a.chooseOverride(i.group, wanted.Type)
	reference := cmp.Or(override.LaunchTemplateSpecification, i.group.baseTemplate())
	t, err := a.template(reference.LaunchTemplateId, reference.LaunchTemplateName)
	if err != nil {
		return err
	}
	version := aws.ToString(reference.Version)
	if wanted.Version != 0 {
		version = strconv.Itoa(wanted.Version)
	}
	number, err := t.number(version)
	if err != nil {
		return err
	}
	data := t.versions[number-1].LaunchTemplateData
	i.TemplateID, i.TemplateName, i.TemplateVersion = t.id, t.name, number
	i.ImageID, i.imageOverridden = aws.ToString(cmp.Or(override.ImageId, data.ImageId)), override.ImageId != nil
	i.Type = cmp.Or(aws.ToString(override.InstanceType), string(data.InstanceType))
	if i.weighted = override.WeightedCapacity != nil; i.weighted {
		i.Weight, _ = strconv.Atoi(*override.WeightedCapacity) // checked when the policy was set
	}
	i.setTag("aws:ec2launchtemplate:id", t.id)
	i.setTag("aws:ec2launchtemplate:version", strconv.Itoa(number))
	for _, specification := range data.TagSpecifications {
		if specification.ResourceType == ec2types.ResourceTypeInstance {
			for _, tag := range specification.Tags {
				i.setTag(aws.ToString(tag.Key), aws.ToString(tag.Value))
			}
		}
	}
	return nil
}

// chooseOverride picks the override of the wanted type, or else any: AWS chooses by price and spare capacity.
func (a *Account) chooseOverride(g *group, instanceType string) astypes.LaunchTemplateOverrides {
	if g.MixedInstancesPolicy == nil || len(g.MixedInstancesPolicy.LaunchTemplate.Overrides) == 0 {
		return astypes.LaunchTemplateOverrides{}
	}
	overrides := g.MixedInstancesPolicy.LaunchTemplate.Overrides
	for _, override := range overrides {
		if instanceType != "" && aws.ToString(override.InstanceType) == instanceType {
			return override
		}
	}
	return overrides[a.random.IntN(len(overrides))]
}

func (i *instance) setTag(key, value string) {
	i.tags = slices.DeleteFunc(i.tags, func(tag ec2types.Tag) bool { return *tag.Key == key })
	i.tags = append(i.tags, ec2types.Tag{Key: &key, Value: &value})
}

// admit gives a designed instance its identity and makes it a member.
func (a *Account) admit(i *instance) {
	i.group.members = append(i.group.members, i)
	a.identify(i)
}

func (a *Account) identify(i *instance) {
	n := len(a.instances.all)
	x, y, z := n/250/256, n/250%256, n%250+4
	for taken := i.ID == ""; taken; _, taken = a.instances.get(i.ID) {
		i.ID = a.newID("i")
	}
	i.PrivateIP = fmt.Sprintf("10.%d.%d.%d", x, y, z)
	i.PrivateDNSName = fmt.Sprintf("ip-10-%d-%d-%d.%s.compute.internal", x, y, z, a.region)
	a.instances.put(i.ID, i)
	i.count(+1)
	i.past.record(a, i.Instance)
}

func (a *Account) booted(i *instance) {
	if i.Alive() {
		a.change(i, func() { i.Machine = ec2types.InstanceStateNameRunning })
	}
	a.runHooks(i, launching, func(abandoned bool) {
		if abandoned {
			a.terminate(i, Ending{Reason: LaunchAbandoned}, "an instance was taken out of service in response to a launch failure.")
			return
		}
		a.putInService(i)
	})
}

func (a *Account) putInService(i *instance) {
	a.move(i, astypes.LifecycleStateInService)
	if !i.group.suspended("AddToLoadBalancer") {
		a.registerWithGroup(i)
	}
	a.progress(i.activity, astypes.ScalingActivityStatusCodeSuccessful)
	a.review(i.group)
}
