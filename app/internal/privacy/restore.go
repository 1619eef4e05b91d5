package privacy

import (
	"context"
	"slices"

	"github.com/jmoiron/sqlx"

	"sluice/app/verify"
	"sluice/handlers/feedback"
	"sluice/handlers/payment"
	"sluice/handlers/sink"
)

// removed describes the rows that have the ids, for the audit event of their erasure or expiry.
func removed(rows []*sink.Row, ids []string) (orders []verify.RemovedOrder) {
	for _, row := range rows {
		if slices.Contains(ids, row.ID) {
			orders = append(orders, verify.RemovedOrder{ID: row.ID, ScoredBy: row.ScoredAt})
		}
	}
	return orders
}

// RemoveAgain implements verify.Eraser. The orders were finished when they were first removed, so it leaves none.
func (e *Eraser) RemoveAgain(ctx context.Context, tx *sqlx.Tx, removal verify.Removal) error {
	ids, orders := idsAndOrders(removal.Rows)
	dues, err := e.Payments.Dues(ctx, orders)
	if err != nil {
		return err
	}
	var charges []*payment.Charge
	for id, due := range dues {
		if !removal.Undebited[id] {
			charges = append(charges, due)
		}
	}
	if removal.Expired {
		_, err = deleteOrders(ctx, tx, removal.Rows, removal.At)
	} else {
		_, err = emptyOrders(ctx, tx, removal.Rows)
	}
	if err != nil {
		return err
	}
	if err := feedback.Erase(ctx, tx, ids); err != nil {
		return err
	}
	return payment.Erase(ctx, tx, charges)
}
