package payment

import (
	"context"
	"fmt"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/jmoiron/sqlx"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"sluice/handlers/order"
	"sluice/middleware/consumer"
	"sluice/middleware/fault"
	"sluice/middleware/groupcommit"
	"sluice/middleware/postgres"
	"sluice/middleware/tracing"
)

// Config is what a Service needs.
type Config struct {
	*Store
	// Provider is empty in a process that was given none.
	Provider string
	// HTTP is the HTTP provider.
	HTTP *HTTPProvider
	// MaxWait is how old a verdict may be when it is first charged.
	MaxWait time.Duration
	Log     *slog.Logger
	Metrics prometheus.Registerer
}

// Service is the handler of verdicts that charges them.
type Service struct {
	Config
	opens       *groupcommit.Batcher[verdict, opened]
	answers     *groupcommit.Batcher[*Charge, *Charge]
	lateAnswers *groupcommit.Batcher[*Charge, struct{}]
	open        *prometheus.GaugeVec

	firstCalls, repeatCalls limiter
	slow                    slowCustomers
	lastSave                atomic.Pointer[lateSave]
}

// verdict is a confirmed order, with its place in a trace.
type verdict struct {
	*order.Notice
	trace string
}

// opened is an order's charge, which is nil if it gets none.
type opened struct {
	*Charge
	// ours says that this very call made the row.
	ours bool
}

// New returns a Service.
func New(cfg Config) *Service {
	s := &Service{Config: cfg, firstCalls: newLimiter(), repeatCalls: newLimiter(), slow: slowCustomers{calls: map[string]int{}}}
	opts := groupcommit.Options{Max: 1024, Timeout: time.Minute, Split: fault.NotOutage}
	s.opens, s.answers, s.lateAnswers = groupcommit.New(opts, s.openAll), groupcommit.New(opts, s.saveAnswers), groupcommit.New(opts, s.saveLateAnswers)
	s.open = promauto.With(cfg.Metrics).NewGaugeVec(prometheus.GaugeOpts{
		Name: "sluice_payments_open", Help: "Charges without an outcome: pending ones are asked about again, held ones wait for a person.",
	}, []string{"status"})
	return s
}

// Handle stores the order's charge, and then announces what is stored. A
// charge that is left pending is taken up by RetryPending.
func (s *Service) Handle(ctx context.Context, n *order.Notice) error {
	if !confirms(n) {
		return nil
	}
	c, err := s.charge(ctx, n)
	if err != nil || c == nil || !c.Settled() || c.erased() {
		return err
	}
	event, err := c.Announce(c.OrderID, n.OrderJSON)
	if err != nil {
		return err
	}
	return consumer.Emit(ctx, s.Topic, c.Customer, event)
}

// confirms reports whether an event calls for a charge.
func confirms(n *order.Notice) bool {
	return n.Live() && n.Payment == nil && n.Order.Status == order.Confirmed
}

func (s *Service) charge(ctx context.Context, n *order.Notice) (*Charge, error) {
	room := 0
	defer func() { s.firstCalls.release(room) }()
	if s.Provider == HTTP {
		// Before the row is made, so that time spent here counts as waiting.
		var err error
		room, err = s.firstCalls.acquire(ctx, 1)
		if err != nil {
			return nil, err
		}
	}
	_, step := tracing.Start(ctx, "store payment", n.Order.ID)
	o, err := s.opens.Do(ctx, verdict{n, tracing.Parent(ctx)})
	step.End(err)
	if err != nil || o.Charge == nil || o.Status != order.PaymentPending {
		return o.Charge, err
	}
	if !o.ours {
		return s.handOver(ctx, o.OrderID)
	}
	room = 0 // the call gives it back
	answered := s.askFirst(ctx, *o.Charge)
	switch {
	case answered == nil:
		return nil, nil
	case !answered.Settled():
		return nil, s.postpone(ctx, answered)
	}
	return s.answers.Do(ctx, answered)
}

// handOver leaves a pending charge to RetryPending, and bars whoever began it from
// saving an answer. Their verdict is about to be acknowledged here, so if they
// then failed to announce the outcome, nothing would bring it up again.
func (s *Service) handOver(ctx context.Context, orderID string) (*Charge, error) {
	_, err := s.DB.ExecContext(ctx, `UPDATE payments.charges SET asks = asks + 1 WHERE order_id = $1 AND status = 'pending'`, postgres.Replan, orderID)
	if err != nil {
		return nil, postgres.Classify(err)
	}
	return s.Get(ctx, orderID)
}

func (s *Service) openAll(ctx context.Context, calls []groupcommit.Call[verdict, opened]) error {
	ids := make([]string, len(calls))
	for i, call := range calls {
		ids[i] = call.In.Order.ID
	}
	return postgres.RetryOnConflict(ctx, s.DB, func(tx *sqlx.Tx) error {
		chosen, err := choices(ctx, tx)
		if err != nil {
			return err
		}
		stored, err := find(ctx, tx, `order_id = ANY($1)`, ids)
		if err != nil {
			return err
		}
		known := byOrder(stored)
		if err := dropLost(ctx, tx, known); err != nil {
			return err
		}
		var added []*Charge
		for i := range calls {
			call := &calls[i]
			call.Out, call.Err = (opened{Charge: known[ids[i]]}), nil
			if call.Out.Charge != nil {
				continue
			}
			call.Out.Charge, call.Err = s.draft(call.In, chosen)
			if call.Out.Charge != nil {
				call.Out.ours, known[ids[i]], added = true, call.Out.Charge, append(added, call.Out.Charge)
			}
		}
		if len(added) == 0 {
			return nil
		}
		if err := chargeLocally(ctx, tx, added); err != nil {
			return err
		}
		return postgres.InsertAll(ctx, tx, len(added), insertSQL+"NOTHING", columns(added)...)
	})
}

// draft returns the row for an order that has none, or nil if it is not to be charged.
func (s *Service) draft(n verdict, chosen []choice) (*Charge, error) {
	o, provider := n.Order, providerAt(chosen, n.At)
	c := &Charge{OrderID: o.ID, Customer: o.Customer, OrderJSON: n.OrderJSON, Trace: n.trace, Payment: order.Payment{
		Status: order.PaymentPending, Provider: provider, Amount: o.Amount(), Currency: o.Currency, At: now(),
	}}
	switch {
	case provider == None:
		return nil, nil
	case provider != s.Provider && provider == chosen[0].Name:
		return nil, fault.Outage("payment provider", fmt.Errorf("it has been changed to %s; restart this process with it", provider))
	case provider != s.Provider:
		c.set(order.PaymentHeld, "", ProviderChanged)
	case c.At.Sub(n.At) > s.MaxWait:
		c.set(order.PaymentHeld, "", WaitedTooLong)
	case provider == HTTP:
		// From the verdict's time: if a restore has lost this row, the key was first sent no earlier.
		s.HTTP.claim(c, n.At)
	}
	return c, nil
}

// saveAnswers gives each call the row as it then stands: someone else may have taken it over.
func (s *Service) saveAnswers(ctx context.Context, calls []groupcommit.Call[*Charge, *Charge]) error {
	answered := groupcommit.Inputs(calls)
	if _, err := s.DB.ExecContext(ctx, updateSQL+` AND c.status = 'pending' AND c.asks = excluded.asks`, columns(answered)...); err != nil {
		return postgres.Classify(err)
	}
	stored, err := find(ctx, s.DB, `order_id = ANY($1)`, orderIDs(answered))
	known := byOrder(stored)
	for i := range calls {
		calls[i].Out = known[calls[i].In.OrderID]
	}
	return err
}

func orderIDs(charges []*Charge) []string {
	ids := make([]string, len(charges))
	for i, c := range charges {
		ids[i] = c.OrderID
	}
	return ids
}
