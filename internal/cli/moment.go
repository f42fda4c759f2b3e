package cli

import (
	"errors"
	"strings"
	"time"

	"github.com/noderoll/noderoll/internal/policy"
)

// moment is the value of a flag that names a time in the past.
type moment struct{ time.Time }

func (*moment) Type() string { return "time" }

func (m *moment) String() string {
	if m.IsZero() {
		return ""
	}
	return m.Format(time.RFC3339)
}

func (m *moment) Set(text string) error {
	text, now := strings.TrimSpace(text), time.Now()
	var age policy.Duration
	if age.UnmarshalText([]byte(text)) == nil {
		m.Time = now.Add(-age.Duration)
		return nil
	}
	// The last layout is that of the listings.
	for _, layout := range []string{time.RFC3339, time.DateOnly, "2006-01-02 15:04"} {
		if at, err := time.ParseInLocation(layout, text, time.Local); err == nil && at.After(now) {
			return errors.New("that is in the future")
		} else if err == nil {
			m.Time = at
			return nil
		}
	}
	return errors.New("write an age such as 30d or 12h, a date such as 2026-01-31, or an RFC 3339 time")
}
