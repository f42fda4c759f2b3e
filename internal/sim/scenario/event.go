package scenario

import (
	"cmp"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/noderoll/noderoll/internal/api"
	"github.com/noderoll/noderoll/internal/policy"
	"github.com/noderoll/noderoll/internal/sim/apps"
	"github.com/noderoll/noderoll/internal/strictyaml"
)

// Event is something that happens at a time, or just before a run of a step.
type Event struct {
	// At counts from the start of the simulation.
	At *policy.Duration `json:"at"`
	// Step is a function's name, and Run says which of its runs, from 1.
	Step string `json:"step"`
	Run  int    `json:"run"`
	Action

	// actions are the keys that say what happens.
	actions []string
}

// Action is what somebody other than noderoll does. A file sets exactly one field besides Group.
type Action struct {
	// Group is the first group unless it names another.
	Group string `json:"group"`

	FailLaunches *FailLaunches `json:"failLaunches"`
	Scale        *Scale        `json:"scale"`
	// NewVersion publishes another image, in the way that the group's change did.
	NewVersion *Image `json:"newVersion"`
	// Revert makes the group launch what it did before any change.
	Revert          bool `json:"revert"`
	InstanceRefresh bool `json:"instanceRefresh"`
	// TerraformApply puts the group's sizes, tags and suspended processes back to what they were at the start.
	TerraformApply *TerraformApply `json:"terraformApply"`
	// LoseInstance terminates an instance with no warning.
	LoseInstance *Target `json:"loseInstance"`
	// Terminate ends an instance through its group, Interrupt gives it a Spot notice, and Rebalance a recommendation.
	Terminate *Target `json:"terminate"`
	Interrupt *Target `json:"interrupt"`
	Rebalance *Target `json:"rebalance"`
	// Retire and Reboot schedule an event for an instance.
	Retire *Scheduled `json:"retire"`
	Reboot *Scheduled `json:"reboot"`
	// Release is NewVersion with one image for every group. It also sets ImageParameter.
	Release *Image `json:"release"`
	// FailHealthCheck makes an instance fail its load balancer's health check, while its node stays Ready.
	FailHealthCheck *Spell `json:"failHealthCheck"`

	NotReady     *Spell       `json:"notReady"`
	Cordon       *Spell       `json:"cordon"`
	Annotate     *Annotate    `json:"annotate"`
	SetBudget    *apps.Budget `json:"setBudget"`
	RemoveBudget *BudgetName  `json:"removeBudget"`
	SetQuota     *apps.Quota  `json:"setQuota"`
	RemoveQuota  *QuotaName   `json:"removeQuota"`
	AddApp       *apps.App    `json:"addApp"`

	Alarm         *Alarm     `json:"alarm"`
	Outage        *Outage    `json:"outage"`
	Request       api.Action `json:"request"`
	StopExecution bool       `json:"stopExecution"`
	// RequestAll is a request with --all. RotateNow is rotate --now.
	RequestAll api.Action `json:"requestAll"`
	RotateNow  bool       `json:"rotateNow"`
	// Skip, Force and Set steer the group's rotation. Reject rejects the image that the group launches.
	Skip   *Target           `json:"skip"`
	Force  *Target           `json:"force"`
	Set    *policy.Overrides `json:"set"`
	Reject bool              `json:"reject"`
}

// FailLaunches makes the group's launches fail.
type FailLaunches struct {
	// For is zero for the rest of the run.
	For     policy.Duration `json:"for"`
	Message string          `json:"message"`
}

// Scale sets those of the group's sizes that it gives.
type Scale struct {
	Min     *int `json:"min"`
	Desired *int `json:"desired"`
	Max     *int `json:"max"`
}

// Target picks a node of the group.
type Target struct {
	Node Node `json:"node"`
}

// Node is the index of one of the group's first nodes, from 0, or one of the words below.
type Node string

// The nodes that are picked by what they are doing when the event happens.
const (
	// Parked is the oldest instance in Standby.
	Parked Node = "parked"
	// Draining is the oldest instance whose node is cordoned.
	Draining Node = "draining"
	// Newest is the latest instance launched during the run.
	Newest Node = "newest"
)

// Index is the node's number, if it is given as one.
func (n Node) Index() (int, bool) {
	index, err := strconv.Atoi(string(n))
	return index, err == nil
}

// Spell is a state that a node is in for a time.
type Spell struct {
	Target
	// For is zero for the rest of the run.
	For policy.Duration `json:"for"`
}

// Annotate sets an annotation on a node.
type Annotate struct {
	Target
	Key   string `json:"key"`
	Value string `json:"value"`
}

// BudgetName names a disruption budget.
type BudgetName struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
}

// QuotaName names a resource quota.
type QuotaName struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
}

// Alarm makes one of the scenario's alarms fire.
type Alarm struct {
	Name string `json:"name"`
	// For is zero for the rest of the run.
	For policy.Duration `json:"for"`
}

// Outage makes an API answer every call with an error.
type Outage struct {
	API    API             `json:"api"`
	For    policy.Duration `json:"for"`
	Status int             `json:"status"`
}

// API is kubernetes, aws, or one of the AWS services.
type API string

// The APIs that stand for more than one AWS service, or for none.
const (
	Kubernetes API = "kubernetes"
	AWS        API = "aws"
)

// Steps are the functions that the state machine runs.
var Steps = []string{"discover", "select-batch", "standby", "check-ready", "drain", "terminate", "finish"}

// Finish implements strictyaml.Finisher.
func (e *Event) Finish(given map[string]bool) {
	if e.Step != "" && !given["run"] {
		e.Run = 1
	}
	given["revert"], given["instanceRefresh"], given["stopExecution"] = e.Revert, e.InstanceRefresh, e.StopExecution
	given["rotateNow"], given["reject"] = e.RotateNow, e.Reject
	for _, key := range slices.Sorted(maps.Keys(given)) {
		if given[key] && !slices.Contains([]string{"at", "step", "run", "group"}, key) {
			e.actions = append(e.actions, key)
		}
	}
}

// Name is the key that says what happens.
func (e *Event) Name() string { return strings.Join(e.actions, " and ") }

// Validate implements strictyaml.Validator.
func (e *Event) Validate() error {
	switch {
	case (e.At == nil) == (e.Step == ""):
		return strictyaml.Invalid("", "say when it happens with one of at and step")
	case e.At != nil && e.Run != 0:
		return strictyaml.Invalid("run", "counts the runs of a step; replace at with step, or remove run")
	case len(e.actions) == 0:
		return strictyaml.Invalid("", "nothing happens; add an action such as request: pause, or newVersion: {}")
	case len(e.actions) > 1:
		return strictyaml.Invalid("", "it has %s; give each an event of its own", e.Name())
	case e.At != nil:
		return bounded("at", *e.At)
	}
	return cmp.Or(strictyaml.OneOf("step", e.Step, Steps...), within("run", e.Run, 1, 1_000_000))
}

func (e *Event) validateIn(s *Scenario) error {
	group, found := s.Group(e.Group)
	switch {
	case !found:
		return strictyaml.Invalid("group", "no group is named %.60q; use the name of one in this file", e.Group)
	case e.At != nil && e.At.Duration >= s.TimeLimit.Duration:
		return strictyaml.Invalid("at", "the run is given up at %s; raise timeLimit", s.TimeLimit)
	case e.Request != "":
		return strictyaml.OneOf("request", e.Request, api.Rotate, api.Approve, api.Pause, api.Resume, api.Abort)
	case e.RequestAll != "":
		return strictyaml.OneOf("requestAll", e.RequestAll, api.Rotate, api.Approve, api.Pause, api.Resume)
	case e.Alarm != nil && !slices.Contains(s.Alarms, e.Alarm.Name):
		return strictyaml.Invalid("alarm.name", "no alarm is named %.60q; list it under alarms", e.Alarm.Name)
	case e.FailHealthCheck != nil && group.LoadBalancer == nil:
		return strictyaml.Invalid("failHealthCheck", "nothing checks the health of group %s; give it a loadBalancer",
			group.Name)
	case e.AddApp != nil:
		return strictyaml.Under("addApp", apps.Validate(append(slices.Clone(s.Apps), *e.AddApp), s.NodeCount()))
	}
	if target := e.Target(); target != nil {
		field := e.Name() + ".node"
		if index, ok := target.Node.Index(); ok {
			return group.hasNode(field, index)
		}
		if !slices.Contains([]Node{Parked, Draining, Newest}, target.Node) {
			return strictyaml.Invalid(field, "%.40q is not a node; write a number from 0, or parked, draining or newest",
				target.Node)
		}
	}
	return nil
}

// IsRequest is true of what an operator asks of noderoll.
func (a *Action) IsRequest() bool {
	return a.Request != "" || a.RequestAll != "" || a.RotateNow || a.Reject || cmp.Or(a.Skip, a.Force) != nil || a.Set != nil
}

// Target is the node that the action concerns, if it concerns one.
func (a *Action) Target() *Target {
	switch {
	case a.NotReady != nil:
		return &a.NotReady.Target
	case a.FailHealthCheck != nil:
		return &a.FailHealthCheck.Target
	case a.Cordon != nil:
		return &a.Cordon.Target
	case a.Retire != nil:
		return &a.Retire.Target
	case a.Reboot != nil:
		return &a.Reboot.Target
	case a.Annotate != nil:
		return &a.Annotate.Target
	}
	return cmp.Or(a.LoseInstance, a.Terminate, a.Interrupt, a.Rebalance, a.Skip, a.Force)
}

// SetDefaults implements strictyaml.Defaulter.
func (f *FailLaunches) SetDefaults() {
	f.Message = "There is not enough capacity for this instance type in the zone. Launching EC2 instance failed."
}

// Validate implements strictyaml.Validator.
func (f *FailLaunches) Validate() error { return bounded("for", f.For) }

// Validate implements strictyaml.Validator.
func (s *Scale) Validate() error {
	if *s == (Scale{}) {
		return strictyaml.Invalid("", "nothing changes; give desired, min or max")
	}
	floor := 0
	for i, size := range []*int{s.Min, s.Desired, s.Max} {
		if size == nil {
			continue
		}
		if err := within([]string{"min", "desired", "max"}[i], *size, floor, 2*MaxNodes); err != nil {
			return err
		}
		floor = *size
	}
	return nil
}

// Validate implements strictyaml.Validator.
func (s *Spell) Validate() error { return bounded("for", s.For) }

// Validate implements strictyaml.Validator.
func (a *Alarm) Validate() error { return bounded("for", a.For) }

// Validate implements strictyaml.Validator.
func (a *Annotate) Validate() error { return label("key", a.Key, "") }

// Validate implements strictyaml.Validator.
func (b *BudgetName) Validate() error {
	if b.Name == "" {
		return strictyaml.Invalid("name", "is missing; a workload's own budget has the workload's name")
	}
	return nil
}

// SetDefaults implements strictyaml.Defaulter.
func (o *Outage) SetDefaults() { o.Status = http.StatusServiceUnavailable }

// Validate implements strictyaml.Validator.
func (o *Outage) Validate() error {
	return cmp.Or(
		strictyaml.OneOf("api", o.API, Kubernetes, AWS, "autoscaling", "ec2", "dynamodb", "elasticloadbalancing", "lambda",
			"states", "sns", "ssm"),
		strictyaml.OneOf("status", strconv.Itoa(o.Status), "401", "403", "429", "500", "503"),
		lasting("for", o.For),
	)
}
