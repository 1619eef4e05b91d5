package cli

import (
	"errors"
	"strconv"
	"strings"
	"time"
)

// moment is a flag that takes a time, a day in UTC, or a while ago.
type moment struct{ at time.Time }

func (m *moment) UnmarshalText(text []byte) (err error) {
	s := string(text)
	for _, layout := range []string{time.RFC3339Nano, time.DateOnly} {
		if m.at, err = time.Parse(layout, s); err == nil {
			return nil
		}
	}
	ago, err := time.ParseDuration(s)
	if number, isDays := strings.CutSuffix(s, "d"); isDays {
		var days int
		days, err = strconv.Atoi(number)
		ago = time.Duration(days) * 24 * time.Hour
	}
	if err != nil || ago < 0 {
		return errors.New("must be a time (2026-03-01T12:00:00Z), a day (2026-03-01) or a while ago (90m, 2h, 3d)")
	}
	m.at = time.Now().Add(-ago)
	return nil
}

// String is empty for a flag that was not given.
func (m moment) String() string {
	if m.at.IsZero() {
		return ""
	}
	return m.at.UTC().Format(time.RFC3339Nano)
}
