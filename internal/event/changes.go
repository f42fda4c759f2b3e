package event

import (
	"cmp"
	"encoding/json"
	"errors"
	"maps"
	"slices"

	"github.com/noderoll/noderoll/internal/fleet"
)

// The readers of CloudTrail's events rule out only what they recognise. AWS does not document these details, so a
// call of any other shape counts as a change.

func change(detail []byte, _ string) (Event, error) { return Event{Kind: Change}, isObject(detail) }

func executionEnded(detail []byte, _ string) (Event, error) {
	return Event{Kind: ExecutionEnded}, isObject(detail)
}

func isObject(detail []byte) error {
	var fields map[string]json.RawMessage
	if json.Unmarshal(detail, &fields) != nil || len(fields) == 0 {
		return errors.New("it is empty, or not an object")
	}
	return nil
}

func templateCall(detail []byte, _ string) (Event, error) {
	type request struct{ LaunchTemplateID, LaunchTemplateName string }
	var d struct {
		RequestParameters struct{ CreateLaunchTemplateVersionRequest, ModifyLaunchTemplateRequest request }
	}
	_ = json.Unmarshal(detail, &d)
	r := cmp.Or(d.RequestParameters.CreateLaunchTemplateVersionRequest, d.RequestParameters.ModifyLaunchTemplateRequest)
	return Event{Kind: Change, Template: cmp.Or(r.LaunchTemplateID, r.LaunchTemplateName)}, isObject(detail)
}

func groupCall(detail []byte, cluster string) (Event, error) {
	type tag struct{ Key string }
	var d struct{ RequestParameters map[string]json.RawMessage }
	var group string
	var tags []tag
	_ = json.Unmarshal(detail, &d)
	_ = json.Unmarshal(d.RequestParameters["autoScalingGroupName"], &group)
	_ = json.Unmarshal(d.RequestParameters["tags"], &tags)

	enrols := func(t tag) bool {
		return t.Key == "" || t.Key == fleet.PolicyTag || t.Key == fleet.ClusterTagPrefix+cluster
	}
	if len(tags) > 0 && !slices.ContainsFunc(tags, enrols) {
		return Event{}, errors.New("these tags enrol no group")
	}
	others := maps.Clone(d.RequestParameters)
	for _, key := range []string{"autoScalingGroupName", "minSize", "maxSize", "desiredCapacity"} {
		delete(others, key)
	}
	if len(others) == 0 && len(d.RequestParameters) > 1 {
		return Event{}, errors.New("a change of size outdates no instance")
	}
	return Event{Kind: Change, Group: group}, isObject(detail)
}
