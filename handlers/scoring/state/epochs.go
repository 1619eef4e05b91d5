// Package state keeps all workers on the same rules and windows. PostgreSQL holds a number, the epoch,
// which rises whenever the rules, the lists or the windows are replaced, and refuses orders scored under an older one.
package state

import (
	"context"
	"errors"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/redis/go-redis/v9"
	"golang.org/x/sync/singleflight"

	"sluice/handlers/feedback"
	"sluice/handlers/scoring/windows"
	"sluice/handlers/sink"
	"sluice/middleware/fault"
)

// Epochs keeps a worker on the current rules and windows, and rebuilds the
// windows when Redis has lost any.
type Epochs struct {
	Rulebook *Rulebook
	Orders   *sink.Store
	Feedback *feedback.Store
	Redis    *redis.Client
	// Prefix starts every Redis key.
	Prefix   string
	Log      *slog.Logger
	Rebuilds prometheus.Counter
	// ProcessContext ends with the process. A rebuild runs in it, as it outlasts the batch that began it.
	ProcessContext context.Context
	// CheckRestore, if set, is called before scoring goes on after an outage of PostgreSQL,
	// which may have come back older than it was.
	CheckRestore func(context.Context) error
	// OnNewEpoch, if set, reloads what else an epoch covers. It is called after the epoch's number has been read.
	OnNewEpoch func(context.Context) error

	current, last atomic.Pointer[Epoch]
	opening       singleflight.Group
	// outages counts PostgreSQL's, and outagesChecked those after which CheckRestore has passed.
	outages, outagesChecked atomic.Int64
}

// With runs work in the current epoch, and once more if that turns out to be over.
func (es *Epochs) With(ctx context.Context, work func(*Epoch) error) (err error) {
	for range 2 {
		e := es.current.Load()
		if e == nil || es.outages.Load() != es.outagesChecked.Load() {
			e, err = es.await(ctx)
			if err != nil {
				return err
			}
		}
		err = work(e)
		if !errors.Is(err, windows.ErrStale) && !errors.Is(err, sink.ErrOldEpoch) {
			return es.noteOutage(err)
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
		return es.noteOutage(err)
	}
	if before != nil && before.Shared != state {
		es.current.CompareAndSwap(before, nil)
	}
	if state.Held() {
		return nil
	}
	return es.With(ctx, func(e *Epoch) error { return e.Windows.Check(ctx) })
}

// noteOutage returns err. If that says PostgreSQL was down, the next batch first checks for a restore.
func (es *Epochs) noteOutage(err error) error {
	if server, _ := fault.OutageOf(err); server == fault.Postgres && es.CheckRestore != nil {
		es.outages.Add(1)
	}
	return err
}

// await opens the current epoch, once for all who wait, and rebuilds its windows if they are stale.
func (es *Epochs) await(ctx context.Context) (*Epoch, error) {
	opened := es.opening.DoChan("", func() (any, error) {
		if outages := es.outages.Load(); outages != es.outagesChecked.Load() {
			if err := es.CheckRestore(es.ProcessContext); err != nil {
				return nil, fault.Outage(fault.Postgres, err)
			}
			es.outagesChecked.Store(outages)
		}
		if e := es.current.Load(); e != nil {
			return e, nil
		}
		e, err := es.open(es.ProcessContext)
		if errors.Is(err, windows.ErrStale) {
			e, err = es.rebuild(es.ProcessContext)
		}
		if err == nil && es.OnNewEpoch != nil {
			err = es.OnNewEpoch(es.ProcessContext)
		}
		if err != nil {
			// Whatever went wrong, it was no order's fault.
			return nil, es.noteOutage(fault.Outage(fault.Redis, err))
		}
		es.current.Store(e)
		es.last.Store(e)
		return e, nil
	})
	select {
	case result := <-opened:
		e, _ := result.Val.(*Epoch)
		return e, result.Err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// open returns the epoch that PostgreSQL names, without windows if they are stale.
func (es *Epochs) open(ctx context.Context) (*Epoch, error) {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	state, set, err := es.Rulebook.Load(ctx)
	if err != nil {
		return nil, err
	}
	if state.Held() {
		return nil, ErrHeld
	}
	e := &Epoch{Shared: state, Rules: set, history: es.History(set)}
	// Most changes of epoch leave the windows as they are, and what the worker has cached of them.
	if last := es.last.Load(); last != nil && last.Keyspace == state.Keyspace && last.Rules == set {
		e.Windows = last.Windows
		return e, e.Windows.Check(ctx)
	}
	e.Windows, err = windows.Open(ctx, es.keyspace(state.Keyspace), set.Layout(), e.history)
	return e, err
}

func (es *Epochs) keyspace(name string) windows.Keyspace {
	return windows.Keyspace{Redis: es.Redis, Prefix: es.Prefix + name + ":"}
}
