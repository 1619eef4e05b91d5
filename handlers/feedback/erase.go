package feedback

import (
	"context"

	"github.com/jmoiron/sqlx"

	"sluice/middleware/postgres"
)

// Erase deletes the orders' outcomes and labels. A label that reaches another order by the same reference stays.
func Erase(ctx context.Context, tx *sqlx.Tx, ids []string) error {
	_, err := tx.ExecContext(ctx, `
		WITH answers AS (
			DELETE FROM outcomes WHERE order_id = ANY($1) RETURNING reference
		), by_id AS (
			DELETE FROM labels WHERE order_id = ANY($1)
		)
		DELETE FROM labels WHERE reference = ANY(ARRAY(
			SELECT reference FROM answers a WHERE NOT EXISTS (SELECT FROM outcomes o WHERE o.reference = a.reference AND o.order_id <> ALL($1))))`,
		postgres.Replan, ids)
	return postgres.Classify(err)
}
