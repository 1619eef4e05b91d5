package sink

import (
	"context"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/jmoiron/sqlx"

	"sluice/handlers/order"
	"sluice/middleware/fault"
	"sluice/middleware/groupcommit"
	"sluice/middleware/postgres"
)

// Payments is what the orders' side knows of payments, all of it from their events.
type Payments struct {
	db    *sqlx.DB
	saves *groupcommit.Batcher[*order.Notice, struct{}]
}

// NewPayments returns the payments that a database has heard of.
func NewPayments(db *sqlx.DB) *Payments {
	p := &Payments{db: db}
	p.saves = groupcommit.New(groupcommit.Options{Max: 2048, Timeout: time.Minute, Split: fault.NotOutage}, p.saveAll)
	return p
}

// Handle is a handler of the payments topic.
func (p *Payments) Handle(ctx context.Context, n *order.Notice) (err error) {
	if n.Payment != nil {
		_, err = p.saves.Do(ctx, n)
	}
	return err
}

func (p *Payments) saveAll(ctx context.Context, calls []groupcommit.Call[*order.Notice, struct{}]) (err error) {
	ids, payments := make([]string, len(calls)), make([][]byte, len(calls))
	for i, call := range calls {
		ids[i] = call.In.Order.ID
		payments[i], err = json.Marshal(call.In.Payment)
		if err != nil {
			return err
		}
	}
	_, err = p.db.ExecContext(ctx, `
		INSERT INTO order_payments SELECT * FROM unnest($1::text[], $2::json[]) AS given (id, payment)
		ORDER BY id COLLATE "C" ON CONFLICT DO NOTHING`, ids, payments)
	return postgres.Classify(err)
}

// Of returns an order's payment, or nil.
func (p *Payments) Of(ctx context.Context, id string) (payment *order.Payment, err error) {
	var stored []byte
	if err := p.db.GetContext(ctx, &stored, `SELECT (SELECT payment FROM order_payments WHERE order_id = $1)`, postgres.Replan, id); err != nil {
		return nil, postgres.Classify(err)
	}
	err = decode(stored, &payment)
	return payment, err
}
