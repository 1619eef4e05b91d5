package ledger

import (
	"context"
	"database/sql"
	"errors"
	"time"

	"github.com/jmoiron/sqlx"

	"sluice/middleware/fault"
	"sluice/middleware/postgres"
)

// ErrNotFound means that no event has named the order.
const ErrNotFound = fault.NotFound("the ledger has no order with this id")

// Store keeps the projection in PostgreSQL.
type Store struct{ db *sqlx.DB }

// New returns the projection in a database.
func New(db *sqlx.DB) *Store { return &Store{db: db} }

// applyTimeout ends a statement that hangs, so that it is tried again.
const applyTimeout = 30 * time.Second

// One statement, so the keys and the projection commit together. The first
// create of an order stands, and so does its first cancel.
const applySQL = `
	WITH given AS (
		SELECT DISTINCT ON (key) * FROM unnest($1::text[], $2::boolean[], $3::timestamptz[], $4::text[], $5::text[], $6::text[],
			$7::text[], $8::text[], $9::text[], $10::text[])
			WITH ORDINALITY AS g (key, creates, at, order_id, user_id, side, base, quote, reserved, amount, n)
		ORDER BY key, n
	), keys AS (
		INSERT INTO ledger.events (event_key) SELECT key FROM given ORDER BY key ON CONFLICT DO NOTHING RETURNING event_key
	), unseen AS (
		SELECT DISTINCT ON (order_id, creates) * FROM given WHERE key IN (SELECT event_key FROM keys) ORDER BY order_id, creates, n
	)
	INSERT INTO ledger.orders AS o (order_id, created_at, canceled_at, user_id, side,
		base_asset_code, quote_asset_code, reserved_asset_code, reserved_amount)
	SELECT order_id, c.at, x.at, c.user_id, c.side, c.base, c.quote, c.reserved, c.amount
	FROM (SELECT * FROM unseen WHERE creates) c FULL JOIN (SELECT * FROM unseen WHERE NOT creates) x USING (order_id)
	ORDER BY order_id
	ON CONFLICT (order_id) DO UPDATE SET
		created_at = coalesce(o.created_at, excluded.created_at), canceled_at = coalesce(o.canceled_at, excluded.canceled_at),
		user_id = coalesce(o.user_id, excluded.user_id), side = coalesce(o.side, excluded.side),
		base_asset_code = coalesce(o.base_asset_code, excluded.base_asset_code),
		quote_asset_code = coalesce(o.quote_asset_code, excluded.quote_asset_code),
		reserved_asset_code = coalesce(o.reserved_asset_code, excluded.reserved_asset_code),
		reserved_amount = coalesce(o.reserved_amount, excluded.reserved_amount)`

// Apply commits the events together. One whose key has been seen changes nothing.
func (s *Store) Apply(ctx context.Context, events []Event) error {
	var keys, ids, users, sides, bases, quotes, reserves, amounts []string
	var creates []bool
	var times []time.Time
	for _, e := range events {
		keys = append(keys, e.Key)
		creates = append(creates, e.Type == Created)
		times = append(times, e.OccurredAt)
		ids = append(ids, e.Payload.OrderID)
		users = append(users, e.Payload.UserID)
		sides = append(sides, e.Payload.Side)
		bases = append(bases, e.Payload.BaseAssetCode)
		quotes = append(quotes, e.Payload.QuoteAssetCode)
		reserves = append(reserves, e.Payload.ReservedAssetCode)
		amounts = append(amounts, e.Payload.ReservedAmount)
	}
	ctx, cancel := context.WithTimeout(ctx, applyTimeout)
	defer cancel()
	_, err := s.db.ExecContext(ctx, applySQL, keys, creates, times, ids, users, sides, bases, quotes, reserves, amounts)
	return postgres.Classify(err)
}

// Projection is an order as its events have left it. If only its cancel has come, it has no other fields yet.
type Projection struct {
	Fields
	Status     string     `json:"status" enum:"created,canceled"`
	CreatedAt  *time.Time `json:"created_at,omitempty" db:"created_at"`
	CanceledAt *time.Time `json:"canceled_at,omitempty" db:"canceled_at"`
}

// Get returns one order.
func (s *Store) Get(ctx context.Context, id string) (*Projection, error) {
	var p Projection
	err := s.db.GetContext(ctx, &p, `
		SELECT order_id, coalesce(user_id, '') AS user_id, coalesce(side, '') AS side,
			coalesce(base_asset_code, '') AS base_asset_code, coalesce(quote_asset_code, '') AS quote_asset_code,
			coalesce(reserved_asset_code, '') AS reserved_asset_code, coalesce(reserved_amount, '') AS reserved_amount,
			CASE WHEN canceled_at IS NULL THEN 'created' ELSE 'canceled' END AS status, created_at, canceled_at
		FROM ledger.orders WHERE order_id = $1`, postgres.Replan, id)
	if errors.Is(err, sql.ErrNoRows) {
		return nil, ErrNotFound
	}
	for _, at := range []*time.Time{p.CreatedAt, p.CanceledAt} {
		if at != nil {
			*at = at.UTC()
		}
	}
	return &p, postgres.Classify(err)
}
