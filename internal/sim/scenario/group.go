package scenario

import (
	"cmp"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/noderoll/noderoll/internal/policy"
	"github.com/noderoll/noderoll/internal/strictyaml"
)

// Group is an Auto Scaling group, and what has changed about it when the run begins.
type Group struct {
	Name string `json:"name"`
	// Nodes is its desired capacity.
	Nodes int `json:"nodes"`
	Min   int `json:"min"`
	Max   int `json:"max"`
	// Zones is how many zones it spans. They are the Region's first, unless ZoneNames gives their letters.
	Zones     int      `json:"zones"`
	ZoneNames []string `json:"zoneNames"`
	Boot      Boot     `json:"boot"`
	// Tags are added to the two that enrol it. WithoutTags are then taken away.
	Tags        map[string]string `json:"tags"`
	WithoutTags []string          `json:"withoutTags"`
	// Labels go on its nodes.
	Labels map[string]string `json:"labels"`
	Size

	Launch  Launch  `json:"launch"`
	Version Version `json:"version"`
	Change  Change  `json:"change"`
	// NewImage is how instances of the changed source behave.
	NewImage Image `json:"newImage"`
	// Age is how long its first instances have been running.
	Age policy.Duration `json:"age"`

	LoadBalancer *LoadBalancer `json:"loadBalancer"`
	Suspended    []string      `json:"suspended"`
	// Weighted is short for weights of 2 and 2.
	Weighted bool `json:"weighted"`
	// Weights are those of the two instance types, whose sizes are in proportion.
	Weights []int `json:"weights"`
	// WarmPool keeps as many stopped instances as the group's maximum size leaves room for.
	WarmPool bool `json:"warmPool"`
	// CapacityRebalance has the group replace an instance that gets a rebalance recommendation.
	CapacityRebalance bool `json:"capacityRebalance"`
	// Policy takes the place of the scenario's for this group.
	Policy        *policy.Policy `json:"policy"`
	LifecycleHook *LifecycleHook `json:"lifecycleHook"`
	// Scope goes into its rotate requests.
	Scope Scope `json:"scope"`

	// Copy is nil unless the group comes from a snapshot.
	Copy *Copy `json:"-"`
}

// HasWeights reports whether the group counts in capacity units.
func (g *Group) HasWeights() bool { return g.Weighted || g.Weights != nil }

// Launch is what a group launches from.
type Launch string

// The things to launch from.
const (
	Template      Launch = "template"
	Configuration Launch = "configuration"
	// Mixed is a mixed instances policy with two types, the second of which has a template of its own.
	Mixed Launch = "mixed"
	// Parameter is a template whose image is a resolve:ssm: alias.
	Parameter Launch = "parameter"
)

// Version is how a group names its template's version.
type Version string

// The ways to name a version. A change moves the default, or the pinned number, along with it.
const (
	Latest  Version = "$Latest"
	Default Version = "$Default"
	Pinned  Version = "pinned"
)

// Change is what makes a group's instances outdated.
type Change string

// The changes.
const (
	// NewVersion is a template version, or a launch configuration, with another image.
	NewVersion Change = "version"
	// NewImage is another image behind the alias, with no new version.
	NewImage Change = "image"
	// NewTags is a template version that differs only in tags.
	NewTags Change = "tags"
	// NewOverride is a new version of the second type's template alone.
	NewOverride Change = "override"
	// Unused is a new version that the group's default or pinned number does not follow.
	Unused  Change = "unused"
	Nothing Change = "nothing"
)

// LoadBalancer sends traffic to a group's instances.
type LoadBalancer struct {
	Kind                BalancerKind    `json:"kind"`
	DeregistrationDelay policy.Duration `json:"deregistrationDelay"`
	// TargetGroups is how many a controller keeps the nodes in. Every group that has this many shares them.
	TargetGroups int `json:"targetGroups"`
}

// BalancerKind says who registers instances with a load balancer.
type BalancerKind string

// The kinds of load balancer.
const (
	// Attached is a target group that is attached to the group.
	Attached BalancerKind = "attached"
	// Classic is a Classic Load Balancer that is attached to the group.
	Classic BalancerKind = "classic"
	// Controller is a target group in which a controller keeps every Ready node that has no exclusion label.
	Controller BalancerKind = "controller"
)

// Scope makes current instances outdated for one rotation.
type Scope struct {
	ForceRefresh bool `json:"forceRefresh"`
	// Nodes are indexes of the group's first nodes, from 0.
	Nodes []int `json:"nodes"`
}

// SetDefaults implements strictyaml.Defaulter.
func (g *Group) SetDefaults() {
	*g = Group{
		Name: DefaultGroup, Nodes: 3, Zones: 3, Launch: Template, Version: Latest,
		Age: policy.Duration{Duration: 24 * time.Hour},
	}
	g.Boot.SetDefaults()
}

// Finish implements strictyaml.Finisher.
func (g *Group) Finish(given map[string]bool) {
	if !given["max"] {
		g.Max = 2 * g.Nodes
	}
	if !given["zones"] && len(g.ZoneNames) > 0 {
		g.Zones = len(g.ZoneNames)
	}
	if !given["change"] {
		g.Change = NewVersion
		if g.Launch == Parameter {
			g.Change = NewImage
		}
	}
}

var zoneLetters = []string{"a", "b", "c", "d", "e", "f"}

// ZoneLetters are the last letters of the names of the group's zones.
func (g *Group) ZoneLetters() []string {
	if len(g.ZoneNames) > 0 {
		return g.ZoneNames
	}
	return zoneLetters[:g.Zones]
}

var groupName = regexp.MustCompile(`^[ -9;-~]{1,255}$`)

// Validate implements strictyaml.Validator.
func (g *Group) Validate() error {
	if !groupName.MatchString(g.Name) {
		return strictyaml.Invalid("name",
			"%.60q is not a group's name; write 1 to 255 printable ASCII characters, without a colon", g.Name)
	}
	problems := []error{
		within("nodes", g.Nodes, 0, MaxNodes),
		within("min", g.Min, 0, g.Nodes),
		within("max", g.Max, g.Nodes, 2*MaxNodes),
		g.validateZones(),
		g.validateSize(),
		strictyaml.OneOf("launch", g.Launch, Template, Configuration, Mixed, Parameter),
		strictyaml.OneOf("version", g.Version, Latest, Default, Pinned),
		strictyaml.OneOf("change", g.Change, NewVersion, NewImage, NewTags, NewOverride, Unused, Nothing),
		g.validateCombinations(),
		g.validateTags(),
	}
	for _, key := range slices.Sorted(maps.Keys(g.Labels)) {
		problems = append(problems, label(strictyaml.Key("labels", key), key, g.Labels[key]))
	}
	for i, process := range g.Suspended {
		problems = append(problems, strictyaml.OneOf(strictyaml.Index("suspended", i), process,
			"Launch", "Terminate", "AddToLoadBalancer", "AlarmNotification", "AZRebalance", "HealthCheck",
			"InstanceRefresh", "ReplaceUnhealthy", "ScheduledActions"))
	}
	for i, node := range g.Scope.Nodes {
		problems = append(problems, g.hasNode(strictyaml.Index("scope.nodes", i), node))
	}
	return cmp.Or(problems...)
}

func (g *Group) validateCombinations() error {
	switch {
	case g.Change == NewImage && g.Launch != Parameter:
		return strictyaml.Invalid("change", "only an alias can change its image; add launch: parameter")
	case g.Launch == Parameter && (g.Change == NewVersion || g.Change == Unused):
		return strictyaml.Invalid("change", "every version has the same alias; write image, tags or nothing")
	case g.Change == NewOverride && g.Launch != Mixed:
		return strictyaml.Invalid("change", "only a mixed policy has an override; add launch: mixed")
	case g.Launch == Configuration && (g.Change == NewTags || g.Version != Latest):
		return strictyaml.Invalid("launch", "a launch configuration has no versions and no tags; use launch: template")
	case g.Change == Unused && g.Version == Latest:
		return strictyaml.Invalid("change", "$Latest follows every new version; add version: $Default or version: pinned")
	case g.LoadBalancer != nil && g.LoadBalancer.TargetGroups != 1 && (g.LoadBalancer.Kind != Controller || g.LoadBalancer.TargetGroups < 1 || g.LoadBalancer.TargetGroups > 3000):
		return strictyaml.Invalid("loadBalancer.targetGroups", "is 1, or with kind: controller from 1 to 3000")
	case g.WarmPool && g.HasWeights():
		return strictyaml.Invalid("warmPool", "AWS allows no warm pool in a group with weights; remove one of the two")
	case g.Weights != nil && (len(g.Weights) != 2 || slices.Min(g.Weights) < 1 || slices.Max(g.Weights) > 999):
		return strictyaml.Invalid("weights", "give two from 1 to 999, one for each instance type")
	case g.Weights != nil && g.Launch != Mixed:
		return strictyaml.Invalid("weights", "only a mixed policy has weights; add launch: mixed")
	case g.Weighted && g.Launch != Mixed:
		return strictyaml.Invalid("weighted", "only a mixed policy has weights; add launch: mixed")
	case !reflect.ValueOf(g.NewImage).IsZero() && (g.Change == NewTags || g.Change == Unused || g.Change == Nothing):
		return strictyaml.Invalid("newImage", "change: %s launches no new image; remove one of the two", g.Change)
	case g.NewImage.FailsHealthCheck && g.LoadBalancer == nil:
		return strictyaml.Invalid("newImage.failsHealthCheck", "nothing checks the group's health; add a loadBalancer")
	}
	return nil
}

func (g *Group) validateZones() error {
	for i, letter := range g.ZoneNames {
		field := strictyaml.Index("zoneNames", i)
		switch {
		case !slices.Contains(zoneLetters, letter):
			return strictyaml.Invalid(field, "%.40q is not a zone; write a letter from a to f", letter)
		case slices.Contains(g.ZoneNames[:i], letter):
			return strictyaml.Invalid(field, "zone %s is listed twice; remove one", letter)
		}
	}
	if len(g.ZoneNames) > 0 && g.Zones != len(g.ZoneNames) {
		return strictyaml.Invalid("zones", "zoneNames lists %d; remove zones", len(g.ZoneNames))
	}
	return within("zones", g.Zones, 1, len(zoneLetters))
}

func (g *Group) validateTags() error {
	// A group may have 50 tags. Two enrol it, and a rotation adds one.
	const room, longestKey, longestValue = 47, 128, 256
	if len(g.Tags) > room {
		return strictyaml.Invalid("tags", "there are %d; list at most %d", len(g.Tags), room)
	}
	for _, key := range slices.Sorted(maps.Keys(g.Tags)) {
		if key == "" || strings.HasPrefix(key, "aws:") || len(key) > longestKey || len(g.Tags[key]) > longestValue {
			return strictyaml.Invalid(strictyaml.Key("tags", key),
				"AWS would refuse it; write a key of 1 to %d bytes that does not start with aws:, and a value of at most %d", longestKey, longestValue)
		}
	}
	return nil
}

func (g *Group) hasNode(field string, index int) error {
	if index < 0 || index >= g.Nodes {
		return strictyaml.Invalid(field, "there is no node %d; the group starts with %d, numbered from 0", index, g.Nodes)
	}
	return nil
}

// SetDefaults implements strictyaml.Defaulter.
func (b *LoadBalancer) SetDefaults() {
	*b = LoadBalancer{Kind: Attached, TargetGroups: 1, DeregistrationDelay: policy.Duration{Duration: 5 * time.Minute}}
}

// Validate implements strictyaml.Validator.
func (b *LoadBalancer) Validate() error {
	if b.DeregistrationDelay.Duration > time.Hour {
		return strictyaml.Invalid("deregistrationDelay", "%s is more than AWS allows; write at most 1h",
			b.DeregistrationDelay)
	}
	return strictyaml.OneOf("kind", b.Kind, Attached, Classic, Controller)
}

func label(field, key, value string) error {
	if faults := append(validation.IsQualifiedName(key), validation.IsValidLabelValue(value)...); len(faults) > 0 {
		return strictyaml.Invalid(field, "Kubernetes would refuse %.80q: %s", strings.TrimSuffix(key+"="+value, "="),
			faults[0])
	}
	return nil
}
