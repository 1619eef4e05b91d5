package notify

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"sluice/handlers/order"
	"sluice/middleware/fault"
	"sluice/middleware/groupcommit"
	"sluice/middleware/postgres"
	"sluice/middleware/tracing"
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

// Service takes events in, and sends them on. Its handler only queues them, so
// no endpoint can hold up a topic.
type Service struct {
	Config
	queues   *groupcommit.Batcher[event, bool]
	results  *groupcommit.Batcher[result, struct{}]
	attempts *prometheus.CounterVec

	mu      sync.Mutex
	senders map[int64]*sender
}

// event is a notice with its place in a trace.
type event struct {
	*order.Notice
	trace string
}

// New returns a Service.
func New(cfg Config) *Service {
	s := &Service{Config: cfg, senders: map[int64]*sender{}}
	opts := groupcommit.Options{Max: 1024, Timeout: time.Minute, Split: fault.NotOutage}
	s.queues, s.results = groupcommit.New(opts, s.queueAll), groupcommit.New(opts, s.saveResults)
	s.attempts = promauto.With(cfg.Metrics).NewCounterVec(prometheus.CounterOpts{
		Name: "sluice_webhook_attempts_total", Help: "Requests to webhook endpoints, by the state in which they left the delivery.",
	}, []string{"state"})
	for _, state := range []string{"delivered", "pending", "failed"} {
		s.attempts.WithLabelValues(state) // so that the first one shows as an increase
	}
	return s
}

// Handle is the handler of verdicts and of payments.
func (s *Service) Handle(ctx context.Context, n *order.Notice) error {
	if !n.Live() || time.Since(n.At) > keep-24*time.Hour {
		return nil
	}
	news, err := s.queues.Do(ctx, event{n, tracing.Parent(ctx)})
	if p := n.Payment; news && p != nil {
		s.Log.Info("confirmation: payment "+string(p.Status), "order", n.Order.ID, "amount", p.Amount.String(), "currency", p.Currency, "provider", p.Provider)
	}
	return err
}

// An event that no endpoint wants is stored only if it is a payment, to be logged once.
const queueSQL = `
	WITH given AS (
		SELECT id COLLATE "C" AS id, type, order_id, at, body, trace, ARRAY(
			SELECT e.id FROM notify.endpoints e WHERE removed_at IS NULL AND created_at <= at AND (types = '[]' OR types ? type)
		) AS endpoints
		FROM unnest($1::text[], $2::text[], $3::text[], $4::timestamptz[], $5::bytea[], $6::text[]) AS g (id, type, order_id, at, body, trace)
	), news AS (
		INSERT INTO notify.events (id, at, trace, body)
		SELECT id, at, trace, CASE WHEN endpoints <> '{}' THEN body END FROM given WHERE endpoints <> '{}' OR type LIKE 'payment.%'
		ORDER BY id ON CONFLICT DO NOTHING RETURNING id
	), queued AS (
		INSERT INTO notify.deliveries (endpoint_id, event_id, event_at, type, order_id, next_at)
		SELECT unnest(endpoints), id, at, type, order_id, now() FROM given WHERE id IN (SELECT id FROM news)
	)
	SELECT id FROM news`

// queueAll sets Out for the events that are news.
func (s *Service) queueAll(ctx context.Context, calls []groupcommit.Call[event, bool]) error {
	var ids, types, orders, traces, news []string
	var times []time.Time
	var bodies [][]byte
	first := make(map[string]*bool, len(calls))
	for i, call := range calls {
		if n := call.In; first[n.ID] == nil {
			first[n.ID] = &calls[i].Out
			ids, types, orders, times, bodies = append(ids, n.ID), append(types, n.Type), append(orders, n.Order.ID), append(times, n.At), append(bodies, n.JSON)
			traces = append(traces, n.trace)
		}
	}
	if err := s.DB.SelectContext(ctx, &news, queueSQL, postgres.Replan, ids, types, orders, times, bodies, traces); err != nil {
		return postgres.Classify(err)
	}
	for _, id := range news {
		*first[id] = true
	}
	s.wakeSenders()
	return nil
}
