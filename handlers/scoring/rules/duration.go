package rules

import (
	"errors"
	"math"
	"regexp"
	"time"
)

const day = 24 * time.Hour

// The errors of ParseDuration.
var (
	ErrDurationSyntax = errors.New("not a duration")
	ErrDurationRange  = errors.New("the duration is too long")
)

var (
	durationPart   = regexp.MustCompile(`(\d+\.?\d*|\.\d+)(ns|us|µs|μs|ms|s|m|h|d|w)`)
	durationSyntax = regexp.MustCompile(`^\+?(0|(` + durationPart.String() + `)+)$`)
	// hoursPerUnit has the units that time.ParseDuration lacks.
	hoursPerUnit = map[string]int64{"d": 24, "w": 7 * 24}
)

// ParseDuration parses a duration in a rules file or on the command line, such as 90m, 1.5h, 1d12h or 2w.
// It is time.ParseDuration with days and weeks, and without negative durations.
func ParseDuration(text string) (time.Duration, error) {
	if !durationSyntax.MatchString(text) {
		return 0, ErrDurationSyntax
	}
	var total int64
	for _, part := range durationPart.FindAllStringSubmatch(text, -1) {
		count, unit, factor := part[1], part[2], int64(1)
		if hours, ok := hoursPerUnit[unit]; ok {
			unit, factor = "h", hours
		}
		d, err := time.ParseDuration(count + unit)
		if err != nil || int64(d) > (math.MaxInt64-total)/factor {
			return 0, ErrDurationRange
		}
		total += int64(d) * factor
	}
	return time.Duration(total), nil
}
