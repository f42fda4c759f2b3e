// Package groupspec makes an Auto Scaling group match a file, or prints the file as Terraform or CloudFormation.
package groupspec

import (
	"cmp"
	"encoding/json"
	"errors"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/noderoll/noderoll/internal/fleet"
	"github.com/noderoll/noderoll/internal/strictyaml"
)

// The lifecycle hook that gives noderoll time to drain a node that something else terminates.
const (
	hookName             = fleet.HookName
	hookTransition       = fleet.HookTransition
	hookHeartbeatSeconds = 1800
	hookDefaultResult    = "CONTINUE"
)

const (
	defaultPolicy  = "default"
	defaultVersion = "$Default"
)

// Group is a group file. It has no desired capacity, which belongs to whoever scales the group.
type Group struct {
	Name    string  `json:"name"`
	Cluster string  `json:"cluster"`
	MinSize *int32  `json:"minSize"`
	MaxSize *int32  `json:"maxSize"`
	Subnets Subnets `json:"subnets"`
	// Exactly one of LaunchTemplate and LaunchConfiguration is set.
	LaunchTemplate      *Template         `json:"launchTemplate"`
	LaunchConfiguration string            `json:"launchConfiguration"`
	Tags                map[string]string `json:"tags"`
	// Enroll gives the group noderoll's tag, which names Policy, and its lifecycle hook.
	Enroll bool   `json:"enroll"`
	Policy string `json:"policy"`

	// source gives the file and line of a fault that only a target finds.
	source strictyaml.Document
}

// Template is a version of a launch template, which is given by exactly one of Name and ID.
type Template struct {
	Name    string `json:"name"`
	ID      string `json:"id"`
	Version string `json:"version"`
}

// Subnets are subnet IDs, sorted and distinct.
type Subnets []string

// Parse reads and validates a group file. Errors are of type *strictyaml.Error and call the file name.
func Parse(name string, data []byte) (Group, error) {
	source, err := strictyaml.One(name, data)
	if err != nil {
		return Group{}, err
	}
	g := Group{Enroll: true, source: source}
	if err := source.Decode(&g); err != nil {
		return Group{}, err
	}
	return g, nil
}

// UnmarshalJSON reads a list, or text with commas as Auto Scaling has it.
func (s *Subnets) UnmarshalJSON(data []byte) error {
	ids := make([]string, 1)
	if json.Unmarshal(data, &ids[0]) != nil && json.Unmarshal(data, &ids) != nil {
		return errors.New("write a list of subnet IDs, such as [subnet-0a1b2c3d, subnet-4e5f6a7b]")
	}
	*s = splitSubnets(strings.Join(ids, ","))
	return nil
}

func splitSubnets(text string) Subnets {
	ids := strings.FieldsFunc(text, func(r rune) bool { return r == ',' || unicode.IsSpace(r) })
	slices.Sort(ids)
	return slices.Compact(ids)
}

// String joins the IDs as Auto Scaling takes them.
func (s Subnets) String() string { return strings.Join(s, ",") }

var (
	clusterName     = regexp.MustCompile(`^[[:alnum:]][\w.-]{0,99}$`)
	policyName      = regexp.MustCompile(`^[\w.-]+(/[\w.-]+)*$`)
	subnetID        = regexp.MustCompile(`^subnet-[\w-]+$`)
	templateID      = regexp.MustCompile(`^lt-[[:alnum:]]+$`)
	templateName    = regexp.MustCompile(`^[\w()./-]{3,128}$`)
	templateVersion = regexp.MustCompile(`^([1-9]\d*|\$Latest|\$Default)$`)
)

// Validate implements strictyaml.Validator.
func (g Group) Validate() error {
	return cmp.Or(
		validateName("name", g.Name),
		match("cluster", g.Cluster, clusterName, "the name of the Kubernetes cluster"),
		g.validateSizes(),
		g.validateSubnets(),
		g.validateSource(),
		g.validatePolicy(),
		g.validateTags(),
	)
}

func match(field, value string, pattern *regexp.Regexp, want string) error {
	switch {
	case value == "":
		return strictyaml.Invalid(field, "is missing; write %s", want)
	case !pattern.MatchString(value):
		return strictyaml.Invalid(field, "%.80q is not valid; write %s", value, want)
	}
	return nil
}

// validateName checks the name of a group or of a launch configuration.
func validateName(field, name string) error {
	switch {
	case strings.TrimSpace(name) == "":
		return strictyaml.Invalid(field, "is missing; write the name that it has in Auto Scaling")
	case utf8.RuneCountInString(name) > 255 || name != strings.TrimSpace(name) ||
		strings.ContainsFunc(name, func(r rune) bool { return r == ':' || !strconv.IsPrint(r) }):
		return strictyaml.Invalid(field,
			"%.80q is not valid; write up to 255 printable characters, with no colon and no space at either end", name)
	}
	return nil
}

func (g Group) validateSizes() error {
	switch {
	case g.MinSize == nil:
		return strictyaml.Invalid("minSize", "is missing; write the fewest instances that the group may have")
	case g.MaxSize == nil:
		return strictyaml.Invalid("maxSize", "is missing; write the most instances that the group may have")
	case *g.MinSize < 0:
		return strictyaml.Invalid("minSize", "%d is negative; write 0 or more", *g.MinSize)
	case *g.MaxSize < *g.MinSize:
		return strictyaml.Invalid("maxSize", "%d is less than minSize; write %d or more", *g.MaxSize, *g.MinSize)
	}
	return nil
}

func (g Group) validateSubnets() error {
	if len(g.Subnets) == 0 {
		return strictyaml.Invalid("subnets", "is missing; list at least one subnet ID")
	}
	for _, id := range g.Subnets {
		if err := match("subnets", id, subnetID, "IDs such as subnet-0a1b2c3d"); err != nil {
			return err
		}
	}
	return nil
}

func (g Group) validateSource() error {
	switch {
	case g.LaunchTemplate == nil && g.LaunchConfiguration == "":
		return strictyaml.Invalid("launchTemplate", "is missing; say what to launch, with it or with launchConfiguration")
	case g.LaunchTemplate == nil:
		return validateName("launchConfiguration", g.LaunchConfiguration)
	case g.LaunchConfiguration != "":
		return strictyaml.Invalid("launchConfiguration", "cannot go with launchTemplate; keep one")
	}
	return nil
}

func (g Group) validatePolicy() error {
	if !g.Enroll && g.Policy != "" {
		return strictyaml.Invalid("policy", "has no effect with enroll: false; remove one of the two")
	}
	return ValidatePolicyName("policy", cmp.Or(g.Policy, defaultPolicy))
}

// ValidatePolicyName checks a name that a tag is to hold. Its error is a *strictyaml.Error about the field.
func ValidatePolicyName(field, name string) error {
	if len(name) > maxTagValue {
		return strictyaml.Invalid(field, "is too long for a tag; write at most %d characters", maxTagValue)
	}
	return match(field, name, policyName, "default, or a name under /noderoll/policies/ in Parameter Store")
}

// SetDefaults implements strictyaml.Defaulter.
func (t *Template) SetDefaults() { t.Version = defaultVersion }

// Validate implements strictyaml.Validator.
func (t Template) Validate() error {
	version := match("version", t.Version, templateVersion, "a number, $Latest or $Default")
	switch {
	case t.ID == "":
		return cmp.Or(match("name", t.Name, templateName, "the launch template's name, or give its id instead"), version)
	case t.Name != "":
		return strictyaml.Invalid("id", "cannot go with name; keep one")
	}
	return cmp.Or(match("id", t.ID, templateID, "an ID such as lt-0a1b2c3d"), version)
}
