package scoring

import (
	"context"
	"time"

	"github.com/jmoiron/sqlx"
	"golang.org/x/sync/errgroup"

	"sluice/handlers/feedback"
	"sluice/handlers/sink"
	"sluice/middleware/fault"
)

// Reach is how far back the live rules' windows look.
func (es *Epochs) Reach(ctx context.Context) (time.Duration, error) {
	state, set, err := es.Rulebook.Load(ctx)
	if err != nil {
		return 0, err
	}
	if state.Held() {
		return 0, fault.Conflict(HeldAdvice)
	}
	return set.Layout().Reach(), nil
}

// Withdraw takes stored orders out of the windows, along with a transaction in
// which erase sees to it that no rebuild counts them. The windows go first, as
// nothing names them once that commits; if it does not, the next try mends that.
func (es *Epochs) Withdraw(ctx context.Context, rows []*sink.Row, erase func(*sqlx.Tx) error) error {
	_, newest, _, err := es.Orders.Span(ctx)
	if err != nil {
		return err
	}
	return es.with(ctx, func(e *epoch) error {
		// No rebuild may read the rows in between, and no other erasure lock them in another order.
		return es.building(ctx, func(tx *sqlx.Tx) error {
			state, _, err := es.Rulebook.Load(ctx)
			if err != nil {
				return err
			}
			if state.Keyspace != e.Keyspace || state.RulesVersion != e.RulesVersion {
				return sink.ErrOldEpoch
			}
			if err := erase(tx); err != nil {
				return err
			}
			var retractions errgroup.Group // they share their round trips
			reach := e.windows.Layout().Reach()
			for _, row := range rows {
				if row.Erased() {
					continue // it was withdrawn then
				}
				if newest.Sub(row.CreatedAt) < reach || time.Since(row.ScoredAt) < reach { // else Redis is done with it
					retractions.Go(func() error { return e.windows.Retract(ctx, e.history.subject(row, feedback.Given{}), nil) })
				}
			}
			return retractions.Wait()
		})
	})
}
