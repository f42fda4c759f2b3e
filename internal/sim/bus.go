package sim

import (
	"context"
	"encoding/json"
	"math/rand/v2"
	"time"

	"github.com/noderoll/noderoll/internal/sim/account"
	"github.com/noderoll/noderoll/internal/sim/clock"
	"github.com/noderoll/noderoll/internal/sim/scenario"
)

const (
	// deliveryLatency is the modelled time from an event to the invocation of its target.
	deliveryLatency = 500 * time.Millisecond
	// longestRepeat is how much later an event can arrive again, and so out of order.
	longestRepeat = 5 * time.Minute
	// asyncRetries is how often Lambda tries a failed event again, after one minute and then two.
	asyncRetries = 2
	// restingSweeps is how many scheduled runs in a row must start nothing for the world to be at rest. A turn
	// whose sweep has died outlasts one.
	restingSweeps = 2
)

// Delivery is an invocation that one of the template's rules has made.
type Delivery struct {
	At      time.Time
	Rule    string
	Payload []byte
	// Answer is the function's, unless Err is set.
	Answer []byte
	Err    error

	function  string
	scheduled bool
	retries   int
}

// bus is EventBridge and Lambda's queue of events. Only a scenario with automation uses the bus.
type bus struct {
	clock   *clock.Clock
	account *account.Account
	stack   *deployment
	lambda  *lambda
	record  *Record
	// automation is nil in a scenario without.
	automation *scenario.Automation

	chance *rand.Rand
	// coming is how many deliveries are on their way, and due those that wait for the running handler to return.
	coming int
	due    []Delivery
	// rested counts the scheduled runs since anything last happened.
	rested int
}

func (b *bus) start(seed uint64) {
	if b.automation == nil {
		b.rested = restingSweeps
		return
	}
	b.chance = rand.New(rand.NewPCG(seed, busStream))
	b.account.CloudTrail.Logging = true
	b.account.On.Event = func(event account.Event) {
		payload, err := json.Marshal(event)
		must(err)
		b.publish(payload)
	}
	for _, f := range b.stack.functions {
		for _, rule := range f.Rules {
			if rule.Every == 0 {
				continue
			}
			var tick func()
			tick = func() {
				b.due = append(b.due, Delivery{
					Rule: rule.Name, Payload: []byte(rule.Input), function: f.name, scheduled: true,
				})
				b.clock.After(rule.Every, tick)
			}
			// A little after the start, so that a request sent at once comes first.
			b.clock.After(time.Second, tick)
		}
	}
}

// publish puts an event on the default bus of a scenario with automation, and returns the rules that match the event.
func (b *bus) publish(event []byte) (rules []string) {
	faults := b.automation
	for _, f := range b.stack.functions {
		for _, rule := range f.Rules {
			if rule.Pattern == nil || !rule.Pattern.Matches(event) {
				continue
			}
			rules = append(rules, rule.Name)
			if b.stir(); b.chance.Float64() < faults.DropEvents {
				continue
			}
			delivery := Delivery{Rule: rule.Name, Payload: event, function: f.name}
			b.post(delivery, deliveryLatency)
			if b.chance.Float64() < faults.RepeatEvents {
				b.post(delivery, deliveryLatency+time.Duration(b.chance.Int64N(int64(longestRepeat))))
			}
		}
	}
	return rules
}

// stir notes that something has happened which a sweep may have to find.
func (b *bus) stir() {
	if b.automation != nil {
		b.rested = 0
	}
}

func (b *bus) post(delivery Delivery, after time.Duration) {
	b.coming++
	b.clock.After(after, func() {
		b.coming--
		b.due = append(b.due, delivery)
	})
}

// deliver makes the next invocation that is due. A scheduled run counts as rest unless busy holds afterwards.
func (b *bus) deliver(ctx context.Context, busy func() bool) {
	delivery := b.due[0]
	b.due = b.due[1:]
	delivery.At = b.clock.Now()
	delivery.Answer, delivery.Err = b.lambda.invoke(ctx, delivery.function, delivery.Payload)
	b.record.Deliveries = append(b.record.Deliveries, delivery)
	switch {
	case waking(delivery.Err):
		// Lambda keeps an event that the function could not take, for up to six hours.
		b.stir()
		b.post(delivery, time.Minute)
	case delivery.Err != nil:
		if b.stir(); delivery.retries < asyncRetries {
			delivery.retries++
			b.post(delivery, time.Duration(delivery.retries)*time.Minute)
		}
	case delivery.scheduled && !busy():
		b.rested++
	}
}

func (b *bus) atRest() bool { return b.coming == 0 && len(b.due) == 0 && b.rested >= restingSweeps }

// raise puts an event of AWS's own on the bus, if the scenario has one.
func (b *bus) raise(source, detailType string, detail map[string]string) {
	if b.account.On.Event != nil {
		text, err := json.Marshal(detail)
		must(err)
		b.account.On.Event(b.account.EventBridge.NewEvent(source, detailType, text))
	}
}
