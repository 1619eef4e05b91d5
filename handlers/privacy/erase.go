package privacy

import (
	"context"

	"github.com/jmoiron/sqlx"

	"sluice/handlers/deadletter"
	"sluice/handlers/notify"
	"sluice/handlers/order"
	"sluice/handlers/sink"
)

// Erase erases a customer's finished orders and all their dead letters, as of the
// call. If it is cut short or leaves any, it can be called again for the rest.
func (e *Eraser) Erase(ctx context.Context, customer string, dryRun bool) (Erasure, error) {
	if order.CustomerEntity(customer) == "" {
		return Erasure{}, order.Invalid{{Field: "customer", Message: "must not be blank"}}
	}
	r := &run{Eraser: e, report: Erasure{DryRun: dryRun}}
	_, err := e.Epochs.Reach(ctx) // which refuses a database that waits for its repair
	if err == nil && !dryRun {
		err = e.awaitIntake(ctx)
	}
	if err == nil {
		r.horizon, err = e.horizon(ctx)
	}
	if err != nil {
		return Erasure{}, err
	}
	// Letters first, so that none is replayed into an order after the orders were looked for.
	err = r.eraseLetters(ctx, func(after int64) ([]deadletter.Erasable, error) {
		return e.Letters.OfCustomer(ctx, customer, after, batchSize)
	})
	if err != nil {
		return Erasure{}, err
	}
	ids, err := e.Orders.OfCustomer(ctx, customer)
	if err == nil {
		err = r.eraseOrders(ctx, ids)
	}
	return r.report, err
}

// emptyOrders returns the ids of those that were not erased already.
func emptyOrders(ctx context.Context, tx *sqlx.Tx, rows []*sink.Row) ([]string, error) {
	erased, err := sink.Erase(ctx, tx, rows)
	if err != nil {
		return nil, err
	}
	_, orders := idsAndOrders(rows)
	return erased, notify.Erase(ctx, tx, orders)
}
