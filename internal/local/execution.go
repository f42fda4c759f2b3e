package local

import (
	"context"
	"encoding/json"
	"errors"
	"strings"
	"time"

	"github.com/noderoll/noderoll/internal/handlers"
	"github.com/noderoll/noderoll/internal/interpreter"
	"github.com/noderoll/noderoll/internal/wiring"
	"github.com/noderoll/noderoll/statemachine"
)

const arnPrefix = "arn:aws:lambda:::function:"

// substitutions fill the definition's placeholders, as template.yaml does for a stack.
var substitutions = map[string]string{
	"TriggerArn":     arnPrefix + statemachine.Trigger,
	"DiscoverArn":    arnPrefix + statemachine.Discover,
	"SelectBatchArn": arnPrefix + statemachine.SelectBatch,
	"StandbyArn":     arnPrefix + statemachine.Standby,
	"CheckReadyArn":  arnPrefix + statemachine.CheckReady,
	"DrainArn":       arnPrefix + statemachine.Drain,
	"TerminateArn":   arnPrefix + statemachine.Terminate,
	"FinishArn":      arnPrefix + statemachine.Finish,
}

// execute runs the definition in real time, until it or ctx ends. If it ends on a handler's error, that is returned.
func execute(ctx context.Context, parts *wiring.Parts, input statemachine.Pass) error {
	definition, readErr := statemachine.Files.ReadFile("rotation.asl.json")
	payload, writeErr := json.Marshal(input)
	if err := errors.Join(readErr, writeErr); err != nil {
		return err
	}
	machine, err := interpreter.Load(definition, substitutions)
	if err != nil {
		return err
	}
	execution, err := machine.Start(payload)
	if err != nil {
		return err
	}
	var failure error
	invoke := func(ctx context.Context, arn string, payload []byte) (output []byte, _ error) {
		ctx, cancel := context.WithTimeout(ctx, handlers.Timeout)
		defer cancel()
		output, failure = wiring.Bind(strings.TrimPrefix(arn, arnPrefix), parts).Invoke(ctx, payload)
		return output, failure
	}
	for execution.Status == interpreter.Running {
		select {
		case <-time.After(execution.Step(ctx, invoke).Wait):
		case <-ctx.Done():
		}
	}
	return failure
}
