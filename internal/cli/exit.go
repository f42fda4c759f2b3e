package cli

import (
	"errors"
	"fmt"

	"github.com/noderoll/noderoll/internal/groupspec"
	"github.com/noderoll/noderoll/internal/strictyaml"
)

const (
	exitDone     = 0
	exitFailed   = 1
	exitBadInput = 2
)

var errInterrupted = errors.New("interrupted")

// inputError is a fault in what the user asked for. Nothing has been changed.
type inputError struct{ error }

func (e inputError) Unwrap() error { return e.error }

func badInput(format string, args ...any) error { return inputError{fmt.Errorf(format, args...)} }

func exitStatus(err error) int {
	_, inRequest := errors.AsType[inputError](err)
	_, inFile := errors.AsType[*strictyaml.Error](err)
	_, inGroup := errors.AsType[groupspec.RefusalError](err)
	if inRequest || inFile || inGroup {
		return exitBadInput
	}
	return exitFailed
}

// joined is errors.Join for a single line.
func joined(errs ...error) (all error) {
	for _, err := range errs {
		if all == nil {
			all = err
		} else if err != nil {
			all = fmt.Errorf("%w; %w", all, err)
		}
	}
	return all
}
