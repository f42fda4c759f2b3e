// Package event reads EventBridge events. An event says only where to look: what is done comes from a fresh read.
package event

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/noderoll/noderoll/internal/fleet"
)

// Kind is what an event calls for.
type Kind int

// The kinds.
const (
	// Hook: noderoll's lifecycle hook holds the instance.
	Hook Kind = iota + 1
	// Spot: EC2 is taking the instance back.
	Spot
	// Rebalance: the Spot instance is at an elevated risk of that.
	Rebalance
	// Scheduled: AWS Health has news of the instances' scheduled events.
	Scheduled
	// Request: a pipeline asks for the group, or for all, to be brought up to date.
	Request
	// ExecutionEnded: one of the stack's own has.
	ExecutionEnded
	// Change: something that a sweep reads may have changed. Group or Template says what, if that is known.
	Change
)

// Event is what matters of an envelope.
type Event struct {
	Kind      Kind
	At        time.Time
	Group, By string
	// Template is a launch template's ID or name.
	Template  string
	Instances []string
}

// Envelope is an EventBridge event.
type Envelope struct {
	Source string          `json:"source"`
	Type   string          `json:"detail-type"`
	Time   time.Time       `json:"time"`
	Detail json.RawMessage `json:"detail"`
}

// A reader reads an event's detail.
type reader func(detail []byte, cluster string) (Event, error)

const trail = "AWS API Call via CloudTrail"

var readers = map[[2]string]reader{
	{"aws.autoscaling", "EC2 Instance-terminate Lifecycle Action"}: hook,
	{"aws.ec2", "EC2 Spot Instance Interruption Warning"}:          spot(Spot),
	{"aws.ec2", "EC2 Instance Rebalance Recommendation"}:           spot(Rebalance),
	{"aws.health", "AWS Health Event"}:                             scheduled,
	{"noderoll.request", "Rotation Request"}:                       request,
	{"aws.ssm", "Parameter Store Change"}:                          change,
	{"aws.ec2", "EC2 AMI State Change"}:                            change,
	{"aws.imagebuilder", "EC2 Image Builder Image State Change"}:   change,
	{"aws.states", "Step Functions Execution Status Change"}:       executionEnded,
	{"aws.ec2", trail}:         templateCall,
	{"aws.autoscaling", trail}: groupCall,
}

// Read takes what matters from an envelope that is meant for the cluster, or says what is wrong with it.
func Read(event Envelope, cluster string) (Event, error) {
	read := readers[[2]string{event.Source, event.Type}]
	switch {
	case read == nil:
		return Event{}, fmt.Errorf("noderoll takes no event %.80q from %.80q", event.Type, event.Source)
	case event.Time.IsZero():
		return Event{}, errors.New("the event has no time")
	}
	h, err := read(event.Detail, cluster)
	if err != nil {
		return Event{}, fmt.Errorf("the detail of the event %q: %w", event.Type, err)
	}
	h.At = event.Time
	return h, nil
}

func hook(detail []byte, _ string) (Event, error) {
	var d struct{ AutoScalingGroupName, LifecycleHookName, EC2InstanceID string }
	if err := json.Unmarshal(detail, &d); err != nil {
		return Event{}, err
	}
	if d.LifecycleHookName != fleet.HookName {
		return Event{}, fmt.Errorf("the hook %.80q is not noderoll's", d.LifecycleHookName)
	}
	return about(Event{Kind: Hook, Group: d.AutoScalingGroupName}, d.EC2InstanceID)
}

func spot(kind Kind) reader {
	return func(detail []byte, _ string) (Event, error) {
		var d struct {
			Instance string `json:"instance-id"`
		}
		if err := json.Unmarshal(detail, &d); err != nil {
			return Event{}, err
		}
		return about(Event{Kind: kind}, d.Instance)
	}
}

func scheduled(detail []byte, _ string) (Event, error) {
	var d struct {
		AffectedEntities []struct{ EntityValue string }
	}
	if err := json.Unmarshal(detail, &d); err != nil {
		return Event{}, err
	}
	var ids []string
	for _, entity := range d.AffectedEntities {
		ids = append(ids, entity.EntityValue)
	}
	return about(Event{Kind: Scheduled}, ids...)
}

func about(h Event, ids ...string) (Event, error) {
	h.Instances = slices.DeleteFunc(ids, func(id string) bool { return !strings.HasPrefix(id, "i-") })
	if len(h.Instances) == 0 {
		return Event{}, errors.New("it names no instance")
	}
	return h, nil
}

func request(detail []byte, cluster string) (Event, error) {
	var d struct {
		Cluster     string  `json:"cluster"`
		Group       *string `json:"group"`
		RequestedBy string  `json:"requestedBy"`
	}
	// A misspelt or empty group must not be read as every group.
	decoder := json.NewDecoder(strings.NewReader(string(detail)))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&d); err != nil {
		return Event{}, err
	}
	h := Event{Kind: Request, By: fmt.Sprintf("%.200s", d.RequestedBy)}
	switch {
	case d.Cluster != cluster:
		return Event{}, fmt.Errorf("it is for the cluster %.100q, and this stack serves %s", d.Cluster, cluster)
	case d.Group == nil:
	case *d.Group == "":
		return Event{}, errors.New("its group is empty; leave the key out to mean every group")
	default:
		h.Group = *d.Group
	}
	return h, nil
}
