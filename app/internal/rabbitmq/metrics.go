package rabbitmq

import (
	"github.com/ThreeDotsLabs/watermill/message"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"sluice/middleware/consumer"
)

// Metrics counts what becomes of the queue's messages.
type Metrics struct {
	processed, rejected, requeued prometheus.Counter
	reconnects                    prometheus.Counter
}

// NewMetrics registers the metrics.
func NewMetrics(registry prometheus.Registerer) *Metrics {
	with := promauto.With(registry)
	events := with.NewCounterVec(prometheus.CounterOpts{
		Name: "consumer_events_total", Help: "Messages from RabbitMQ, by what became of them.",
	}, []string{"outcome"})
	return &Metrics{
		processed: events.WithLabelValues("processed"),
		rejected:  events.WithLabelValues("rejected"),
		requeued:  events.WithLabelValues("requeued"),
		reconnects: with.NewCounter(prometheus.CounterOpts{
			Name: "consumer_reconnects_total", Help: "Attempts to connect to RabbitMQ, after the first.",
		}),
	}
}

// CountRetries counts each repeated attempt as requeued. It belongs in the
// handler's Middleware, because the subscriber does not see the router's retries.
func (m *Metrics) CountRetries(next message.HandlerFunc) message.HandlerFunc {
	return func(msg *message.Message) ([]*message.Message, error) {
		for _, d := range consumer.Pending(msg) {
			if d.Attempts > 1 && d.Replay == 0 { // replays come from Kafka
				m.requeued.Inc()
			}
		}
		return next(msg)
	}
}
