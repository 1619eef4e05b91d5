package monitor

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sluice/app/internal/kafka"
)

var start = time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)

func at(seconds int, next, end int64) reading {
	return reading{at: start.Add(time.Duration(seconds) * time.Second), Survey: kafka.Survey{
		Topics: map[string][]kafka.Partition{"orders": {{End: end, Lag: end}}},
		Groups: map[string]kafka.Group{
			"scorers":   {State: "Stable", Members: []kafka.Member{{}}, Lag: end - next, Partitions: []kafka.Partition{{Next: next, End: end}}},
			"notifiers": {Lag: end, Partitions: []kafka.Partition{{End: end}}},
			"auditors":  {Lag: end, Partitions: []kafka.Partition{{End: end}}},
		},
	}}
}

func newWatch() *Watch {
	return NewWatch(kafka.Groups{}, []Registration{
		{Topic: "orders", Group: "scorers"}, {Topic: "orders", Group: "notifiers", OnDemand: true}, {Topic: "orders", Group: "auditors"},
	}, "scorers")
}

func TestRatesCoverTheLastHalfMinute(t *testing.T) {
	w := newWatch()
	assert.Nil(t, w.describe(at(0, 0, 0)).Topics[0].Rate, "one reading makes no rate")
	w.remember(at(0, 0, 0))
	w.remember(at(60, 1000, 1000))

	p := w.describe(at(70, 1050, 1200))
	require.NotNil(t, p.Topics[0].Rate)
	assert.Equal(t, 20.0, *p.Topics[0].Rate)
	assert.Equal(t, 5.0, *p.Handlers[0].Rate)
	assert.Equal(t, 0.0, *w.describe(at(70, 0, 1200)).Handlers[0].Rate, "a rewind")
	assert.Nil(t, w.describe(at(600, 2000, 2000)).Topics[0].Rate, "after an outage")
}

func TestOnlyAHandlerThatIsNeededHasLag(t *testing.T) {
	var states []State
	var lags []int64
	for _, h := range newWatch().describe(at(0, 90, 100)).Handlers {
		states, lags = append(states, h.State), append(lags, h.Consumer.Lag)
	}
	assert.Equal(t, []State{Running, Dormant, Stopped}, states)
	assert.Equal(t, []int64{10, 0, 100}, lags)
}

func TestPeakLagIsOfItsOwnStretch(t *testing.T) {
	w := newWatch()
	for i, lag := range []int64{3, 7, 50} {
		w.remember(at(5*i, 0, lag))
	}
	assert.Equal(t, new(int64(7)), w.PeakLag(start, 10*time.Second))
	assert.Nil(t, w.PeakLag(start.Add(time.Minute), time.Minute))
	w.remember(at(25*3600, 0, 0))
	assert.Nil(t, w.PeakLag(start, time.Minute), "a day later")
}
