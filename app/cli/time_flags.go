package cli

import (
	"errors"
	"time"

	"sluice/handlers/scoring/rules"
)

// durationFlag is a flag that takes a duration, such as 90m or 7d.
type durationFlag struct {
	duration time.Duration
	given    bool
}

func (f *durationFlag) UnmarshalText(text []byte) error {
	duration, err := rules.ParseDuration(string(text))
	if err != nil {
		return errors.New("must be a duration, such as 90m, 12h, 7d or 2w")
	}
	*f = durationFlag{duration: duration, given: true}
	return nil
}

// value returns nil if the flag was not given.
func (f durationFlag) value() *time.Duration {
	if !f.given {
		return nil
	}
	return &f.duration
}

// timeFlag is a flag that takes a time, a day in UTC, or a duration before now.
type timeFlag struct{ at time.Time }

func (f *timeFlag) UnmarshalText(text []byte) error {
	at, ok := parseTime(string(text), past)
	if !ok {
		return errors.New("must be a time (2026-03-01T12:00:00Z), a day (2026-03-01) or a duration ago (90m, 2h, 3d)")
	}
	f.at = at
	return nil
}

// String returns "" if the flag was not given.
func (f timeFlag) String() string {
	if f.at.IsZero() {
		return ""
	}
	return f.at.UTC().Format(time.RFC3339Nano)
}

// expiryFlag is a flag that takes a future time, a day in UTC, or a duration from now.
type expiryFlag struct{ at *time.Time }

func (f *expiryFlag) UnmarshalText(text []byte) error {
	at, ok := parseTime(string(text), future)
	if !ok {
		return errors.New("must be a time (2026-03-01T12:00:00Z), a day (2026-03-01) or a duration from now (90m, 2h, 3d)")
	}
	if !at.After(time.Now()) {
		return errors.New("must be in the future")
	}
	f.at = &at
	return nil
}

// direction says whether a duration counts back from now, or forward.
type direction int

const (
	past direction = iota
	future
)

// parseTime parses a time, a day in UTC, or a duration from now in the given direction.
func parseTime(text string, towards direction) (at time.Time, ok bool) {
	for _, layout := range []string{time.RFC3339Nano, time.DateOnly} {
		if at, err := time.Parse(layout, text); err == nil {
			return at, true
		}
	}
	duration, err := rules.ParseDuration(text)
	if towards == past {
		duration = -duration
	}
	return time.Now().Add(duration), err == nil
}
