package payment

import (
	"context"

	"github.com/jmoiron/sqlx"

	"sluice/handlers/order"
	"sluice/handlers/wallet"
	"sluice/middleware/postgres"
)

// Find returns the charges that the orders have, by order id.
func (s *Store) Find(ctx context.Context, orderIDs []string) (map[string]*Charge, error) {
	charges, err := find(ctx, s.DB, `order_id = ANY($1)`, orderIDs)
	return byOrder(charges), err
}

// Restore stores outcomes as they were announced, one for each order, and charges nothing.
func (s *Store) Restore(ctx context.Context, announced []*order.PartialEvent) error {
	charges := make([]*Charge, len(announced))
	for i, e := range announced {
		charges[i] = &Charge{OrderID: e.Order.ID, Customer: e.Order.Customer, Payment: *e.Payment}
	}
	_, err := s.DB.ExecContext(ctx, updateSQL, columns(charges)...)
	return postgres.Classify(err)
}

// Undebited returns the completed wallet payments that have no transfer. Only a restore leaves any.
func (s *Store) Undebited(ctx context.Context) ([]*Charge, error) {
	return find(ctx, s.DB, `provider = 'wallet' AND status = 'completed' AND amount > 0 AND code <> $1
		AND NOT EXISTS (SELECT FROM payments.transfers t WHERE t.order_id = charges.order_id) ORDER BY at`, resolvedByHand)
}

// Debit posts the missing transfers of charges from Undebited. A wallet may refuse.
func (s *Store) Debit(ctx context.Context, charges []*Charge) (results []wallet.Result, err error) {
	transfers := make([]wallet.Transfer, len(charges))
	for i, c := range charges {
		transfers[i] = c.transfer()
	}
	err = postgres.RetryOnConflict(ctx, s.DB, func(tx *sqlx.Tx) error {
		results, err = wallet.Post(ctx, tx, transfers)
		return err
	})
	return results, err
}
