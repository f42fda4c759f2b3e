package account

import (
	"bytes"
	"encoding/json"
	"maps"
	"regexp"
)

// CloudTrail raises an event for each change to a launch template or group.
type CloudTrail struct {
	// Logging is whether the account has a trail that is logging. Without one, no event is raised.
	Logging bool

	env         *Environment
	eventBridge *EventBridge
}

func (s *CloudTrail) record(service, operation string, request, response detail) {
	if s.Logging {
		tell(s.env.On.Event, s.eventBridge.NewEvent("aws."+service, "AWS API Call via CloudTrail", mustJSON(detail{
			"eventSource": service + ".amazonaws.com", "eventName": operation, "awsRegion": s.env.region,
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
