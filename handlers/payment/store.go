package payment

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/ThreeDotsLabs/watermill/message"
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
	Attempts int `json:"asks" db:"asks" doc:"How often it has been taken up, with the HTTP provider."`

	// DueAt is when a pending charge is next retried. During a call, it is the end of the lease.
	DueAt *time.Time `json:"-" db:"ask_at"`
	// KeyExpiresAt is when the provider may forget the idempotency key, after which no call is safe.
	KeyExpiresAt *time.Time `json:"-" db:"ask_until"`
	// OrderJSON is kept until there is an outcome to announce.
	OrderJSON []byte `json:"-" db:"order_json"`
	// Trace is the traceparent that background work on the charge continues.
	Trace string `json:"-"`
}

func now() time.Time { return time.Now().UTC().Truncate(time.Microsecond) }

func (c *Charge) set(status order.PaymentStatus, reference, code string) {
	c.Status, c.Reference, c.Code = status, reference, code
	c.At, c.DueAt = now(), nil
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
	return findOne(ctx, s.DB, orderID, "")
}

func findOne(ctx context.Context, db sqlx.QueryerContext, orderID, lock string) (*Charge, error) {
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

const (
	// insertSQL takes the arguments from columns.
	insertSQL = `
		INSERT INTO payments.charges AS c (order_id, customer, status, provider, amount, currency, reference, code,
			at, ask_at, ask_until, asks, order_json, trace)
		SELECT * FROM unnest($1::text[], $2::text[], $3::text[], $4::text[], $5::text[]::numeric[], $6::text[], $7::text[], $8::text[],
			$9::timestamptz[], $10::timestamptz[], $11::timestamptz[], $12::int[], $13::bytea[], $14::text[])`
	// updateSQL never replaces an outcome.
	updateSQL = insertSQL + ` ON CONFLICT (order_id) DO UPDATE
		SET status = excluded.status, provider = excluded.provider, reference = excluded.reference,
			code = excluded.code, at = excluded.at, ask_at = excluded.ask_at, ask_until = excluded.ask_until,
			asks = excluded.asks, order_json = excluded.order_json
		WHERE c.status IN ('pending', 'held')`
)

// columns returns the arguments of insertSQL, one array for each column.
// The rows are in id order, or two workers' batches could deadlock.
func columns(charges []*Charge) []any {
	charges = slices.Clone(charges)
	slices.SortFunc(charges, func(a, b *Charge) int { return strings.Compare(a.OrderID, b.OrderID) })
	return []any{
		orderIDs(charges),
		column(charges, func(c *Charge) string { return c.Customer }),
		column(charges, func(c *Charge) string { return string(c.Status) }),
		column(charges, func(c *Charge) string { return c.Provider }),
		column(charges, func(c *Charge) string { return c.Amount.String() }),
		column(charges, func(c *Charge) string { return c.Currency }),
		column(charges, func(c *Charge) string { return c.Reference }),
		column(charges, func(c *Charge) string { return c.Code }),
		column(charges, func(c *Charge) time.Time { return c.At }),
		column(charges, func(c *Charge) *time.Time { return c.DueAt }),
		column(charges, func(c *Charge) *time.Time { return c.KeyExpiresAt }),
		column(charges, func(c *Charge) int { return c.Attempts }),
		column(charges, func(c *Charge) []byte {
			if c.Settled() {
				return nil
			}
			return c.OrderJSON
		}),
		column(charges, func(c *Charge) string { return c.Trace }),
	}
}

func column[T any](charges []*Charge, value func(*Charge) T) []T {
	values := make([]T, len(charges))
	for i, c := range charges {
		values[i] = value(c)
	}
	return values
}

func orderIDs(charges []*Charge) []string {
	return column(charges, func(c *Charge) string { return c.OrderID })
}

func splitSettled(charges []*Charge) (settled, open []*Charge) {
	for _, c := range charges {
		if c.Settled() {
			settled = append(settled, c)
		} else {
			open = append(open, c)
		}
	}
	return settled, open
}

// updateAndAnnounce writes charges that tx has locked. It announces the outcomes among them
// through the outbox, since their verdicts have been acknowledged and will not come again.
func (s *Store) updateAndAnnounce(ctx context.Context, tx *sqlx.Tx, charges ...*Charge) error {
	if _, err := tx.ExecContext(ctx, updateSQL, columns(charges)...); err != nil {
		return postgres.Classify(err)
	}
	var events []*message.Message
	for _, c := range charges {
		if !c.Settled() {
			continue
		}
		event, err := c.Announce(c.OrderID, c.OrderJSON)
		if err != nil {
			return err
		}
		events = append(events, consumer.NewMessage(tracing.Resume(ctx, c.Trace), c.Customer, event))
	}
	return outbox.Add(tx, s.Topic, events...)
}
