// Package scenario reads the files that describe a simulation: groups, apps, a policy and things that happen.
package scenario

import (
	"cmp"
	"path/filepath"
	"slices"
	"time"

	"github.com/noderoll/noderoll/internal/policy"
	"github.com/noderoll/noderoll/internal/sim/apps"
	"github.com/noderoll/noderoll/internal/strictyaml"
)

// The limits of a scenario.
const (
	MaxNodes  = 5000
	MaxGroups = 50
	MaxEvents = 1000
	// MaxTime bounds the time limit and every other length of time but an instance's age.
	MaxTime = 30 * 24 * time.Hour
)

// DefaultGroup is the name of the group that the key nodes makes.
const DefaultGroup = "workers"

// Scenario is one simulation.
type Scenario struct {
	// Nodes is short for one group of this size with every default.
	Nodes  *int       `json:"nodes"`
	Groups []Group    `json:"groups"`
	Apps   []apps.App `json:"apps"`
	// Manifests are files of Kubernetes objects, by their paths from the scenario's own file.
	Manifests []string      `json:"manifests"`
	Quotas    []apps.Quota  `json:"quotas"`
	Policy    policy.Policy `json:"policy"`
	// Automation is nil unless the stack is to run by itself.
	Automation *Automation `json:"automation"`
	// Access is how the functions reach the cluster.
	Access    Access      `json:"access"`
	Hooks     HookAnswers `json:"hooks"`
	Account   Account     `json:"account"`
	Functions Functions   `json:"functions"`
	// Alarms are the CloudWatch alarms that exist. None is firing at first.
	Alarms     []string    `json:"alarms"`
	Autoscaler *Autoscaler `json:"autoscaler"`
	Events     []Event     `json:"events"`
	// TimeLimit is the simulated time after which the run is given up.
	TimeLimit policy.Duration `json:"timeLimit"`

	// ManifestObjects are what Parse found in Manifests.
	ManifestObjects []apps.Object `json:"-"`
}

// Access is eks or kubeconfig.
type Access string

// The ways to reach a cluster.
const (
	// EKS signs a token with each function's role.
	EKS Access = "eks"
	// Kubeconfig reads one from Secrets Manager.
	Kubeconfig Access = "kubeconfig"
)

// HookAnswers says what the policy's hooks answer. Their code is never run.
type HookAnswers struct {
	BeforeDrain    HookAnswer `json:"beforeDrain"`
	AfterDrain     HookAnswer `json:"afterDrain"`
	AfterWait      HookAnswer `json:"afterWait"`
	AfterTerminate HookAnswer `json:"afterTerminate"`
}

// HookAnswer is "done" unless a field says otherwise.
type HookAnswer struct {
	// NotYetFor is how long after its first call for a node the hook answers "not yet".
	NotYetFor policy.Duration `json:"notYetFor"`
	// Failed makes the last answer "failed".
	Failed  bool   `json:"failed"`
	Message string `json:"message"`
}

// Load reads and validates a file. Errors are of type *strictyaml.Error.
func Load(path string) (Scenario, error) {
	data, err := strictyaml.ReadFile(path)
	if err != nil {
		return Scenario{}, err
	}
	return Parse(path, data)
}

// Parse is Load for text, which errors call name. Manifests are looked for beside name.
func Parse(name string, data []byte) (Scenario, error) {
	s := Scenario{Policy: policy.Default(), Access: EKS, TimeLimit: policy.Duration{Duration: 48 * time.Hour}}
	doc, err := strictyaml.One(name, data)
	if err != nil {
		return Scenario{}, err
	}
	if err := doc.Decode(&s); err != nil {
		return Scenario{}, err
	}
	if err := s.readManifests(filepath.Dir(name)); err != nil {
		return Scenario{}, doc.Locate(err)
	}
	if s.Nodes != nil {
		s.Groups, s.Nodes = s.groups(), nil
	}
	return s, nil
}

// groups spells out the key nodes.
func (s *Scenario) groups() []Group {
	if s.Nodes == nil {
		return s.Groups
	}
	var group Group
	group.SetDefaults()
	group.Nodes = *s.Nodes
	group.Finish(map[string]bool{"nodes": true})
	return []Group{group}
}

// NodeCount is how many nodes the cluster starts with.
func (s *Scenario) NodeCount() int {
	count := 0
	for _, group := range s.groups() {
		count += group.Nodes
	}
	return count
}

// Group finds a group by name. The empty name is the first group's.
func (s *Scenario) Group(name string) (Group, bool) {
	groups := s.groups()
	i := slices.IndexFunc(groups, func(g Group) bool { return name == "" || g.Name == name })
	if i < 0 {
		return Group{}, false
	}
	return groups[i], true
}

// Validate implements strictyaml.Validator. It checks what no part can check alone.
func (s *Scenario) Validate() error {
	if err := s.validateSize(); err != nil {
		return err
	}
	for i, group := range s.Groups {
		if slices.ContainsFunc(s.Groups[:i], func(g Group) bool { return g.Name == group.Name }) {
			return strictyaml.Invalid(strictyaml.Index("groups", i)+".name",
				"an earlier group is named %q too; rename one", group.Name)
		}
	}
	if err := apps.Validate(s.Apps, s.NodeCount()); err != nil {
		return err
	}
	for i, event := range s.Events {
		if err := event.validateIn(s); err != nil {
			return strictyaml.Under(strictyaml.Index("events", i), err)
		}
	}
	return cmp.Or(s.validateAutomation(), strictyaml.OneOf("access", s.Access, EKS, Kubeconfig),
		lasting("timeLimit", s.TimeLimit))
}

func (s *Scenario) validateSize() error {
	switch {
	case s.Nodes == nil && len(s.Groups) == 0:
		return strictyaml.Invalid("nodes", "is missing; write a number of nodes, or list groups")
	case s.Nodes != nil && len(s.Groups) > 0:
		return strictyaml.Invalid("nodes", "cannot stand beside groups; give each group its own nodes")
	case s.Nodes != nil && (*s.Nodes < 0 || *s.Nodes > MaxNodes):
		return within("nodes", *s.Nodes, 0, MaxNodes)
	case len(s.Groups) > MaxGroups:
		return strictyaml.Invalid("groups", "there are %d; list at most %d", len(s.Groups), MaxGroups)
	case s.NodeCount() > MaxNodes:
		return strictyaml.Invalid("groups", "they come to %d nodes; simulate at most %d", s.NodeCount(), MaxNodes)
	case len(s.Events) > MaxEvents:
		return strictyaml.Invalid("events", "there are %d; list at most %d", len(s.Events), MaxEvents)
	}
	return nil
}

// Validate implements strictyaml.Validator.
func (h *HookAnswer) Validate() error { return bounded("notYetFor", h.NotYetFor) }

func within(field string, value, low, high int) error {
	if value < low || value > high {
		return strictyaml.Invalid(field, "%d is out of range; write a number from %d to %d", value, low, high)
	}
	return nil
}

func bounded(field string, d policy.Duration) error {
	if d.Duration > MaxTime {
		return strictyaml.Invalid(field, "%s is too long; write at most %s", d, policy.Duration{Duration: MaxTime})
	}
	return nil
}

func lasting(field string, d policy.Duration) error {
	if d.Duration == 0 {
		return strictyaml.Invalid(field, "is missing or zero; write a length of time such as 10m")
	}
	return bounded(field, d)
}
