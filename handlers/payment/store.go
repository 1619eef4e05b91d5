// Package payment charges each confirmed order once, and announces the outcome.
// An order's row is written before or with its charge, and from then on never
// deleted, so no repeat of a verdict can charge it again.
package payment

import (
	"context"
	"time"

	"github.com/jmoiron/sqlx"

	"sluice/handlers/order"
	"sluice/middleware/consumer"
	"sluice/middleware/fault"
	"sluice/middleware/outbox"
	"sluice/middleware/postgres"
	"sluice/middleware/tracing"
)

// ErrNotFound means that the order has no charge.
const ErrNotFound = fault.NotFound("this order has no payment")

// Why a charge is held for a person.
const (
	WaitedTooLong   = "waited_too_long"
	OutcomeUnknown  = "outcome_unknown"
	ProviderChanged = "provider_changed"
	VerdictLost     = "verdict_lost"
)

// Charge is an order's payment as it is stored.
type Charge struct {
	OrderID  string `json:"order_id" db:"order_id"`
	Customer string `json:"customer"`
	order.Payment
	Asks int `json:"asks" doc:"How often it has been taken up, with the HTTP provider."`

	AskAt     *time.Time `json:"-" db:"ask_at"`
	AskUntil  *time.Time `json:"-" db:"ask_until"`
	OrderJSON []byte     `json:"-" db:"order_json"`
	Trace     string     `json:"-"`
}

func now() time.Time { return time.Now().UTC().Truncate(time.Microsecond) }

func (c *Charge) set(status order.PaymentStatus, reference, code string) {
	c.Status, c.Reference, c.Code, c.At, c.AskAt = status, reference, code, now(), nil
}

// Store keeps charges in PostgreSQL.
type Store struct {
	DB *sqlx.DB
	// Topic is where outcomes are announced.
	Topic string
}

func find(ctx context.Context, db sqlx.QueryerContext, where string, args ...any) ([]*Charge, error) {
	charges := []*Charge{}
	err := sqlx.SelectContext(ctx, db, &charges, `SELECT * FROM payments.charges WHERE `+where, append([]any{postgres.Replan}, args...)...)
	for _, c := range charges {
		c.At = c.At.UTC()
	}
	return charges, postgres.Classify(err)
}

func byOrder(charges []*Charge) map[string]*Charge {
	all := make(map[string]*Charge, len(charges))
	for _, c := range charges {
		all[c.OrderID] = c
	}
	return all
}

// Get returns an order's charge.
func (s *Store) Get(ctx context.Context, orderID string) (*Charge, error) {
	return one(ctx, s.DB, orderID, "")
}

func one(ctx context.Context, db sqlx.QueryerContext, orderID, lock string) (*Charge, error) {
	if order.CheckID(orderID) != nil {
		return nil, ErrNotFound
	}
	charges, err := find(ctx, db, `order_id = $1 `+lock, orderID)
	if err != nil {
		return nil, err
	}
	if len(charges) == 0 {
		return nil, ErrNotFound
	}
	return charges[0], nil
}

// List returns up to limit charges, by order id, after the given one. An empty status matches all.
func (s *Store) List(ctx context.Context, status order.PaymentStatus, after string, limit int) ([]*Charge, error) {
	return find(ctx, s.DB, `($1 = '' OR status = $1) AND order_id > $2 ORDER BY order_id LIMIT $3`, status, after, limit)
}

// The rows are in id order, or two workers' batches could deadlock.
const (
	insertSQL = `
		INSERT INTO payments.charges AS c (order_id, customer, status, provider, amount, currency, reference, code, at, ask_at, ask_until, asks, order_json, trace)
		SELECT * FROM unnest($1::text[], $2::text[], $3::text[], $4::text[], $5::text[]::numeric[], $6::text[], $7::text[], $8::text[],
			$9::timestamptz[], $10::timestamptz[], $11::timestamptz[], $12::int[], $13::bytea[], $14::text[]) AS given (id)
		ORDER BY id COLLATE "C" ON CONFLICT (order_id) DO `
	// An outcome is never replaced.
	updateSQL = insertSQL + `UPDATE SET (status, provider, reference, code, at, ask_at, ask_until, asks, order_json) =
		(excluded.status, excluded.provider, excluded.reference, excluded.code, excluded.at, excluded.ask_at, excluded.ask_until, excluded.asks, excluded.order_json)
		WHERE c.status IN ('pending', 'held')`
)

func columns(charges []*Charge) []any {
	var ids, customers, statuses, providers, amounts, currencies, references, codes, traces []string
	var ats, askAts, askUntils []*time.Time
	var asks []int
	orders := make([][]byte, len(charges))
	for i, c := range charges {
		ids, customers, statuses = append(ids, c.OrderID), append(customers, c.Customer), append(statuses, string(c.Status))
		providers, amounts, currencies = append(providers, c.Provider), append(amounts, c.Amount.String()), append(currencies, c.Currency)
		references, codes, asks = append(references, c.Reference), append(codes, c.Code), append(asks, c.Asks)
		ats, askAts, askUntils = append(ats, &c.At), append(askAts, c.AskAt), append(askUntils, c.AskUntil)
		traces = append(traces, c.Trace)
		if !c.Settled() {
			orders[i] = c.OrderJSON
		}
	}
	return []any{ids, customers, statuses, providers, amounts, currencies, references, codes, ats, askAts, askUntils, asks, orders, traces}
}

// update writes charges that tx has locked, and announces the outcomes among
// them through the outbox: no verdict will come again to have them announced.
func (s *Store) update(ctx context.Context, tx *sqlx.Tx, charges ...*Charge) error {
	if _, err := tx.ExecContext(ctx, updateSQL, columns(charges)...); err != nil {
		return postgres.Classify(err)
	}
	for _, c := range charges {
		if !c.Settled() {
			continue
		}
		event, err := c.Announce(c.OrderID, c.OrderJSON)
		if err != nil {
			return err
		}
		if err := outbox.Add(tx, s.Topic, consumer.NewMessage(tracing.Resume(ctx, c.Trace), c.Customer, event)); err != nil {
			return err
		}
	}
	return nil
}
