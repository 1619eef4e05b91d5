// Package payment charges each confirmed order once, and announces the outcome.
// An order's row is written before or with its charge, and from then on never
// deleted, so no repeat of a verdict can charge it again.
//
// HandleBatch stores the rows (create.go). Wallets and the sandbox pay in that same transaction (provider.go).
// The HTTP provider is called afterwards (rounds.go, calls.go), and again until the outcome is known (retry.go).
package payment

import (
	"context"
	"log/slog"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"sluice/handlers/order"
	"sluice/middleware/consumer"
	"sluice/middleware/postgres"
	"sluice/middleware/tracing"
)

// MaxBatch is the most verdicts that HandleBatch should get at once. Two such batches can have
// their calls in flight together, so the provider is kept busy while one of them commits.
const MaxBatch = maxCalls / 2

// Config is what a Service needs.
type Config struct {
	*Store
	// Provider is empty in a process that was given none.
	Provider string
	// HTTP is used if Provider names it.
	HTTP *HTTPProvider
	// MaxWait is how old a verdict may be when it is first charged.
	MaxWait time.Duration
	Log     *slog.Logger
	Metrics prometheus.Registerer
}

// Service charges confirmed orders.
type Service struct {
	Config
	caller  *caller
	retries *postgres.Queue[*Charge, *Charge]
	open    *prometheus.GaugeVec
}

// New returns a Service.
func New(cfg Config) *Service {
	s := &Service{Config: cfg, open: newOpenGauge(cfg.Metrics)}
	s.retries = s.newRetryQueue()
	s.caller = newCaller(cfg.HTTP, s.retries.Save)
	return s
}

// verdict is a confirmed order on its way through HandleBatch.
type verdict struct {
	*order.PartialEvent
	index int    // in the batch
	trace string // the traceparent of its record

	// charge is the order's row, or nil if there is nothing to announce.
	charge *Charge
	// created is set if this batch inserted the row.
	created bool
	// err has the verdict delivered again.
	err error
}

// HandleBatch charges the confirmed orders among the events, and announces the outcomes
// that are then stored. A charge that is left pending is finished in the background.
func (s *Service) HandleBatch(ctx context.Context, events []*order.PartialEvent) error {
	var verdicts []*verdict
	for i, e := range events {
		if confirms(e) {
			verdicts = append(verdicts, &verdict{PartialEvent: e, index: i, trace: tracing.Parent(consumer.ValueContext(ctx, i))})
		}
	}
	if len(verdicts) == 0 {
		return nil
	}
	var err error
	if s.Provider == HTTP {
		err = s.chargeOverHTTP(ctx, verdicts)
	} else {
		err = s.createCharges(ctx, verdicts)
	}
	if err != nil {
		return err
	}
	failed := consumer.BatchError{}
	for _, v := range verdicts {
		if v.err == nil {
			v.err = s.announce(consumer.ValueContext(ctx, v.index), v)
		}
		if v.err != nil {
			failed[v.index] = v.err
		}
	}
	return failed.OrNil()
}

// confirms reports whether an event calls for a charge.
func confirms(e *order.PartialEvent) bool {
	return e.Live() && e.Payment == nil && e.Order.Status == order.Confirmed
}

// announce emits the outcome of a verdict's charge, if it has one.
func (s *Service) announce(ctx context.Context, v *verdict) error {
	c := v.charge
	if c == nil || !c.Announced() {
		return nil
	}
	event, err := c.Announce(c.OrderID, v.OrderJSON)
	if err != nil {
		return err
	}
	return consumer.Emit(ctx, s.Topic, c.Customer, event)
}
