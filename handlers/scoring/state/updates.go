package state

import (
	"context"
	"slices"

	"github.com/jmoiron/sqlx"

	"sluice/handlers/feedback"
	"sluice/handlers/sink"
	"sluice/middleware/postgres"
)

const updatesAtOnce = 1000

// Updater changes the windows for orders that are stored already.
type Updater struct{ Epochs *Epochs }

// ApplyFeedback applies the pending labels, outcomes and reviews to the
// windows. While new windows are being built, it leaves them for later.
func (u *Updater) ApplyFeedback(ctx context.Context) error {
	var waiting bool
	if err := u.Epochs.Rulebook.db.GetContext(ctx, &waiting, `SELECT EXISTS (SELECT FROM window_updates)`); err != nil {
		return postgres.Classify(err)
	}
	for waiting {
		err := u.Epochs.With(ctx, func(e *Epoch) error {
			return postgres.InTx(ctx, u.Epochs.Rulebook.db, func(tx *sqlx.Tx) (err error) {
				waiting, err = u.applySome(ctx, tx, e)
				return err
			})
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (u *Updater) applySome(ctx context.Context, tx *sqlx.Tx, e *Epoch) (more bool, err error) {
	var free bool
	if err := tx.GetContext(ctx, &free, `SELECT pg_try_advisory_xact_lock_shared($1)`, rebuildLock); err != nil || !free {
		return false, postgres.Classify(err)
	}
	// The lock keeps the keyspace from changing until the pending updates are deleted.
	var current bool
	err = tx.GetContext(ctx, &current, `SELECT keyspace = $1 AND rules_version = $2 FROM scoring_state`, e.Keyspace, e.RulesVersion)
	if err != nil {
		return false, postgres.Classify(err)
	}
	if !current {
		return false, sink.ErrOldEpoch
	}
	ids, taken, err := feedback.TakeUpdates(ctx, tx, updatesAtOnce)
	if err != nil || !e.Windows.Layout().Detailed() {
		return taken >= updatesAtOnce, err
	}
	rows, err := u.Epochs.Orders.FindAll(ctx, ids)
	if err != nil {
		return false, err
	}
	// An order that is not stored yet looks for its own feedback when it is.
	return taken >= updatesAtOnce, e.Revise(ctx, slices.DeleteFunc(rows, func(row *sink.Row) bool { return row == nil }))
}
