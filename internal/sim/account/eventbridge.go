package account

import (
	"encoding/json"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/eventbridge"
	ebtypes "github.com/aws/aws-sdk-go-v2/service/eventbridge/types"
)

// EventBridge passes the default bus's events to Listeners.Event, and keeps those that callers send.
type EventBridge struct {
	env    *Environment
	events []Event
}

// Event is an EventBridge event. Its JSON form is what a target receives.
type Event struct {
	Version    string          `json:"version"`
	ID         string          `json:"id"`
	DetailType string          `json:"detail-type"`
	Source     string          `json:"source"`
	Account    string          `json:"account"`
	Time       time.Time       `json:"time"`
	Region     string          `json:"region"`
	Resources  []string        `json:"resources"`
	Detail     json.RawMessage `json:"detail"`
}

// Events are those that callers sent with PutEvents.
func (s *EventBridge) Events() []Event { return s.events }

// NewEvent puts a detail in the envelope of this account and moment.
func (s *EventBridge) NewEvent(source, detailType string, detail json.RawMessage, resources ...string) Event {
	return Event{
		"0", s.env.newUUID(), detailType, source, s.env.id, s.env.now().Truncate(time.Second), s.env.region,
		append([]string{}, resources...), detail,
	}
}

// detail is a JSON object in an event.
type detail map[string]any

func (s *EventBridge) emit(source, detailType, resource string, d detail) {
	tell(s.env.On.Event, s.NewEvent(source, detailType, mustJSON(d), resource))
}

func (s *EventBridge) putEvents(in *eventbridge.PutEventsInput) (*eventbridge.PutEventsOutput, error) {
	size := 0
	for _, entry := range in.Entries {
		size += len(aws.ToString(entry.Source)) + len(aws.ToString(entry.DetailType)) + len(aws.ToString(entry.Detail))
	}
	if len(in.Entries) < 1 || len(in.Entries) > 10 || size >= 1<<20 {
		return nil, invalid("PutEvents takes 1 to 10 entries of under 1 MB in total.")
	}
	out := &eventbridge.PutEventsOutput{}
	for _, entry := range in.Entries {
		result := s.putEvent(entry)
		if result.ErrorCode != nil {
			out.FailedEntryCount++
		}
		out.Entries = append(out.Entries, result)
	}
	return out, nil
}

func (s *EventBridge) putEvent(entry ebtypes.PutEventsRequestEntry) ebtypes.PutEventsResultEntry {
	source, detailType := aws.ToString(entry.Source), aws.ToString(entry.DetailType)
	body := []byte(aws.ToString(entry.Detail))
	switch {
	case source == "" || detailType == "":
		return ebtypes.PutEventsResultEntry{
			ErrorCode: new("InvalidArgument"), ErrorMessage: new("Source and DetailType are required."),
		}
	case strings.HasPrefix(source, "aws."):
		return ebtypes.PutEventsResultEntry{
			ErrorCode: new("NotAuthorizedForSourceException"), ErrorMessage: new("Not authorized for the source."),
		}
	case json.Unmarshal(body, &detail{}) != nil:
		return ebtypes.PutEventsResultEntry{
			ErrorCode: new("MalformedDetail"), ErrorMessage: new("Detail is malformed."),
		}
	}
	event := s.NewEvent(source, detailType, body, entry.Resources...)
	s.events = append(s.events, event)
	if s.env.busARN(entry.EventBusName) == s.env.busARN(nil) {
		tell(s.env.On.Event, event)
	}
	return ebtypes.PutEventsResultEntry{EventId: &event.ID}
}
