package notify

import (
	"log/slog"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

// Config is what a Service needs.
type Config struct {
	*Store
	// Timeout bounds one attempt.
	Timeout time.Duration
	// Retries are the pauses after each failure. When they run out, the delivery has failed.
	Retries []time.Duration
	Log     *slog.Logger
	Metrics prometheus.Registerer
}

// Service queues webhooks in HandleBatch and sends them in Send, so no endpoint can hold up a topic.
type Service struct {
	Config
	attempts *prometheus.CounterVec

	mu      sync.Mutex
	senders map[int64]*sender
}

// New returns a Service.
func New(cfg Config) *Service {
	s := &Service{Config: cfg, senders: map[int64]*sender{}}
	s.attempts = promauto.With(cfg.Metrics).NewCounterVec(prometheus.CounterOpts{
		Name: "sluice_webhook_attempts_total", Help: "Requests to webhook endpoints, by the state in which they left the delivery.",
	}, []string{"state"})
	for _, state := range []string{"delivered", "pending", "failed"} {
		s.attempts.WithLabelValues(state) // so that the first one shows as an increase
	}
	return s
}
