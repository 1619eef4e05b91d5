package scoring

import (
	"context"
	"errors"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"
	"golang.org/x/sync/singleflight"

	"sluice/handlers/feedback"
	"sluice/handlers/scoring/lists"
	"sluice/handlers/scoring/rules"
	"sluice/handlers/scoring/windows"
	"sluice/handlers/sink"
	"sluice/middleware/fault"
)

// epoch is one set of rules with windows that hold every stored order.
type epoch struct {
	State
	rules   *rules.Set
	windows *windows.Store
	history History
}

// Epochs keeps a worker on the current rules and windows, and rebuilds the
// windows when Redis has lost any.
type Epochs struct {
	Rulebook *Rulebook
	Orders   *sink.Store
	Feedback *feedback.Store
	// Lists is nil in a process that scores nothing.
	Lists *lists.Index
	// Signals are those that this program registers.
	Signals *Signals
	Redis   *redis.Client
	// Prefix starts every Redis key.
	Prefix  string
	Log     *slog.Logger
	Metrics *Metrics
	// Life ends a rebuild, which outlasts the order that began it.
	Life context.Context
	// Vet, if set, is asked before scoring goes on after an outage of PostgreSQL,
	// which may have come back older than it was.
	Vet func(context.Context) error

	current, last  atomic.Pointer[epoch]
	opening        singleflight.Group
	doubts, vetted atomic.Int64
}

// with runs work in the current epoch, and once more if that turns out to be over.
func (es *Epochs) with(ctx context.Context, work func(*epoch) error) (err error) {
	for range 2 {
		e := es.current.Load()
		if e == nil || es.doubts.Load() != es.vetted.Load() {
			e, err = es.await(ctx)
			if err != nil {
				return err
			}
		}
		err = work(e)
		if !outdated(err) {
			return es.doubt(err)
		}
		es.current.CompareAndSwap(e, nil)
	}
	return fault.Outage(fault.Redis, err)
}

// Check moves on to a new epoch, if there is one, before an order has to wait for it.
func (es *Epochs) Check(ctx context.Context) error {
	before := es.current.Load()
	state, _, err := es.Rulebook.Load(ctx)
	if err != nil {
		return es.doubt(err)
	}
	if before != nil && before.State != state {
		es.current.CompareAndSwap(before, nil)
	}
	if state.Held() {
		return nil
	}
	return es.with(ctx, func(e *epoch) error { return e.windows.Check(ctx) })
}

// doubt has the database vetted if err, which it returns, says that it was away.
func (es *Epochs) doubt(err error) error {
	if server, _ := fault.OutageOf(err); server == fault.Postgres && es.Vet != nil {
		es.doubts.Add(1)
	}
	return err
}

func (es *Epochs) await(ctx context.Context) (*epoch, error) {
	opened := es.opening.DoChan("", func() (any, error) {
		if doubts := es.doubts.Load(); doubts != es.vetted.Load() {
			if err := es.Vet(es.Life); err != nil {
				return nil, fault.Outage(fault.Postgres, err)
			}
			es.vetted.Store(doubts)
		}
		if e := es.current.Load(); e != nil {
			return e, nil
		}
		e, err := es.open(es.Life)
		if errors.Is(err, windows.ErrStale) {
			e, err = es.rebuild(es.Life)
		}
		if err == nil && es.Lists != nil {
			err = es.Lists.Refresh(es.Life) // after the state was read, so they are at least as new
		}
		if err != nil {
			// Whatever went wrong, it was no order's fault.
			return nil, es.doubt(fault.Outage(fault.Redis, err))
		}
		es.current.Store(e)
		es.last.Store(e)
		return e, nil
	})
	select {
	case result := <-opened:
		e, _ := result.Val.(*epoch)
		return e, result.Err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// open returns the epoch that PostgreSQL names, without windows if they are stale.
func (es *Epochs) open(ctx context.Context) (*epoch, error) {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	state, set, err := es.Rulebook.Load(ctx)
	if err != nil {
		return nil, err
	}
	if state.Held() {
		return nil, ErrHeld
	}
	e := &epoch{State: state, rules: set, history: es.History(set)}
	// Most changes of epoch leave the windows as they are, and what the worker remembers of them.
	if last := es.last.Load(); last != nil && last.Keyspace == state.Keyspace && last.rules == set {
		e.windows = last.windows
		return e, e.windows.Check(ctx)
	}
	e.windows, err = windows.Open(ctx, es.keyspace(state.Keyspace), set.Layout(), e.history)
	return e, err
}

func (es *Epochs) keyspace(name string) windows.Keyspace {
	return windows.Keyspace{Redis: es.Redis, Prefix: es.Prefix + name + ":"}
}
