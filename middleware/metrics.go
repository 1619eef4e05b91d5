package middleware

import (
	"time"

	"sluice/middleware/consumer"

	"github.com/ThreeDotsLabs/watermill/message"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

// Metrics counts what happens to messages, by handler.
type Metrics struct {
	duration    *prometheus.HistogramVec
	retries     *prometheus.CounterVec
	duplicates  *prometheus.CounterVec
	deadLetters *prometheus.CounterVec
}

// NewMetrics registers the metrics.
func NewMetrics(registry prometheus.Registerer) *Metrics {
	with, labels := promauto.With(registry), []string{"handler"}
	counter := func(name, help string) *prometheus.CounterVec {
		return with.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
	}
	return &Metrics{
		duration: with.NewHistogramVec(prometheus.HistogramOpts{
			Name:    "sluice_handler_seconds",
			Help:    "Time from a message's delivery to its acknowledgement, retries included.",
			Buckets: prometheus.ExponentialBuckets(0.001, 4, 9),
		}, labels),
		retries:     counter("sluice_handler_retries_total", "Attempts that failed and were tried again."),
		duplicates:  counter("sluice_handler_duplicates_total", "Messages skipped because they had just been handled."),
		deadLetters: counter("sluice_handler_dead_letters_total", "Messages given up on."),
	}
}

// observe times each record that a message finishes.
func (m *Metrics) observe(handler string) message.HandlerMiddleware {
	duration := m.duration.WithLabelValues(handler)
	m.deadLetters.WithLabelValues(handler) // so that the first one shows as an increase
	return func(next message.HandlerFunc) message.HandlerFunc {
		return func(msg *message.Message) ([]*message.Message, error) {
			start, pending := time.Now(), consumer.Pending(msg)
			_, err := next(msg)
			seconds := time.Since(start).Seconds()
			for _, d := range pending {
				if d.Done {
					duration.Observe(seconds)
				}
			}
			return nil, err
		}
	}
}
