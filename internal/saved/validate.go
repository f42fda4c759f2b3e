package saved

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"unicode"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/noderoll/noderoll/internal/cluster"
	"github.com/noderoll/noderoll/internal/fleet"
)

const (
	// maxSeconds keeps sums of nanoseconds within an int64.
	maxSeconds = 366 * 24 * 60 * 60
	// These are AWS's limits.
	maxWeight, maxDeregistrationSeconds = 999, 3600
	// The simulator makes each load balancer and each warm instance.
	maxBalancers, maxWarm = 10_000, 100_000
)

// names finds a name that is missing, repeated or not plain text.
type names map[[2]string]bool

func (n names) add(what, name string) error {
	if name == "" || name[len(name)-1] == '/' {
		return fmt.Errorf("some %s has no name", what)
	}
	if strings.ContainsFunc(name, unicode.IsControl) {
		return fmt.Errorf("%s %.200q has a control character in its name", what, name)
	}
	if n[[2]string{what, name}] {
		return fmt.Errorf("%s %.200q is there twice", what, name)
	}
	n[[2]string{what, name}] = true
	return nil
}

// validate checks that the parts fit together. What Kubernetes would refuse is found when the objects are made.
func (s *Snapshot) validate() error {
	switch {
	case s.Format < 1:
		return fmt.Errorf("there is no format %d", s.Format)
	case s.TakenAt.IsZero():
		return errors.New("takenAt is missing")
	case len(s.Groups) == 0:
		return errors.New("it has no group")
	}
	seen, nodes := names{}, s.nodeNames()
	first := within("maxExtraInstances", s.MaxExtraInstances, math.MaxInt32)
	note := func(what, name string, fault error) {
		if fault != nil {
			fault = fmt.Errorf("%s %.200q: %w", what, name, fault)
		}
		first = cmp.Or(first, seen.add(what, name), fault)
	}
	for _, g := range s.Groups {
		note("group", g.Name, g.validate())
		for _, i := range g.Instances {
			note("instance", i.ID, i.validate())
		}
	}
	for _, n := range s.Nodes {
		note("node", n.Name, n.validate())
	}
	for _, w := range s.Workloads {
		note("workload", string(w.ID()), w.validate())
		for _, pod := range w.Pods {
			note("pod", w.Namespace+"/"+pod.Name, pod.validate(len(w.Templates), nodes))
		}
	}
	for _, b := range s.Budgets {
		note("budget", b.Namespace+"/"+b.Name, validateName(b.Namespace))
	}
	for _, v := range s.Volumes {
		note("volume", v.Name, nil)
	}
	return first
}

func (g *Group) validate() error {
	switch {
	case g.Refusal != "":
		return nil
	case g.Policy == nil:
		return errors.New("policy is missing")
	case len(g.Zones) == 0 || slices.Contains(g.Zones, ""):
		return errors.New("a zone is missing")
	}
	balancer, pool := cmp.Or(g.Balancer, &Balancer{}), cmp.Or(g.WarmPool, &WarmPool{})
	delay := *cmp.Or(balancer.DeregistrationSeconds, new(int))
	err := cmp.Or(within("max", g.Max, math.MaxInt32), within("min", g.Min, g.Max),
		within("balancer.count", balancer.Count, maxBalancers),
		within("balancer.deregistrationSeconds", delay, maxDeregistrationSeconds))
	for _, process := range g.Suspended {
		err = cmp.Or(err, sameCase(process, fleet.AddToLoadBalancer, fleet.AZRebalance, fleet.Launch, fleet.Terminate))
	}
	if err != nil || g.WarmPool == nil {
		return err
	}
	if pool.MaxPrepared < 0 {
		return within("the warm pool's size", max(pool.Min, g.Max), maxWarm)
	}
	return within("the warm pool's size", max(pool.Min, pool.MaxPrepared), maxWarm)
}

func (i *Instance) validate() error {
	if i.Zone == "" || i.Type == "" {
		return errors.New("zone or type is missing")
	}
	return within("weight", i.Weight, maxWeight)
}

func (n *Node) validate() error {
	for _, taint := range n.Taints {
		switch taint.Effect {
		case corev1.TaintEffectNoSchedule, corev1.TaintEffectPreferNoSchedule, corev1.TaintEffectNoExecute:
		default:
			return fmt.Errorf("a taint has the effect %.40q, which Kubernetes does not know", taint.Effect)
		}
	}
	return cmp.Or(validateName(n.Name), validateResources(n.Allocatable))
}

func (w *Workload) validate() error {
	if len(w.Templates) == 0 || len(w.Pods) == 0 && w.Kind != cluster.DaemonSetKind {
		return errors.New("templates or pods are missing")
	}
	err := cmp.Or(validateName(w.Namespace), within("runSeconds", w.RunSeconds, math.MaxInt32),
		sameCase(w.Kind, cluster.DeploymentKind, cluster.StatefulSetKind, cluster.DaemonSetKind, cluster.JobKind,
			cluster.ReplicaSetKind))
	for _, t := range w.Templates {
		err = cmp.Or(err, validateResources(t.Requests))
	}
	return err
}

func (p *Pod) validate(templates int, nodes sets.Set[string]) error {
	if p.Node != "" && !nodes.Has(p.Node) {
		return fmt.Errorf("there is no node %.200q", p.Node)
	}
	return cmp.Or(validateName(p.Name), within("template", p.Template, templates-1),
		within("startSeconds", *cmp.Or(p.StartSeconds, new(int)), maxSeconds))
}

// validateName is for the names that go into the path of a request.
func validateName(name string) error {
	if len(validation.IsDNS1123Subdomain(name)) > 0 {
		return fmt.Errorf("%.200q is not a name that Kubernetes allows", name)
	}
	return nil
}

func validateResources(list Resources) error {
	for _, name := range sets.List(sets.KeySet(list)) {
		if quantity := list[name]; quantity.Sign() < 0 {
			return fmt.Errorf("%.80s is out of range", name)
		}
	}
	return nil
}

// sameCase refuses a known name in the wrong case, which would be taken for another.
func sameCase(name string, known ...string) error {
	for _, right := range known {
		if name != right && strings.EqualFold(name, right) {
			return fmt.Errorf("%q must be written %s", name, right)
		}
	}
	return nil
}

func within(field string, value, most int) error {
	if value < 0 || value > most {
		return fmt.Errorf("%s is %d, which is not from 0 to %d", field, value, most)
	}
	return nil
}
