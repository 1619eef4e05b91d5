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

func withRates(rates ...int) *series {
	s := &series{}
	for _, n := range rates {
		s.turns = append(s.turns, result{count: n, elapsed: time.Second})
	}
	return s
}

func TestARatioIsTheMedianOfEachRunsRatio(t *testing.T) {
	sluice, base := withRates(12000, 20000, 5000), withRates(3000, 2000, 1000) // the ratio of the medians is 6
	assert.Equal(t, []string{"12,000/s (5,000–20,000)", "2,000/s (1,000–3,000)", "5.00× (4.00–10.00)"}, compare(sluice, base, rate, 3))
}

func TestAnInterruptedSeriesSaysHowManyRunsItHad(t *testing.T) {
	assert.Equal(t, []string{"10/s in 1 of 5 runs", "not measured", ""}, compare(withRates(10), withRates(), rate, 5))
}

func TestAContenderThatFailedLaterHasNoFigure(t *testing.T) {
	broken := withRates(9000)
	broken.err = errors.New("rows are missing")
	assert.Equal(t, []string{failed, "10/s", ""}, compare(broken, withRates(10), rate, 1))
}

func TestPercentile(t *testing.T) {
	delays := make([]time.Duration, 1500)
	for i := range delays {
		delays[i] = time.Duration(len(delays) - i)
	}
	assert.Equal(t, time.Duration(1485), percentile(delays, 99))
	assert.Equal(t, time.Duration(750), percentile(delays, 50))
}

func TestTheLargeRulesFileIsWhatItsRowSays(t *testing.T) {
	_, err := rules.Parse([]byte(manyRules()))
	require.NoError(t, err)
	features, named, _ := strings.Cut(manyRules(), "rules:\n")
	assert.Equal(t, 30, strings.Count(features, ": {"))
	assert.Equal(t, 100, strings.Count(named, "- name:"))
}
