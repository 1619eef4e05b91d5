package sink

import (
	"context"
	"fmt"
	"time"

	"sluice/handlers/order"
)

// Filter picks orders. Its zero fields match all.
type Filter struct {
	// Like matches the orders that share each entity that it has, and its status.
	Like order.Order
	// Live leaves out history.
	Live bool
	// Since is included and Until is not.
	Since, Until time.Time
	// After continues a list behind the order with this time and id.
	After *Place
}

// Place is an order's position in a list.
type Place struct {
	CreatedAt time.Time
	ID        string
}

// List returns up to limit orders, newest first.
func (s *Store) List(ctx context.Context, f Filter, limit int) ([]*order.Scored, error) {
	after := Place{CreatedAt: time.Now().AddDate(1, 0, 0)}
	if f.After != nil {
		after = *f.After
	}
	to := after.CreatedAt
	if !f.Until.IsZero() && !f.Until.After(to) {
		to = f.Until.Add(-time.Microsecond)
	}
	orders := []*order.Scored{}
	err := s.eachPeriod(ctx, f.Since, to, func(period, from, to time.Time) (bool, error) {
		where, args := `created_at BETWEEN $1 AND $2 AND (created_at < $3 OR id < $4)`, []any{from, to, after.CreatedAt, after.ID}
		if keys := entityKeys(nil, &f.Like, period); len(keys) > 0 {
			args = append(args, keys)
			where += fmt.Sprintf(` AND entities @> $%d`, len(args))
		}
		if f.Like.Status != "" {
			args = append(args, f.Like.Status)
			where += fmt.Sprintf(` AND status = $%d`, len(args))
		}
		if f.Live {
			where += ` AND NOT history`
		}
		err := s.query(ctx, func(row *Row) error {
			orders = append(orders, &row.Scored)
			return nil
		}, fmt.Sprintf(`SELECT %s FROM orders WHERE %s ORDER BY created_at DESC, id DESC LIMIT %d`, allColumns, where, limit-len(orders)), args...)
		return len(orders) < limit, err
	})
	return orders, err
}
