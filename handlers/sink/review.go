package sink

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/jmoiron/sqlx"

	"sluice/handlers/order"
	"sluice/middleware/fault"
	"sluice/middleware/postgres"
)

// ErrNotFound means that no stored order has the id.
const ErrNotFound = fault.NotFound("no stored order has this id; one that was just placed may still be on its way")

// Review records a decision in tx, and returns the order with it. Of two at
// once, the second waits for the first and is then refused.
func Review(ctx context.Context, tx *sqlx.Tx, id string, review order.Reviewed) (*order.Scored, error) {
	var r record
	err := tx.GetContext(ctx, &r, `SELECT `+allColumns+` FROM orders WHERE id = $1 FOR UPDATE`, id)
	if errors.Is(err, sql.ErrNoRows) {
		return nil, ErrNotFound
	}
	if err != nil {
		return nil, postgres.Classify(err)
	}
	row, err := r.row()
	switch {
	case err != nil:
		return nil, err
	case row.Review != nil:
		return nil, fault.Conflict(fmt.Sprintf("%s has already decided to %s this order, at %s",
			row.Review.By, row.Review.Decision, row.Review.At.Format(time.RFC3339)))
	case row.Status != order.Review:
		return nil, fault.Conflict(fmt.Sprintf("this order is %s, and only one in review can be decided", row.Status))
	case row.History:
		return nil, fault.Conflict("this order is history, which is never reviewed; label it instead")
	}
	row.Review, row.Status = &review, review.Status()
	encoded, err := json.Marshal(review)
	if err != nil {
		return nil, err
	}
	_, err = tx.ExecContext(ctx, `
		WITH decided AS (UPDATE orders SET status = $2, review = $3 WHERE id = $1)
		SELECT count_orders(($2 = 'confirmed')::int, -1, ($2 = 'declined')::int)`, id, row.Status, encoded)
	return &row.Scored, postgres.Classify(err)
}
