package scoring

import (
	"context"
	"slices"

	"github.com/jmoiron/sqlx"

	"sluice/handlers/feedback"
	"sluice/handlers/scoring/windows"
	"sluice/handlers/sink"
	"sluice/middleware/postgres"
)

const updatesAtOnce = 1000

// Update tells the windows of the labels, outcomes and reviews that they have
// yet to hear of. While new windows are being built, it leaves them for later.
func (es *Epochs) Update(ctx context.Context) error {
	var waiting bool
	if err := es.Rulebook.db.GetContext(ctx, &waiting, `SELECT EXISTS (SELECT FROM window_updates)`); err != nil {
		return postgres.Classify(err)
	}
	for waiting {
		err := es.with(ctx, func(e *epoch) error {
			return postgres.InTx(ctx, es.Rulebook.db, func(tx *sqlx.Tx) (err error) {
				waiting, err = es.updateSome(ctx, tx, e)
				return err
			})
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (es *Epochs) updateSome(ctx context.Context, tx *sqlx.Tx, e *epoch) (more bool, err error) {
	var free bool
	if err := tx.GetContext(ctx, &free, `SELECT pg_try_advisory_xact_lock_shared($1)`, rebuildLock); err != nil || !free {
		return false, postgres.Classify(err)
	}
	// The lock keeps the keyspace from changing until the notices are gone.
	var current bool
	if err := tx.GetContext(ctx, &current, `SELECT keyspace = $1 AND rules_version = $2 FROM scoring_state`, e.Keyspace, e.RulesVersion); err != nil {
		return false, postgres.Classify(err)
	}
	if !current {
		return false, sink.ErrOldEpoch
	}
	ids, taken, err := feedback.TakeUpdates(ctx, tx, updatesAtOnce)
	if err != nil || !e.windows.Layout().Detailed() {
		return taken >= updatesAtOnce, err
	}
	rows, err := es.Orders.FindAll(ctx, ids)
	if err != nil {
		return false, err
	}
	// An order that is not stored yet looks for its own feedback when it is.
	return taken >= updatesAtOnce, e.revise(ctx, slices.DeleteFunc(rows, func(row *sink.Row) bool { return row == nil })...)
}

// revise tells the windows what has become of stored orders.
func (e *epoch) revise(ctx context.Context, rows ...*sink.Row) error {
	layout := e.windows.Layout()
	if !layout.Detailed() {
		return nil
	}
	stored, err := e.history.subjects(ctx, rows, layout.ReadsFeedback())
	if err != nil {
		return err
	}
	subjects := make([]windows.Subject, len(stored))
	for i := range stored {
		subjects[i] = stored[i].Subject
	}
	return e.windows.Revise(ctx, subjects...)
}
