package state

import (
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"time"

	"github.com/jmoiron/sqlx"
	"golang.org/x/time/rate"

	"sluice/handlers/scoring/rules"
	"sluice/handlers/scoring/windows"
	"sluice/middleware/postgres"
)

// rebuildLock lets one worker rebuild while the others wait. Losing it does no harm:
// two rebuilds fill different keyspaces, and the epoch lets only the later one count.
const rebuildLock = 0x511ce001

// rebuild fills new windows from the stored orders, unless another worker just has.
func (es *Epochs) rebuild(ctx context.Context) (e *Epoch, err error) {
	err = es.withBuildLock(ctx, func(*sqlx.Tx) error {
		var stale error
		e, stale = es.open(ctx)
		if !errors.Is(stale, windows.ErrStale) {
			return stale
		}
		if err := es.fill(ctx, stale); err != nil {
			return err
		}
		e, err = es.open(ctx)
		return err
	})
	return e, err
}

// withBuildLock runs work while no other process builds windows, or sends them updates.
func (es *Epochs) withBuildLock(ctx context.Context, work func(lock *sqlx.Tx) error) error {
	return postgres.InTx(ctx, es.Rulebook.db, func(lock *sqlx.Tx) error {
		if _, err := lock.ExecContext(ctx, `SELECT pg_advisory_xact_lock($1)`, rebuildLock); err != nil {
			return postgres.Classify(err)
		}
		working, done := context.WithCancel(ctx)
		stopped := keepAlive(working, lock)
		defer func() { done(); <-stopped }()
		return work(lock)
	})
}

// keepAlive shows the server that the lock's holder is at work. One that is
// frozen or cut off loses the lock to the idle timeout.
func keepAlive(ctx context.Context, lock *sqlx.Tx) (stopped <-chan struct{}) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		for tick := time.Tick(2 * time.Second); ; {
			select {
			case <-tick:
				_, _ = lock.ExecContext(context.WithoutCancel(ctx), `SELECT`) // a broken lock shows at its commit
			case <-ctx.Done():
				return
			}
		}
	}()
	return done
}

func (es *Epochs) fill(ctx context.Context, why error) error {
	start := time.Now()
	old := ""
	name := newKeyspaceName()
	es.Rebuilds.Inc()

	// From here on no order can be stored until the new keyspace is complete,
	// so what is read below is all there is.
	err := changeState(ctx, es.Rulebook.db, func(tx *sqlx.Tx) error {
		return tx.GetContext(ctx, &old, `
			UPDATE scoring_state SET epoch = epoch + 1, keyspace = $1 WHERE keyspace <> $2
			RETURNING (SELECT keyspace FROM scoring_state)`, name, heldKeyspace)
	})
	if errors.Is(err, sql.ErrNoRows) {
		return ErrHeld
	}
	if err != nil {
		return err
	}
	es.Log.Info("building the windows from PostgreSQL", "why", why.Error())
	if err := es.keyspace(old).Drop(ctx); err != nil {
		return err
	}
	_, set, err := es.Rulebook.Load(ctx)
	if err != nil {
		return err
	}
	builder := es.builder(name, set)
	if err := builder.Fill(ctx, es.History(set)); err != nil {
		return err
	}
	if err := builder.Finish(ctx); err != nil {
		return err
	}
	es.Log.Info("built the windows", "orders", builder.Orders, "seconds", time.Since(start).Round(time.Millisecond).Seconds())
	return nil
}

func newKeyspaceName() string { return rand.Text()[:6] }

func (es *Epochs) builder(keyspace string, set *rules.Set) *windows.Builder {
	logLimit := &rate.Sometimes{Interval: 5 * time.Second}
	logLimit.Do(func() {}) // so that a short build logs no progress
	return &windows.Builder{Keyspace: es.keyspace(keyspace), Layout: set.Layout(), Progress: func(orders int) {
		logLimit.Do(func() { es.Log.Info("still building the windows", "orders", orders) })
	}}
}
