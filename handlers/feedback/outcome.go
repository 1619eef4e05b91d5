package feedback

import (
	"context"

	"github.com/jmoiron/sqlx"

	"sluice/handlers/order"
	"sluice/middleware"
)

// Outcome stores the processor's answer, unless it repeats the latest. The order need not be stored yet.
func (s *Store) Outcome(ctx context.Context, id string, o order.Outcome) error {
	return middleware.InTx(ctx, s.db, func(tx *sqlx.Tx) error {
		if err := lockReviews(ctx, tx, []string{id}, nil); err != nil {
			return err
		}
		return insertOutcome(ctx, tx, id, o)
	})
}

func insertOutcome(ctx context.Context, tx *sqlx.Tx, id string, o order.Outcome) error {
	_, err := tx.ExecContext(ctx, `
		WITH stored AS (
			INSERT INTO outcomes (order_id, result, reference, code)
			SELECT $1::text, $2::text, nullif($3, ''), nullif($4, '')
			EXCEPT (SELECT order_id, result, reference, code FROM outcomes WHERE order_id = $1 ORDER BY id DESC LIMIT 1)
			RETURNING order_id
		)
		INSERT INTO window_updates (order_id) SELECT * FROM stored`, middleware.Replan, id, o.Result, o.Reference, o.Code)
	return middleware.FromPostgres(err)
}
