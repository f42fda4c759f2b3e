package account

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	astypes "github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancing"
	elbtypes "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancing/types"
	elbv2 "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	elbv2types "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"

	"github.com/noderoll/noderoll/internal/reason"
)

// Balancer is a target group of instances, or a classic load balancer.
type Balancer struct {
	Name    string
	Classic bool
	// DeregistrationDelay is how long a target drains. AWS's default is five minutes.
	DeregistrationDelay time.Duration
}

type balancer struct {
	Balancer
	arn     string
	targets []*target
	healthy int
}

type target struct {
	balancer *balancer
	instance *instance
	drained  time.Time // zero until deregistered
}

func (t *target) draining() bool { return !t.drained.IsZero() }
func (t *target) healthy() bool  { return !t.draining() && t.instance.Serving && t.instance.Alive() }

// CreateBalancer adds a balancer, unless there is one of that name, and returns a target group's ARN or a classic balancer's name.
func (a *Account) CreateBalancer(spec Balancer) string {
	if b, exists := a.balancers.get(spec.Name); exists {
		return cmp.Or(b.arn, b.Name)
	}
	b := &balancer{Balancer: spec}
	a.balancers.put(spec.Name, b)
	if spec.Classic {
		return spec.Name
	}
	b.arn = a.ARN("elasticloadbalancing", fmt.Sprintf("targetgroup/%s/%016x", spec.Name, a.random.Uint64()))
	return b.arn
}

// balancer finds a balancer by its name or ARN.
func (a *Account) balancer(reference string) (*balancer, bool) {
	if path := strings.Split(reference, "/"); len(path) == 3 {
		b, ok := a.balancers.get(path[1])
		return b, ok && b.arn == reference
	}
	return a.balancers.get(reference)
}

// HealthyTargets counts, in constant time, the targets that a balancer sends new requests to.
func (a *Account) HealthyTargets(balancer string) int {
	if b, ok := a.balancer(balancer); ok {
		return b.healthy
	}
	return 0
}

// GetsRequests reports whether some balancer sends the instance new requests.
func (a *Account) GetsRequests(id string) (gets bool) {
	_ = a.withInstance(id, func(i *instance) { gets = slices.ContainsFunc(i.targets, (*target).healthy) })
	return gets
}

// SetServing says whether an instance passes health checks. A launched instance does not until told to.
func (a *Account) SetServing(id string, serving bool) error {
	return a.withInstance(id, func(i *instance) { a.change(i, func() { i.Serving = serving }) })
}

// RegisterTarget registers an instance, as a controller in the cluster would.
func (a *Account) RegisterTarget(balancer, id string) error {
	return a.withTarget(balancer, id, a.register)
}

// DeregisterTarget starts to drain an instance, as a controller in the cluster would.
func (a *Account) DeregisterTarget(name, id string) error {
	return a.withTarget(name, id, func(b *balancer, i *instance) { a.deregister(b, i) })
}

func (a *Account) withTarget(name, id string, do func(*balancer, *instance)) error {
	b, ok := a.balancer(name)
	if !ok {
		return fmt.Errorf("no balancer %q", name)
	}
	return a.withInstance(id, func(i *instance) { do(b, i) })
}

func (i *instance) target(b *balancer) *target {
	for _, t := range i.targets {
		if t.balancer == b {
			return t
		}
	}
	return nil
}

func (a *Account) register(b *balancer, i *instance) {
	if old := i.target(b); old != nil {
		a.dropTarget(old)
	}
	t := &target{balancer: b, instance: i}
	b.targets = append(b.targets, t)
	a.change(i, func() { i.targets = append(i.targets, t) })
}

// deregister returns how long the instance has yet to drain.
func (a *Account) deregister(b *balancer, i *instance) time.Duration {
	t := i.target(b)
	if t == nil {
		return 0
	}
	if !t.draining() {
		a.change(i, func() { t.drained = a.now().Add(b.DeregistrationDelay) })
		i.RequestsEnd = reason.Latest(i.RequestsEnd, t.drained)
		a.clock.After(b.DeregistrationDelay, func() { a.dropTarget(t) })
	}
	return t.drained.Sub(a.now())
}

func (a *Account) dropTarget(dropped *target) {
	b, i := dropped.balancer, dropped.instance
	same := func(t *target) bool { return t == dropped }
	b.targets = slices.DeleteFunc(b.targets, same)
	a.change(i, func() { i.targets = slices.DeleteFunc(i.targets, same) })
}

func (g *group) balancerReferences() []string {
	return slices.Concat(g.TargetGroupARNs, g.LoadBalancerNames)
}

func (a *Account) registerWithGroup(i *instance) {
	for _, reference := range i.group.balancerReferences() {
		b, _ := a.balancer(reference)
		a.register(b, i)
	}
}

// deregisterFromGroup returns how long the instance has to drain from the balancers attached to its group.
func (a *Account) deregisterFromGroup(i *instance) time.Duration {
	var longest time.Duration
	for _, reference := range i.group.balancerReferences() {
		b, _ := a.balancer(reference)
		longest = max(longest, a.deregister(b, i))
	}
	if longest > 0 {
		a.progress(i.activity, astypes.ScalingActivityStatusCodeWaitingForELBConnectionDraining)
	}
	return longest
}

// balancersNamed finds the named balancers of one kind, or all of that kind if none is named.
func (a *Account) balancersNamed(classic bool, references ...string) ([]*balancer, error) {
	if len(references) == 0 {
		return slices.DeleteFunc(slices.Clone(a.balancers.all), func(b *balancer) bool { return b.Classic != classic }), nil
	}
	var found []*balancer
	for _, reference := range references {
		switch b, ok := a.balancer(reference); {
		case ok && b.Classic == classic:
			found = append(found, b)
		case classic:
			return nil, refusal("LoadBalancerNotFound", "There is no ACTIVE Load Balancer named '%s'", reference)
		default:
			return nil, refusal("TargetGroupNotFound", "Target group '%s' not found", reference)
		}
	}
	return found, nil
}

func (a *Account) describeTargetGroups(in *elbv2.DescribeTargetGroupsInput) (*elbv2.DescribeTargetGroupsOutput, error) {
	found, err := a.balancersNamed(false, slices.Concat(in.TargetGroupArns, in.Names)...)
	if err != nil {
		return nil, err
	}
	out := &elbv2.DescribeTargetGroupsOutput{}
	out.TargetGroups, out.NextMarker, err = page(a, found, paging{in.Marker, in.PageSize, 400, 400}, func(b *balancer) (elbv2types.TargetGroup, bool) {
		return elbv2types.TargetGroup{
			TargetGroupArn: &b.arn, TargetGroupName: &b.Name, TargetType: elbv2types.TargetTypeEnumInstance,
			LoadBalancerArns: []string{strings.Replace(b.arn, "targetgroup/", "loadbalancer/net/", 1)},
		}, true
	})
	return out, err
}

func (a *Account) describeTargetHealth(in *elbv2.DescribeTargetHealthInput) (*elbv2.DescribeTargetHealthOutput, error) {
	found, err := a.balancersNamed(false, aws.ToString(in.TargetGroupArn))
	if err != nil {
		return nil, err
	}
	asked := in.Targets
	if len(asked) == 0 {
		for _, t := range found[0].targets {
			asked = append(asked, elbv2types.TargetDescription{Id: &t.instance.ID})
		}
	}
	out := &elbv2.DescribeTargetHealthOutput{}
	for _, description := range asked {
		out.TargetHealthDescriptions = append(out.TargetHealthDescriptions,
			elbv2types.TargetHealthDescription{Target: &description, TargetHealth: a.targetHealth(found[0], description.Id)})
	}
	return out, nil
}

func (a *Account) targetHealth(b *balancer, id *string) *elbv2types.TargetHealth {
	var t *target
	if i, ok := a.instances.get(aws.ToString(id)); ok {
		t = i.target(b)
	}
	switch {
	case t == nil:
		return &elbv2types.TargetHealth{State: elbv2types.TargetHealthStateEnumUnused, Reason: elbv2types.TargetHealthReasonEnumNotRegistered}
	case t.draining():
		return &elbv2types.TargetHealth{State: elbv2types.TargetHealthStateEnumDraining, Reason: elbv2types.TargetHealthReasonEnumDeregistrationInProgress}
	case t.healthy():
		return &elbv2types.TargetHealth{State: elbv2types.TargetHealthStateEnumHealthy}
	}
	return &elbv2types.TargetHealth{State: elbv2types.TargetHealthStateEnumUnhealthy, Reason: elbv2types.TargetHealthReasonEnumFailedHealthChecks}
}

func (b *balancer) classicInstances() []elbtypes.Instance {
	var instances []elbtypes.Instance
	for _, t := range b.targets {
		instances = append(instances, elbtypes.Instance{InstanceId: &t.instance.ID})
	}
	return instances
}

func (a *Account) describeClassicBalancers(in *elb.DescribeLoadBalancersInput) (*elb.DescribeLoadBalancersOutput, error) {
	found, err := a.balancersNamed(true, in.LoadBalancerNames...)
	if err != nil {
		return nil, err
	}
	out := &elb.DescribeLoadBalancersOutput{}
	out.LoadBalancerDescriptions, out.NextMarker, err = page(a, found, paging{in.Marker, in.PageSize, 400, 400},
		func(b *balancer) (elbtypes.LoadBalancerDescription, bool) {
			return elbtypes.LoadBalancerDescription{LoadBalancerName: &b.Name, Instances: b.classicInstances()}, true
		})
	return out, err
}

func (a *Account) describeClassicHealth(in *elb.DescribeInstanceHealthInput) (*elb.DescribeInstanceHealthOutput, error) {
	found, err := a.balancersNamed(true, aws.ToString(in.LoadBalancerName))
	if err != nil {
		return nil, err
	}
	asked := in.Instances
	if len(asked) == 0 {
		asked = found[0].classicInstances()
	}
	out := &elb.DescribeInstanceHealthOutput{}
	for _, i := range asked {
		state, description := "OutOfService", "Instance has failed health checks."
		switch a.targetHealth(found[0], i.InstanceId).State {
		case elbv2types.TargetHealthStateEnumHealthy:
			state, description = "InService", "N/A"
		case elbv2types.TargetHealthStateEnumDraining:
			state, description = "InService", "Instance deregistration currently in progress."
		case elbv2types.TargetHealthStateEnumUnused:
			description = "Instance is not currently registered with the LoadBalancer."
		default:
		}
		out.InstanceStates = append(out.InstanceStates, elbtypes.InstanceState{InstanceId: i.InstanceId, State: &state, Description: &description})
	}
	return out, nil
}
