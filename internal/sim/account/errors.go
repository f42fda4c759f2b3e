package account

import (
	"fmt"
	"net/http"

	"github.com/noderoll/noderoll/internal/sim/account/protocol"
)

// Error is a refusal as AWS puts it on the wire.
type Error struct {
	Status        int
	Code, Message string
}

func (e *Error) Error() string { return e.Code + ": " + e.Message }
func (e *Error) reply(p protocol.Protocol) protocol.Reply {
	return p.Refuse(e.Status, e.Code, e.Message)
}

// AccessDenied refuses a call for want of a permission.
func AccessDenied(missing Permission) *Error {
	return &Error{http.StatusForbidden, protocol.AccessDenied,
		fmt.Sprintf("User is not authorized to perform: %s on resource: %s", missing.Action, missing.Resource)}
}

// Throttling refuses a call for exceeding the request rate.
func Throttling() *Error { return refusal(protocol.Throttling, "Rate exceeded") }

// Unavailable is a 503.
func Unavailable() *Error {
	return &Error{http.StatusServiceUnavailable, "ServiceUnavailable", "The service is unavailable."}
}

func refusal(code, format string, args ...any) *Error {
	return &Error{http.StatusBadRequest, code, fmt.Sprintf(format, args...)}
}

func invalid(format string, args ...any) *Error { return refusal(protocol.Validation, format, args...) }

func tooMany(member string, limit int) *Error {
	return invalid("1 validation error detected: Value at '%s' failed to satisfy constraint: "+
		"Member must have length less than or equal to %d", member, limit)
}

// unsupported keeps a request that is not simulated from getting a plausible but wrong answer.
func unsupported(what string) *Error {
	return refusal("NotSimulated", "The simulated account does not support %s", what)
}
