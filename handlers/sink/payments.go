package sink

import (
	"context"

	"github.com/go-json-experiment/json"
	"github.com/jmoiron/sqlx"

	"sluice/handlers/order"
	"sluice/middleware/postgres"
)

// Payments is the orders' copy of the payment outcomes, made from the payments topic.
type Payments struct{ db *sqlx.DB }

// NewPayments returns the copy in a database.
func NewPayments(db *sqlx.DB) *Payments { return &Payments{db: db} }

// HandleBatch stores the outcomes among the events. An order keeps its first.
func (p *Payments) HandleBatch(ctx context.Context, events []*order.PartialEvent) error {
	ids := make([]string, 0, len(events))
	payments := make([][]byte, 0, len(events))
	for _, e := range events {
		if e.Payment == nil {
			continue
		}
		payment, err := json.Marshal(e.Payment)
		if err != nil {
			return err
		}
		ids = append(ids, e.Order.ID)
		payments = append(payments, payment)
	}
	if len(ids) == 0 {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, postgres.BatchTimeout)
	defer cancel()
	_, err := p.db.ExecContext(ctx, `
		INSERT INTO order_payments SELECT * FROM unnest($1::text[], $2::json[]) AS given (id, payment)
		ORDER BY id COLLATE "C" ON CONFLICT DO NOTHING`, ids, payments)
	return postgres.Classify(err)
}

// Of returns an order's payment, or nil.
func (p *Payments) Of(ctx context.Context, id string) (payment *order.Payment, err error) {
	var stored []byte
	err = p.db.GetContext(ctx, &stored, `SELECT (SELECT payment FROM order_payments WHERE order_id = $1)`, postgres.Replan, id)
	if err != nil {
		return nil, postgres.Classify(err)
	}
	err = decode(stored, &payment)
	return payment, err
}
