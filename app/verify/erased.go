package verify

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/jmoiron/sqlx"

	"sluice/handlers/audit"
	"sluice/handlers/sink"
	"sluice/middleware/postgres"
)

// RemovedOrder is an item of an erasure's or an expiry's audit event.
type RemovedOrder struct {
	ID string `json:"id"`
	// ScoredBy tells the order from a later one that has taken its id after an expiry.
	ScoredBy time.Time `json:"scored_by"`
}

// Removal is an erasure or an expiry that a restore has undone.
type Removal struct {
	Rows    []*sink.Row
	Expired bool
	At      time.Time
	// Undebited has the orders that a wallet has yet to pay for. Their charges must keep the customer until then.
	Undebited map[string]bool
}

// Eraser removes orders again, while scoring is held.
type Eraser interface {
	RemoveAgain(ctx context.Context, tx *sqlx.Tx, removal Removal) error
}

func removedOrders(m audit.Message) (orders []RemovedOrder, err error) {
	if m.Tracked {
		return audit.ItemsOf[RemovedOrder](m)
	}
	for _, subject := range m.Subjects {
		orders = append(orders, RemovedOrder{strings.TrimPrefix(subject, "order:"), m.At.Add(timestampSkew)})
	}
	return orders, nil
}

// rowsOf returns those of the orders that are stored.
func (r *run) rowsOf(ctx context.Context, orders []RemovedOrder) (stored []*sink.Row, err error) {
	ids := make([]string, len(orders))
	for i, o := range orders {
		ids[i] = o.ID
	}
	rows, err := r.Orders.FindAll(ctx, ids)
	for i, row := range rows {
		if row != nil && !row.ScoredAt.After(orders[i].ScoredBy) {
			stored = append(stored, row)
		}
	}
	return stored, err
}

// noteErasure remembers the orders of an erasure, and reports whether any of them is stored unerased.
func (r *run) noteErasure(ctx context.Context, m audit.Message) (undone bool, err error) {
	orders, err := removedOrders(m)
	if err != nil {
		return false, err
	}
	ids, times := make([]string, len(orders)), make([]time.Time, len(orders))
	for i, o := range orders {
		ids[i], times[i] = o.ID, o.ScoredBy
	}
	err = r.scratch.exec(ctx, `INSERT INTO verify_erased SELECT * FROM unnest($1::text[], $2::timestamptz[])`, ids, times)
	if err != nil {
		return false, err
	}
	rows, err := r.rowsOf(ctx, orders)
	return slices.ContainsFunc(rows, func(row *sink.Row) bool { return !row.Erased() }), err
}

// erasedAmong returns the set of those announced orders that have since been erased.
func (r *run) erasedAmong(ctx context.Context, verdicts []verdict) (map[string]bool, error) {
	times := make([]time.Time, len(verdicts))
	for i, v := range verdicts {
		times[i] = v.ScoredAt
	}
	return r.scratch.set(ctx, `
		SELECT id FROM unnest($1::text[], $2::timestamptz[]) AS given (id, scored_at) JOIN verify_erased USING (id)
		WHERE id = ANY($1) AND scored_at <= scored_by`, idsOf(verdicts), times)
}

func (r *run) redoRemoval(ctx context.Context, tx *sqlx.Tx, m audit.Message) (lost string, err error) {
	expired := m.Action != eraseOrder
	if expired && !m.Tracked {
		return "the event does not name its orders, so they are back; run sluice expire again", nil
	}
	orders, err := removedOrders(m)
	if err != nil {
		return "", err
	}
	rows, err := r.rowsOf(ctx, orders)
	if err != nil {
		return "", err
	}
	return "", r.Eraser.RemoveAgain(ctx, tx, Removal{Rows: rows, Expired: expired, At: m.At, Undebited: r.undebited})
}

// eraseDebited takes the customer off the charges of erased orders, which kept it until their wallets had paid.
func (r *run) eraseDebited(ctx context.Context, ids []string) error {
	rows, err := r.Orders.FindAll(ctx, ids)
	rows = slices.DeleteFunc(rows, func(row *sink.Row) bool { return row == nil || !row.Erased() })
	if err != nil || len(rows) == 0 {
		return err
	}
	return postgres.InTx(ctx, r.DB, func(tx *sqlx.Tx) error { return r.Eraser.RemoveAgain(ctx, tx, Removal{Rows: rows}) })
}
