package wiring

import (
	"bytes"
	"context"
	"encoding/json"

	"github.com/noderoll/noderoll/statemachine"
)

// Function is a handler as Lambda calls it, with JSON in and out. It stands in for aws-lambda-go's Handler, whose
// package links net/rpc and so would keep the linker from pruning the CLI.
type Function interface {
	Invoke(ctx context.Context, payload []byte) ([]byte, error)
}

// Bind is the handler of that name, or nil.
func Bind(name string, p *Parts) Function {
	if name == statemachine.Trigger {
		return FunctionOf(p, p.Trigger().Receive)
	}
	if name == statemachine.Evacuate {
		return FunctionOf(p, p.Evacuation().Evacuate)
	}
	s := p.Steps()
	step, ok := map[string]func(context.Context, statemachine.Pass) (statemachine.Pass, error){
		statemachine.Discover: s.Discover, statemachine.SelectBatch: s.SelectBatch, statemachine.Standby: s.Standby,
		statemachine.CheckReady: s.CheckReady, statemachine.Drain: s.Drain, statemachine.Terminate: s.Terminate,
		statemachine.Finish: s.Finish,
	}[name]
	if !ok {
		return nil
	}
	return FunctionOf(p, step)
}

// FunctionOf is one of the handlers as a function, which also answers doctor's probes.
func FunctionOf[In, Out any](p *Parts, handle func(context.Context, In) (Out, error)) Function {
	return probed{jsonFunction[In, Out](handle), p.doctor()}
}

type jsonFunction[In, Out any] func(context.Context, In) (Out, error)

func (handle jsonFunction[In, Out]) Invoke(ctx context.Context, payload []byte) ([]byte, error) {
	var in In
	if err := json.Unmarshal(payload, &in); err != nil {
		return nil, err
	}
	out, err := handle(ctx, in)
	if err != nil {
		return nil, err
	}
	// Lambda leaves <, > and & as they are, and a payload's size counts against limits.
	var answer bytes.Buffer
	encoder := json.NewEncoder(&answer)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(out); err != nil {
		return nil, err
	}
	return bytes.TrimSpace(answer.Bytes()), nil
}
