package state

import (
	"context"
	"errors"

	"github.com/jmoiron/sqlx"

	"sluice/handlers/scoring/windows"
	"sluice/middleware/fault"
)

// heldKeyspace stands for no windows at all: none can be built while PostgreSQL
// lacks orders. Being in the shared state, a hold binds every worker and
// outlasts restarts. No real keyspace has so short a name.
const heldKeyspace = "held"

// HeldAdvice is what a person must know of a hold.
const HeldAdvice = "scoring is held back: PostgreSQL lacks orders or changes that Kafka holds, as after a restore from an older backup; " +
	"orders are still accepted; run: sluice verify --repair"

// ErrHeld makes an order wait for the repair.
var ErrHeld = fault.Outage(fault.Postgres, errors.New(HeldAdvice))

// Held reports whether scoring waits for a repair.
func (s Shared) Held() bool { return s.Keyspace == heldKeyspace }

// Hold stops every worker from storing orders, unless the state has changed
// since the caller saw it: what the caller found may then have been repaired.
func (b *Rulebook) Hold(ctx context.Context, seen Shared) error {
	return changeState(ctx, b.db, func(tx *sqlx.Tx) error {
		_, err := tx.ExecContext(ctx, `UPDATE scoring_state SET epoch = epoch + 1, keyspace = $1 WHERE epoch = $2`, heldKeyspace, seen.Number)
		return err
	})
}

// Renew ends a hold, if there is one, and builds the windows anew.
func (es *Epochs) Renew(ctx context.Context) error {
	// All of them go: a restored database does not know the name of the last.
	if err := (windows.Keyspace{Redis: es.Redis, Prefix: es.Prefix}).Drop(ctx); err != nil {
		return err
	}
	err := changeState(ctx, es.Rulebook.db, func(tx *sqlx.Tx) error {
		_, err := tx.ExecContext(ctx, `UPDATE scoring_state SET epoch = epoch + 1, keyspace = DEFAULT WHERE keyspace = $1`, heldKeyspace)
		return err
	})
	if err != nil {
		return err
	}
	_, err = es.rebuild(ctx)
	return err
}

// Windows opens the current windows to be read. It builds none, and so may
// return windows.ErrStale.
func (es *Epochs) Windows(ctx context.Context) (*windows.Store, Shared, error) {
	e, err := es.open(ctx)
	if err != nil {
		return nil, Shared{}, err
	}
	return e.Windows, e.Shared, nil
}

// ReadRulebook is OpenRulebook for a caller that must change nothing.
func ReadRulebook(ctx context.Context, db *sqlx.DB) (*Rulebook, error) {
	book := &Rulebook{db: db}
	_, _, err := book.Load(ctx)
	return book, err
}
