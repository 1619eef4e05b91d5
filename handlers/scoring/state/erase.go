package state

import (
	"context"
	"time"

	"github.com/jmoiron/sqlx"

	"sluice/handlers/feedback"
	"sluice/handlers/scoring/windows"
	"sluice/handlers/sink"
	"sluice/middleware/fault"
)

// Reach is how far back the live rules' windows look.
func (u *Updater) Reach(ctx context.Context) (time.Duration, error) {
	state, set, err := u.Epochs.Rulebook.Load(ctx)
	if err != nil {
		return 0, err
	}
	if state.Held() {
		return 0, fault.Conflict(HeldAdvice)
	}
	return set.Layout().Reach(), nil
}

// Withdraw takes stored orders out of the windows, along with a transaction in
// which erase makes sure that no rebuild counts them. The windows go first, as
// nothing names them once that commits; if it does not, the next attempt repairs that.
func (u *Updater) Withdraw(ctx context.Context, rows []*sink.Row, erase func(*sqlx.Tx) error) error {
	_, newest, _, err := u.Epochs.Orders.Span(ctx)
	if err != nil {
		return err
	}
	return u.Epochs.With(ctx, func(e *Epoch) error {
		// No rebuild may read the rows in between, and no other erasure lock them in another order.
		return u.Epochs.withBuildLock(ctx, func(tx *sqlx.Tx) error {
			state, _, err := u.Epochs.Rulebook.Load(ctx)
			if err != nil {
				return err
			}
			if state.Keyspace != e.Keyspace || state.RulesVersion != e.RulesVersion {
				return sink.ErrOldEpoch
			}
			if err := erase(tx); err != nil {
				return err
			}
			var retractions []windows.Retraction
			reach := e.Windows.Layout().Reach()
			for _, row := range rows {
				inRedis := newest.Sub(row.CreatedAt) < reach || time.Since(row.ScoredAt) < reach
				if inRedis && !row.Erased() { // an erased order was withdrawn then
					retractions = append(retractions, windows.Retraction{Subject: e.history.subject(row, feedback.Given{})})
				}
			}
			return e.Windows.Retract(ctx, retractions...)
		})
	})
}
