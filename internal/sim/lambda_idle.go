package sim

import (
	"errors"
	"net/http"
	"strings"
	"time"
	"unsafe"

	"github.com/noderoll/noderoll/internal/interpreter"
	"github.com/noderoll/noderoll/internal/sim/account"
)

// idleLimit is how long a function in a VPC keeps its network interface without a call.
const idleLimit = 14 * 24 * time.Hour

// How Step Functions reports a call of a function that is Inactive, and of one that is Pending.
var (
	errInactive = &interpreter.Error{Name: "Lambda.ResourceNotReadyException", Cause: "the function is Inactive"}
	errPending  = &interpreter.Error{Name: "Lambda.ResourceConflictException", Cause: "the function is Pending"}
)

func waking(err error) bool { return errors.Is(err, errInactive) || errors.Is(err, errPending) }

// asRefusal is how Lambda's own API reports a function that is waking.
func asRefusal(err error) error {
	statuses := map[*interpreter.Error]int{errInactive: http.StatusBadGateway, errPending: http.StatusConflict}
	for known, status := range statuses {
		if errors.Is(err, known) {
			return &account.Error{Status: status, Code: strings.TrimPrefix(known.Name, "Lambda."), Message: known.Cause}
		}
	}
	return err
}

// activity is when a function has run.
type activity struct {
	// called is the time of the last call. The function is Pending until activeAt.
	called, activeAt time.Time
	// ran is how long the function has run in all before that call.
	ran time.Duration
}

// thaw notes a call, which fails unless the function is Active. Each function wakes by itself: the worst case.
func (l *lambda) thaw(f *function) error {
	now, settings := l.clock.Now(), l.settings
	idle := now.Sub(f.called)
	f.called = now
	switch {
	case settings.InVPC() && idle >= idleLimit:
		f.warm, f.activeAt = nil, now.Add(settings.WakeTime.Duration)
		return errInactive
	case now.Before(f.activeAt):
		return errPending
	}
	return nil
}

// freeze stops the function's monotonic clock until its next call.
func (l *lambda) freeze(f *function) { f.ran += l.clock.Now().Sub(f.called) }

// clockOf is time.Now in a process that is frozen between calls.
func (l *lambda) clockOf(f *function) func() time.Time {
	return func() time.Time { return withMonotonic(l.clock.Now(), f.ran+l.clock.Now().Sub(f.called)) }
}

// someInstant is any time that has a monotonic reading.
var someInstant = time.Now()

// withMonotonic gives a time in UTC a monotonic reading, which package time has no way to set.
func withMonotonic(wall time.Time, reading time.Duration) time.Time {
	t := someInstant.Add(wall.Sub(someInstant))
	fields := (*struct {
		wall      uint64
		monotonic time.Duration
		location  *time.Location
	})(unsafe.Pointer(&t))
	fields.monotonic, fields.location = reading, nil
	return t
}
