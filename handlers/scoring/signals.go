package scoring

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"golang.org/x/sync/semaphore"

	"sluice/handlers/order"
	"sluice/handlers/scoring/engine"
	"sluice/handlers/scoring/rules"
	"sluice/middleware/consumer"
	"sluice/middleware/postgres"
)

// maxSignalText bounds an answer or an error, which every copy of the verdict carries.
const maxSignalText = 500

// Signals are the Go functions that rules can read.
type Signals struct {
	byName   map[string]*signal
	failures *prometheus.CounterVec
}

type signal struct {
	read     func(context.Context, *order.Order) (order.Value, error)
	deadline time.Duration
	slots    *semaphore.Weighted
}

// NewSignals returns an empty set of signals.
func NewSignals(registry prometheus.Registerer) *Signals {
	return &Signals{byName: map[string]*signal{}, failures: promauto.With(registry).NewCounterVec(prometheus.CounterOpts{
		Name: "sluice_signal_failures_total", Help: "Calls of a signal that failed or were late.",
	}, []string{"signal"})}
}

// Add registers a signal. It must not be called once orders are scored.
func (s *Signals) Add(
	name string, deadline time.Duration, concurrency int, read func(context.Context, *order.Order) (order.Value, error),
) error {
	switch {
	case !rules.IsSignalName(name):
		return errors.New("its Name " + rules.SignalNameRule)
	case s.byName[name] != nil:
		return errors.New("another signal has that name")
	case deadline <= 0 || concurrency <= 0:
		return errors.New("its Deadline and Concurrency cannot be negative")
	}
	s.byName[name] = &signal{read, deadline, semaphore.NewWeighted(int64(concurrency))}
	s.failures.WithLabelValues(name) // so that the first one shows as an increase
	return nil
}

// Names lists the signals.
func (s *Signals) Names() []string {
	if s == nil {
		return nil
	}
	return slices.Sorted(maps.Keys(s.byName))
}

// read gives the orders the answers of the signals that the rules read. It asks them all at once.
// indexes has each order's index in the handler's batch.
func (s *Signals) read(ctx context.Context, set *rules.Set, orders []engine.Order, indexes []int) error {
	wanted := set.Signals()
	if len(wanted) == 0 {
		return nil
	}
	errs := make([]error, len(orders)*len(wanted))
	var asking sync.WaitGroup
	for n := range orders {
		o, ctx := &orders[n], consumer.ValueContext(ctx, indexes[n])
		o.Signals = make(order.Values, len(wanted))
		for i, w := range wanted {
			o.Signals[i].Name = w.Feature
			asking.Go(func() { o.Signals[i].Value, errs[n*len(wanted)+i] = s.byName[w.Signal].ask(ctx, *o.Order) })
		}
	}
	asking.Wait()
	if ctx.Err() != nil {
		return ctx.Err() // a shutdown is not the signal's fault
	}
	for i, err := range errs {
		if err == nil {
			continue
		}
		o, w := &orders[i/len(wanted)], wanted[i%len(wanted)]
		s.failures.WithLabelValues(w.Signal).Inc()
		reason := "The signal " + w.Signal + " failed: " + postgres.CleanText(err.Error(), maxSignalText)
		o.Unchecked = append(o.Unchecked, order.Reason{Rule: w.Feature, Reason: reason})
	}
	return nil
}

// ask takes a copy of the order, which a late call may go on reading.
func (s *signal) ask(ctx context.Context, o order.Order) (order.Value, error) {
	if s == nil {
		return order.Value{}, errors.New("the program that scored the order does not register it")
	}
	if err := s.slots.Acquire(ctx, 1); err != nil {
		return order.Value{}, err
	}
	defer s.slots.Release(1)
	type answer struct {
		order.Value
		err error
	}
	late := fmt.Errorf("no answer within %s", s.deadline)
	answers := make(chan answer, 2) // the call's and the deadline's; the first counts
	go func() {
		// The clock starts here, so that the wait for a core under a backlog does not count.
		ctx, cancel := context.WithTimeout(ctx, s.deadline)
		defer cancel()
		defer context.AfterFunc(ctx, func() { answers <- answer{err: late} })()
		defer func() {
			if v := recover(); v != nil {
				answers <- answer{err: fmt.Errorf("panic: %v", v)}
			}
		}()
		value, err := s.read(ctx, &o)
		if ctx.Err() != nil {
			value, err = order.Value{}, late
		}
		value.Text = postgres.CleanText(value.Text, maxSignalText)
		answers <- answer{value, err}
	}()
	first := <-answers
	return first.Value, first.err
}
