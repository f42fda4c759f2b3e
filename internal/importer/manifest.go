package importer

import (
	"cmp"
	"strconv"
	"strings"

	"github.com/noderoll/noderoll/internal/policy"
	"github.com/noderoll/noderoll/internal/strictyaml"
)

const (
	apiVersion = "upgrademgr.keikoproj.io/v1alpha1"
	// formerAPIVersion is from before upgrade-manager's project was renamed.
	formerAPIVersion = "upgrademgr.orkaproj.io/v1alpha1"
	// maxSeconds is ten years. It keeps sums of seconds far from overflowing a duration.
	maxSeconds = 10 * 365 * 24 * 60 * 60
)

// object is any Kubernetes object, with its fields not yet read.
type object map[string]strictyaml.Document

// text is the value of a field that holds text, or "" if there is no such field.
func (o object) text(key string) (string, error) {
	var value string
	err := o[key].Decode(&value)
	return value, err
}

// manifest is a RollingUpgrade of any version of upgrade-manager.
type manifest struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Metadata   object `json:"metadata"`
	Spec       spec   `json:"spec"`
	Status     object `json:"status"`
}

type spec struct {
	Group                 string   `json:"asgName"`
	Region                string   `json:"region"`
	NodeIntervalSeconds   int      `json:"nodeIntervalSeconds"`
	PostDrainDelaySeconds int      `json:"postDrainDelaySeconds"`
	PreDrain              step     `json:"preDrain"`
	PostDrain             wait     `json:"postDrain"`
	PostTerminate         step     `json:"postTerminate"`
	Strategy              strategy `json:"strategy"`
	IgnoreDrainFailures   *bool    `json:"ignoreDrainFailures"`
	ForceRefresh          bool     `json:"forceRefresh"`
	ReadinessGates        []gate   `json:"readinessGates"`

	// Old samples of upgrade-manager's have these, although the resource never did.
	PostDrainScript     string `json:"postDrainScript"`
	PostDrainWaitScript string `json:"postDrainWaitScript"`
	PostWaitScript      string `json:"postWaitScript"`
	PostTerminateScript string `json:"postTerminateScript"`
}

type step struct {
	Script string `json:"script"`
}

type wait struct {
	step
	WaitSeconds    int    `json:"waitSeconds"`
	PostWaitScript string `json:"postWaitScript"`
}

type strategy struct {
	Type           string        `json:"type"`
	Mode           string        `json:"mode"`
	MaxUnavailable policy.Amount `json:"maxUnavailable"`
	DrainTimeout   *int          `json:"drainTimeout"`
}

type gate struct {
	MatchLabels map[string]string `json:"matchLabels" yaml:"matchLabels"`
}

const (
	eager        = "eager"
	lazy         = "lazy"
	randomUpdate = "randomUpdate"
	uniformAZ    = "uniformAcrossAzUpdate"
)

// Validate implements strictyaml.Validator.
func (m manifest) Validate() error {
	switch {
	case strings.TrimSpace(m.Spec.Group) == "":
		return strictyaml.Invalid("spec.asgName", "is missing; write the name of the Auto Scaling group")
	case strings.ContainsFunc(m.Spec.Group, func(r rune) bool { return !strconv.IsPrint(r) }):
		return strictyaml.Invalid("spec.asgName", "%.80q has a character that no group's name can have; remove it",
			m.Spec.Group)
	}
	return cmp.Or(
		strictyaml.OneOf("apiVersion", cmp.Or(m.APIVersion, apiVersion), apiVersion, formerAPIVersion),
		validateSeconds("spec.nodeIntervalSeconds", m.Spec.NodeIntervalSeconds, 0),
		validateSeconds("spec.postDrainDelaySeconds", m.Spec.PostDrainDelaySeconds, 0),
	)
}

// Validate implements strictyaml.Validator.
func (s strategy) Validate() error {
	if s.MaxUnavailable == policy.Percent(0) {
		return strictyaml.Invalid("maxUnavailable", "0%% would replace nothing; write 1%% to 100%%, or a count")
	}
	if s.DrainTimeout != nil {
		if err := validateSeconds("drainTimeout", *s.DrainTimeout, -1); err != nil {
			return err
		}
	}
	return cmp.Or(strictyaml.OneOf("type", s.kind(), randomUpdate, uniformAZ),
		strictyaml.OneOf("mode", s.mode(), lazy, eager))
}

// Validate implements strictyaml.Validator. A gate without labels is passed by every node, and is left out later.
func (g gate) Validate() error {
	if len(g.MatchLabels) == 0 {
		return nil
	}
	return policy.ReadinessGate(g).Validate()
}

func validateSeconds(field string, seconds, least int) error {
	if seconds < least || seconds > maxSeconds {
		return strictyaml.Invalid(field, "%d is out of range; write seconds from %d to %d", seconds, least, maxSeconds)
	}
	return nil
}

func (s strategy) kind() string { return spelled(s.Type, randomUpdate, uniformAZ) }
func (s strategy) mode() string { return spelled(s.Mode, lazy, eager) }

// spelled is the choice that word means whatever its case, the default if it is empty, and otherwise word.
func spelled(word, byDefault, other string) string {
	switch {
	case word == "" || strings.EqualFold(word, byDefault):
		return byDefault
	case strings.EqualFold(word, other):
		return other
	}
	return word
}
