package rules

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestParseDuration(t *testing.T) {
	for text, want := range map[string]time.Duration{
		"0": 0, "0s": 0, "250ms": 250 * time.Millisecond, "30s": 30 * time.Second, "+90m": 90 * time.Minute,
		"1.5h": 90 * time.Minute, "1h30m": 90 * time.Minute, "7d": 7 * day, "2w": 14 * day,
		"1d12h": 36 * time.Hour, "0.5d": 12 * time.Hour, "1s1w": 7*day + time.Second,
	} {
		got, err := ParseDuration(text)
		assert.NoError(t, err, text)
		assert.Equal(t, want, got, text)
	}
	for _, text := range []string{"", "60", "d", "1M", "1y", "-1h", "1h 30m", "1h30", "1..5h", "1h\n"} {
		_, err := ParseDuration(text)
		assert.ErrorIs(t, err, ErrDurationSyntax, text)
	}
	for _, text := range []string{"99999999w", "20000w", "10000w10000w", "99999999999999999999s"} {
		_, err := ParseDuration(text)
		assert.ErrorIs(t, err, ErrDurationRange, text)
	}
}
