package sim

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	lambdatypes "github.com/aws/aws-sdk-go-v2/service/lambda/types"

	"github.com/noderoll/noderoll/internal/hook"
	"github.com/noderoll/noderoll/internal/policy"
	"github.com/noderoll/noderoll/internal/sim/account"
	"github.com/noderoll/noderoll/internal/sim/clock"
	"github.com/noderoll/noderoll/internal/sim/scenario"
)

// HookCall is one call of a policy's hook, and the answer that the scenario gave.
type HookCall struct {
	At time.Time
	// Function is the ARN that was invoked.
	Function string
	hook.Event
	hook.Answer
}

// hookFunctions answers the handlers' calls to Lambda, and stands in for every hook. No script is ever run.
type hookFunctions struct {
	clock    *clock.Clock
	stack    *deployment
	lambda   *lambda
	record   *Record
	scenario scenario.Scenario
}

func (h *hookFunctions) Invoke(arn string, payload []byte, kind lambdatypes.InvocationType) ([]byte, error) {
	_, name, _ := strings.Cut(arn, ":function:")
	own := h.stack.function(func(f *function) bool { return f.ARN == arn && f.name != "run-script" })
	switch {
	case slices.Contains(h.scenario.Functions.Missing, name):
		return nil, account.ErrNoFunction
	case kind == lambdatypes.InvocationTypeDryRun:
		return nil, nil
	case own != nil:
		return h.lambda.invokeWithin(own.name, payload)
	}
	call := HookCall{At: h.clock.Now(), Function: arn}
	if err := json.Unmarshal(payload, &call.Event); err != nil {
		return nil, fmt.Errorf("read the hook's event: %w", err)
	}
	first := call
	if i := slices.IndexFunc(h.record.Hooks, func(earlier HookCall) bool {
		return earlier.Event == call.Event
	}); i >= 0 {
		first = h.record.Hooks[i]
	}
	planned := map[policy.HookPoint]scenario.HookAnswer{
		policy.BeforeDrain: h.scenario.Hooks.BeforeDrain, policy.AfterDrain: h.scenario.Hooks.AfterDrain,
		policy.AfterWait: h.scenario.Hooks.AfterWait, policy.AfterTerminate: h.scenario.Hooks.AfterTerminate,
	}[call.Point]
	call.Answer = hook.Answer{Status: hook.Done, Message: planned.Message}
	switch {
	case call.At.Sub(first.At) < planned.NotYetFor.Duration:
		call.Status = hook.NotYet
	case planned.Failed:
		call.Status = hook.Failed
	}
	h.record.Hooks = append(h.record.Hooks, call)
	return json.Marshal(call.Answer)
}
