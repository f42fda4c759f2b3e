package cloud

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/eventbridge"
	"github.com/aws/aws-sdk-go-v2/service/eventbridge/types"
	"github.com/aws/aws-sdk-go-v2/service/sns"

	"github.com/noderoll/noderoll/internal/notify"
)

// Notifier sends notifications to the default event bus and to an SNS topic.
type Notifier struct {
	Events *eventbridge.Client
	SNS    *sns.Client
	Topic  string
	Origin notify.Origin
}

// Send sends an alert or its resolution on the message's channel.
func (a *Notifier) Send(ctx context.Context, m notify.Message) error {
	page := m.Page(a.Origin)
	if m.Channel == notify.Bus {
		return put(ctx, a.Events, page.EventKind(), page)
	}
	chat, err := json.Marshal(page.Chat())
	if err != nil {
		return err
	}
	// Chat subscribes over HTTPS, and drops plain text.
	byProtocol, err := json.Marshal(map[string]string{"default": page.Text(), "https": string(chat)})
	if err != nil {
		return err
	}
	_, err = a.SNS.Publish(ctx, &sns.PublishInput{
		TopicArn: &a.Topic, Subject: aws.String(page.Subject()),
		MessageStructure: aws.String("json"), Message: aws.String(string(byProtocol)),
	})
	return wrap(err, "publish to", a.Topic)
}

// Put puts the item on the bus.
func (a *Notifier) Put(ctx context.Context, item notify.Notification) error {
	return put(ctx, a.Events, item.Kind, item)
}

func put[Detail notify.Notification | notify.Page](
	ctx context.Context, bus *eventbridge.Client, kind notify.Kind, detail Detail,
) error {
	text, err := json.Marshal(detail)
	if err != nil {
		return err
	}
	out, err := bus.PutEvents(ctx, &eventbridge.PutEventsInput{Entries: []types.PutEventsRequestEntry{
		{Source: aws.String(notify.Source), DetailType: aws.String(string(kind)), Detail: aws.String(string(text))},
	}})
	if err == nil && out.FailedEntryCount > 0 {
		err = fmt.Errorf("%s: %s", aws.ToString(out.Entries[0].ErrorCode), aws.ToString(out.Entries[0].ErrorMessage))
	}
	return wrap(err, "put the event", string(kind))
}
