package account

import (
	"bytes"
	"cmp"
	"encoding/json"
	"maps"
	"regexp"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/eventbridge"
	ebtypes "github.com/aws/aws-sdk-go-v2/service/eventbridge/types"
	"github.com/aws/aws-sdk-go-v2/service/sns"
)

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

// Message is what was published to an SNS topic.
type Message struct {
	TopicARN, Subject, Body string
	// HTTPS is what subscribers of that protocol get in place of Body, if they have a message of their own.
	HTTPS string
}

// Events are those that callers sent with PutEvents.
func (a *Account) Events() []Event { return a.events }

// Messages are those that callers published.
func (a *Account) Messages() []Message { return a.messages }

// NewEvent puts a detail in the envelope of this account and moment.
func (a *Account) NewEvent(source, detailType string, detail json.RawMessage, resources ...string) Event {
	return Event{"0", a.newUUID(), detailType, source, a.id, a.now().Truncate(time.Second), a.region, append([]string{}, resources...), detail}
}

// detail is a JSON object in an event.
type detail map[string]any

func (a *Account) emit(source, detailType, resource string, d detail) {
	tell(a.On.Event, a.NewEvent(source, detailType, mustJSON(d), resource))
}

func (a *Account) trail(service, operation string, request, response detail) {
	if a.Trail {
		tell(a.On.Event, a.NewEvent("aws."+service, "AWS API Call via CloudTrail", mustJSON(detail{
			"eventSource": service + ".amazonaws.com", "eventName": operation, "awsRegion": a.region,
			"requestParameters": request, "responseElements": response,
		})))
	}
}

// parametersOf is an Auto Scaling request as CloudTrail records it: the members that are set, with lower-case initials.
func parametersOf[Input any](in Input) detail {
	text := memberName.ReplaceAllFunc(mustJSON(in), bytes.ToLower)
	var members detail
	if err := json.Unmarshal(text, &members); err != nil {
		panic(err)
	}
	maps.DeleteFunc(members, func(_ string, value any) bool { return value == nil || value == "" })
	return members
}

var memberName = regexp.MustCompile(`[{,]"[A-Z]`)

func (a *Account) busARN(reference *string) string {
	name := cmp.Or(aws.ToString(reference), "default")
	return a.qualify(name, "events", "event-bus/"+name)
}

func (a *Account) putEvents(in *eventbridge.PutEventsInput) (*eventbridge.PutEventsOutput, error) {
	size := 0
	for _, entry := range in.Entries {
		size += len(aws.ToString(entry.Source)) + len(aws.ToString(entry.DetailType)) + len(aws.ToString(entry.Detail))
	}
	if len(in.Entries) < 1 || len(in.Entries) > 10 || size >= 1<<20 {
		return nil, invalid("PutEvents takes 1 to 10 entries of under 1 MB in total.")
	}
	out := &eventbridge.PutEventsOutput{}
	for _, entry := range in.Entries {
		result := a.putEvent(entry)
		if result.ErrorCode != nil {
			out.FailedEntryCount++
		}
		out.Entries = append(out.Entries, result)
	}
	return out, nil
}

func (a *Account) putEvent(entry ebtypes.PutEventsRequestEntry) ebtypes.PutEventsResultEntry {
	source, detailType, body := aws.ToString(entry.Source), aws.ToString(entry.DetailType), []byte(aws.ToString(entry.Detail))
	switch {
	case source == "" || detailType == "":
		return ebtypes.PutEventsResultEntry{ErrorCode: new("InvalidArgument"), ErrorMessage: new("Source and DetailType are required.")}
	case strings.HasPrefix(source, "aws."):
		return ebtypes.PutEventsResultEntry{ErrorCode: new("NotAuthorizedForSourceException"), ErrorMessage: new("Not authorized for the source.")}
	case json.Unmarshal(body, &detail{}) != nil:
		return ebtypes.PutEventsResultEntry{ErrorCode: new("MalformedDetail"), ErrorMessage: new("Detail is malformed.")}
	}
	event := a.NewEvent(source, detailType, body, entry.Resources...)
	a.events = append(a.events, event)
	if a.busARN(entry.EventBusName) == a.busARN(nil) {
		tell(a.On.Event, event)
	}
	return ebtypes.PutEventsResultEntry{EventId: &event.ID}
}

func (a *Account) publish(in *sns.PublishInput) (*sns.PublishOutput, error) {
	message := Message{TopicARN: aws.ToString(in.TopicArn), Subject: aws.ToString(in.Subject), Body: aws.ToString(in.Message)}
	switch {
	case !strings.HasPrefix(message.TopicARN, a.ARN("sns", "")):
		return nil, refusal("InvalidParameter", "Invalid parameter: TopicArn")
	case len(message.Subject) >= 100 || strings.ContainsFunc(message.Subject, func(r rune) bool { return r < ' ' }):
		return nil, refusal("InvalidParameter", "Invalid parameter: Subject")
	case message.Body == "" || len(message.Body) > 256<<10:
		return nil, refusal("InvalidParameter", "Invalid parameter: Message")
	}
	if in.MessageStructure != nil {
		var byProtocol map[string]string
		if *in.MessageStructure != "json" || json.Unmarshal([]byte(message.Body), &byProtocol) != nil || byProtocol["default"] == "" {
			return nil, refusal("InvalidParameter", "Invalid parameter: Message Structure")
		}
		message.Body, message.HTTPS = byProtocol["default"], byProtocol["https"]
	}
	a.messages = append(a.messages, message)
	return &sns.PublishOutput{MessageId: new(a.newUUID())}, nil
}
