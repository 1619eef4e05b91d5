package main

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sluice/handlers/scoring/rules"
)

func withRates(rates ...int) *record {
	r := &record{}
	for _, n := range rates {
		r.turns = append(r.turns, result{count: n, elapsed: time.Second})
	}
	return r
}

func TestARowIsJudgedByTheMedianOfEachRunsRatio(t *testing.T) {
	// The medians' own ratio is 6, which would meet the target.
	sluice, base := withRates(12000, 20000, 5000), withRates(3000, 2000, 1000)
	assert.Equal(t, []string{"12,000/s (5,000–20,000)", "2,000/s (1,000–3,000)", "5.00× (4.00–10.00)", "≥ 6×", "**no**"},
		compare(sluice, base, rate, atLeast(6), 3))
	assert.Equal(t, "yes", compare(sluice, base, rate, atLeast(5), 3)[4])
	assert.Equal(t, "yes (3 of 5 runs)", compare(sluice, base, rate, atMost(5), 5)[4])
}

func TestALimitMustHoldInEveryRun(t *testing.T) {
	assert.Equal(t, "**no**", compare(withRates(100, 100, 301), nil, rate, atMost(300), 3)[4])
}

func TestAContenderThatFailedLaterMeetsNothing(t *testing.T) {
	broken := withRates(9000)
	broken.err = errors.New("rows are missing")
	assert.Equal(t, []string{failed, "10/s", "", "", "not measured"}, compare(broken, withRates(10), rate, atLeast(6), 2))
}

func TestPercentile99(t *testing.T) {
	delays := make([]time.Duration, 1500)
	for i := range delays {
		delays[i] = time.Duration(len(delays) - i)
	}
	assert.Equal(t, time.Duration(1485), percentile99(delays))
}

func TestTheLargeRulesFileIsWhatItsRowSays(t *testing.T) {
	_, err := rules.Parse([]byte(manyRules()))
	require.NoError(t, err)
	features, named, _ := strings.Cut(manyRules(), "rules:\n")
	assert.Equal(t, 30, strings.Count(features, ": {"))
	assert.Equal(t, 100, strings.Count(named, "- name:"))
}
