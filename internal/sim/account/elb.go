package account

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"
)

// ELB is Elastic Load Balancing: target groups and classic load balancers.
type ELB struct {
	env       *Environment
	ec2       *EC2
	balancers catalog[*balancer]
}

// Balancer is a target group of instances, or a classic load balancer.
type Balancer struct {
	Name    string
	Classic bool
	// DeregistrationDelay is how long a target drains. AWS's default is five minutes.
	DeregistrationDelay time.Duration
}

type balancer struct {
	Balancer
	env     *Environment
	arn     string
	targets []*target
	healthy int
}

// CreateBalancer adds a balancer, unless there is one of that name, and returns a target group's ARN or a classic
// balancer's name.
func (s *ELB) CreateBalancer(spec Balancer) string {
	if b, exists := s.balancers.get(spec.Name); exists {
		return cmp.Or(b.arn, b.Name)
	}
	b := &balancer{env: s.env, Balancer: spec}
	s.balancers.put(spec.Name, b)
	if spec.Classic {
		return spec.Name
	}
	b.arn = s.env.ARN("elasticloadbalancing", fmt.Sprintf("targetgroup/%s/%016x", spec.Name, s.env.random.Uint64()))
	return b.arn
}

// balancer finds a balancer by its name or ARN.
func (s *ELB) balancer(reference string) (*balancer, bool) {
	if path := strings.Split(reference, "/"); len(path) == 3 {
		b, ok := s.balancers.get(path[1])
		return b, ok && b.arn == reference
	}
	return s.balancers.get(reference)
}

// HealthyTargets counts, in constant time, the targets that a balancer sends new requests to.
func (s *ELB) HealthyTargets(balancer string) int {
	if b, ok := s.balancer(balancer); ok {
		return b.healthy
	}
	return 0
}

// GetsRequests reports whether some balancer sends the instance new requests.
func (s *ELB) GetsRequests(id string) (gets bool) {
	_ = s.ec2.withInstance(id, func(i *instance) { gets = slices.ContainsFunc(i.targets, (*target).healthy) })
	return gets
}

// SetServing says whether an instance passes health checks. A launched instance does not until told to.
func (s *ELB) SetServing(id string, serving bool) error {
	return s.ec2.withInstance(id, func(i *instance) { i.change(func() { i.Serving = serving }) })
}

// RegisterTarget registers an instance, as a controller in the cluster would.
func (s *ELB) RegisterTarget(name, id string) error {
	return s.withTarget(name, id, (*balancer).register)
}

// DeregisterTarget starts to drain an instance, as a controller in the cluster would.
func (s *ELB) DeregisterTarget(name, id string) error {
	return s.withTarget(name, id, func(b *balancer, i *instance) { b.deregister(i) })
}

func (s *ELB) withTarget(name, id string, do func(*balancer, *instance)) error {
	b, ok := s.balancer(name)
	if !ok {
		return fmt.Errorf("no balancer %q", name)
	}
	return s.ec2.withInstance(id, func(i *instance) { do(b, i) })
}

// balancersNamed finds the named balancers of one kind, or all of that kind if none is named.
func (s *ELB) balancersNamed(classic bool, references ...string) ([]*balancer, error) {
	if len(references) == 0 {
		return slices.DeleteFunc(slices.Clone(s.balancers.all), func(b *balancer) bool {
			return b.Classic != classic
		}), nil
	}
	var found []*balancer
	for _, reference := range references {
		switch b, ok := s.balancer(reference); {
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
