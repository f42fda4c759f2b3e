package sim

import (
	"context"
	"encoding/json"
	"math/rand/v2"
	"time"

	"github.com/noderoll/noderoll/internal/sim/account"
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

// bus is EventBridge and Lambda's queue of events. It is used only in a scenario with automation.
type bus struct {
	chance *rand.Rand
	// coming is how many deliveries are on their way, and due those that wait for the running handler to return.
	coming int
	due    []Delivery
	// rested counts the scheduled runs since anything last happened.
	rested int
}

func (w *World) startBus() {
	if w.scenario.Automation == nil {
		w.bus.rested = restingSweeps
		return
	}
	w.bus.chance = rand.New(rand.NewPCG(w.options.Seed, 4))
	w.Account.CloudTrail.Logging = true
	w.Account.On.Event = func(event account.Event) {
		payload, err := json.Marshal(event)
		must(err)
		w.Publish(payload)
	}
	for _, f := range w.stack.functions {
		for _, rule := range f.Rules {
			if rule.Every == 0 {
				continue
			}
			var tick func()
			tick = func() {
				w.bus.due = append(w.bus.due, Delivery{Rule: rule.Name, Payload: []byte(rule.Input), function: f.name, scheduled: true})
				w.clock.After(rule.Every, tick)
			}
			// A little after the start, so that a request sent at once comes first.
			w.clock.After(time.Second, tick)
		}
	}
}

// Publish puts an event on the default bus of a scenario with automation, and returns the rules that match it.
func (w *World) Publish(event []byte) (rules []string) {
	faults := w.scenario.Automation
	for _, f := range w.stack.functions {
		for _, rule := range f.Rules {
			if rule.Pattern == nil || !rule.Pattern.Matches(event) {
				continue
			}
			rules = append(rules, rule.Name)
			if w.stir(); w.bus.chance.Float64() < faults.DropEvents {
				continue
			}
			delivery := Delivery{Rule: rule.Name, Payload: event, function: f.name}
			w.post(delivery, deliveryLatency)
			if w.bus.chance.Float64() < faults.RepeatEvents {
				w.post(delivery, deliveryLatency+time.Duration(w.bus.chance.Int64N(int64(longestRepeat))))
			}
		}
	}
	return rules
}

// stir notes that something has happened which a sweep may have to find.
func (w *World) stir() {
	if w.scenario.Automation != nil {
		w.bus.rested = 0
	}
}

func (w *World) post(delivery Delivery, after time.Duration) {
	w.bus.coming++
	w.clock.After(after, func() {
		w.bus.coming--
		w.bus.due = append(w.bus.due, delivery)
	})
}

func (w *World) deliver(ctx context.Context) {
	delivery := w.bus.due[0]
	w.bus.due = w.bus.due[1:]
	delivery.At = w.Now()
	delivery.Answer, delivery.Err = w.Invoke(ctx, delivery.function, delivery.Payload)
	w.Deliveries = append(w.Deliveries, delivery)
	switch {
	case waking(delivery.Err):
		// Lambda keeps an event that it could not hand to the function, for up to six hours.
		w.stir()
		w.post(delivery, time.Minute)
	case delivery.Err != nil:
		if w.stir(); delivery.retries < asyncRetries {
			delivery.retries++
			w.post(delivery, time.Duration(delivery.retries)*time.Minute)
		}
	case delivery.scheduled && w.executions.running == 0:
		w.bus.rested++
	}
}

func (b *bus) atRest() bool { return b.coming == 0 && len(b.due) == 0 && b.rested >= restingSweeps }

// raise puts an event of AWS's own on the bus, if the scenario has one.
func raise[Detail any](w *World, source, detailType string, detail Detail) {
	if w.Account.On.Event != nil {
		text, err := json.Marshal(detail)
		must(err)
		w.Account.On.Event(w.Account.EventBridge.NewEvent(source, detailType, text))
	}
}
