package account

import (
	"encoding/json"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sns"
)

// SNS keeps what is published. Every topic of the account exists.
type SNS struct {
	env      *Environment
	messages []Message
}

// Message is what was published to an SNS topic.
type Message struct {
	TopicARN, Subject, Body string
	// HTTPS is what subscribers of that protocol get in place of Body, if they have a message of their own.
	HTTPS string
}

// Messages are those that callers published.
func (s *SNS) Messages() []Message { return s.messages }

func (s *SNS) publish(in *sns.PublishInput) (*sns.PublishOutput, error) {
	message := Message{
		TopicARN: aws.ToString(in.TopicArn), Subject: aws.ToString(in.Subject), Body: aws.ToString(in.Message),
	}
	switch {
	case !strings.HasPrefix(message.TopicARN, s.env.ARN("sns", "")):
		return nil, refusal("InvalidParameter", "Invalid parameter: TopicArn")
	case len(message.Subject) >= 100 || strings.ContainsFunc(message.Subject, func(r rune) bool { return r < ' ' }):
		return nil, refusal("InvalidParameter", "Invalid parameter: Subject")
	case message.Body == "" || len(message.Body) > 256<<10:
		return nil, refusal("InvalidParameter", "Invalid parameter: Message")
	}
	if in.MessageStructure != nil {
		var byProtocol map[string]string
		if *in.MessageStructure != "json" || json.Unmarshal([]byte(message.Body), &byProtocol) != nil ||
			byProtocol["default"] == "" {
			return nil, refusal("InvalidParameter", "Invalid parameter: Message Structure")
		}
		message.Body, message.HTTPS = byProtocol["default"], byProtocol["https"]
	}
	s.messages = append(s.messages, message)
	return &sns.PublishOutput{MessageId: new(s.env.newUUID())}, nil
}
