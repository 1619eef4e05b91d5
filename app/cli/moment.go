package cli

import (
	"errors"
	"strconv"
	"strings"
	"time"
)

// while is a flag that takes a length of time.
type while struct {
	length time.Duration
	given  bool
}

func (w *while) UnmarshalText(text []byte) error {
	length, err := time.ParseDuration(string(text))
	for suffix, hours := range map[string]uint64{"d": 24, "w": 7 * 24} {
		number, found := strings.CutSuffix(string(text), suffix)
		if n, notWhole := strconv.ParseUint(number, 10, 32); found && notWhole == nil {
			length, err = time.ParseDuration(strconv.FormatUint(n*hours, 10) + "h")
		}
	}
	if err != nil || length < 0 {
		return errors.New("must be a length of time, such as 90m, 12h, 7d or 2w")
	}
	*w = while{length, true}
	return nil
}

// value is nil for a flag that was not given.
func (w while) value() *time.Duration {
	if !w.given {
		return nil
	}
	return &w.length
}

// expiry is a flag that takes a time, a day in UTC, or a while from now.
type expiry struct{ at *time.Time }

func (e *expiry) UnmarshalText(text []byte) error {
	var m moment
	var ahead while
	if ahead.UnmarshalText(text) == nil {
		m.at = time.Now().Add(ahead.length)
	} else if m.UnmarshalText(text) != nil {
		return errors.New("must be a time (2026-03-01T12:00:00Z), a day (2026-03-01) or a while from now (90m, 2h, 3d)")
	}
	e.at = &m.at
	if !m.at.After(time.Now()) {
		return errors.New("must be in the future")
	}
	return nil
}

// moment is a flag that takes a time, a day in UTC, or a while ago.
type moment struct{ at time.Time }

func (m *moment) UnmarshalText(text []byte) (err error) {
	s := string(text)
	for _, layout := range []string{time.RFC3339Nano, time.DateOnly} {
		m.at, err = time.Parse(layout, s)
		if err == nil {
			return nil
		}
	}
	var ago while
	if ago.UnmarshalText(text) != nil {
		return errors.New("must be a time (2026-03-01T12:00:00Z), a day (2026-03-01) or a while ago (90m, 2h, 3d)")
	}
	m.at = time.Now().Add(-ago.length)
	return nil
}

// String is empty for a flag that was not given.
func (m moment) String() string {
	if m.at.IsZero() {
		return ""
	}
	return m.at.UTC().Format(time.RFC3339Nano)
}
