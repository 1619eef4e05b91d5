package feedback

import (
	"context"
	"database/sql"
	"errors"

	"github.com/jmoiron/sqlx"

	"sluice/handlers/audit"
	"sluice/handlers/order"
	"sluice/middleware/postgres"
)

// Outcome stores the processor's answer, unless it repeats the latest. The order need not be stored yet.
func (s *Store) Outcome(ctx context.Context, id string, o order.Outcome) error {
	return postgres.InTx(ctx, s.db, func(tx *sqlx.Tx) error {
		if err := lockReviews(ctx, tx, []string{id}, nil); err != nil {
			return err
		}
		return insertOutcome(ctx, tx, id, o)
	})
}

// A repeat is stored too while a restore may have lost a later outcome, which it then corrects.
const outcomeSQL = `
	WITH stored AS (
		INSERT INTO outcomes (order_id, result, reference, code)
		SELECT $1::text, $2::text, nullif($3, ''), nullif($4, '')
		EXCEPT (
			SELECT order_id, result, reference, code FROM outcomes WHERE order_id = $1 AND NOT awaiting_repair()
			ORDER BY at DESC, id DESC LIMIT 1
		)
		RETURNING order_id, at
	), noticed AS (
		INSERT INTO window_updates (order_id) SELECT order_id FROM stored
	)
	SELECT at FROM stored`

func insertOutcome(ctx context.Context, tx *sqlx.Tx, id string, o order.Outcome) error {
	err := tx.GetContext(ctx, &o.At, outcomeSQL, postgres.Replan, id, o.Result, o.Reference, o.Code)
	if errors.Is(err, sql.ErrNoRows) {
		return nil
	}
	if err != nil {
		return postgres.Classify(err)
	}
	cipher, err := audit.LoadCipher(ctx, tx)
	if err != nil {
		return err
	}
	stored := StoredOutcome{id, o.Result, cipher.Encrypt(o.Reference), cipher.Encrypt(o.Code), o.At.UTC()}
	return audit.Record(ctx, tx, audit.Change{
		Action: "order.outcome", Subjects: []string{"order:" + id}, Items: []StoredOutcome{stored}, Unlisted: true,
	})
}
