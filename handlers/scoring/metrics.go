package scoring

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"sluice/handlers/order"
	"sluice/handlers/scoring/rules"
	"sluice/handlers/sink"
)

// Metrics counts verdicts and rebuilds.
type Metrics struct {
	verdicts    map[order.Status]prometheus.Counter
	delay       prometheus.Histogram
	Rebuilds    prometheus.Counter
	fullWindows prometheus.Counter
}

// NewMetrics registers the metrics.
func NewMetrics(registry prometheus.Registerer) *Metrics {
	with := promauto.With(registry)
	verdicts := with.NewCounterVec(prometheus.CounterOpts{
		Name: "sluice_orders_scored_total", Help: "Orders that this process stored, by verdict.",
	}, []string{"verdict"})
	m := &Metrics{
		verdicts: map[order.Status]prometheus.Counter{},
		delay: with.NewHistogram(prometheus.HistogramOpts{
			Name:    "sluice_time_to_verdict_seconds",
			Help:    "Time from an order's created_at to its verdict, history aside.",
			Buckets: prometheus.ExponentialBuckets(0.001, 3, 12),
		}),
		Rebuilds: with.NewCounter(prometheus.CounterOpts{
			Name: "sluice_window_rebuilds_total", Help: "Rebuilds of the windows that this process began.",
		}),
		fullWindows: with.NewCounter(prometheus.CounterOpts{
			Name: "sluice_window_full_total", Help: "Orders whose entity had more orders in its windows than Redis can hold.",
		}),
	}
	for _, verdict := range []order.Status{order.Confirmed, order.Review, order.Declined} {
		m.verdicts[verdict] = verdicts.WithLabelValues(string(verdict))
	}
	return m
}

func (m *Metrics) observe(rows []*sink.Row) {
	for _, row := range rows {
		m.verdicts[row.Verdict].Inc()
		if !row.History {
			m.delay.Observe(max(0, row.ScoredAt.Sub(row.CreatedAt).Seconds()))
		}
		for i := range row.Reasons {
			if row.Reasons[i].Rule == rules.WindowFull {
				m.fullWindows.Inc()
			}
		}
	}
}
