package sink

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"sluice/handlers/order"
	"sluice/middleware/postgres"
)

// Filter picks orders. Its zero fields match all.
type Filter struct {
	// Like matches the orders that share each entity that it has, and its status.
	Like order.Order
	// Live leaves out history.
	Live bool
	// Since is included and Until is not.
	Since, Until time.Time
	// After continues a list after the order with this time and id.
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
		where := `created_at BETWEEN $1 AND $2 AND (created_at < $3 OR id < $4)`
		args := []any{from, to, after.CreatedAt, after.ID}
		if f.Like.Status != "" {
			args = append(args, f.Like.Status)
			where += fmt.Sprintf(` AND status = $%d`, len(args))
		}
		if f.Live {
			where += ` AND NOT history`
		}
		found, err := s.latest(ctx, where, args, entityKeys(nil, &f.Like, period), limit-len(orders))
		orders = append(orders, found...)
		return len(orders) < limit, err
	})
	return orders, err
}

const newestFirst = ` ORDER BY created_at DESC, id DESC LIMIT `

// latest returns the newest orders that meet a condition and have the entities' keys.
//
// PostgreSQL cannot tell how common an entity is. A scan back in time for a rare one, or an index search for a busy
// one, would read in proportion to the table. So it first scans a bounded number of recent orders, scans further only
// if that found some, and otherwise uses the entity index.
func (s *Store) latest(ctx context.Context, where string, args []any, keys []int64, limit int) (found []*order.Scored, err error) {
	read := func(from string) error {
		found = nil
		return s.query(ctx, func(row *Row) error {
			found = append(found, &row.Scored)
			return nil
		}, `SELECT `+allColumns+` FROM `+from+newestFirst+strconv.Itoa(limit), args...)
	}
	if len(keys) == 0 {
		err = read(`orders WHERE ` + where)
		return found, err
	}
	args = append(args, keys)
	hasKeys := fmt.Sprintf(`entities @> $%d`, len(args))
	for _, walk := range [...]int{20 * limit, 400 * limit} {
		err = read(`(SELECT * FROM orders WHERE ` + where + newestFirst + strconv.Itoa(walk) + `) recent WHERE ` + hasKeys)
		if err != nil || len(found) == limit {
			return found, err
		}
		var further bool
		err = s.db.GetContext(ctx, &further, `
			SELECT EXISTS (SELECT FROM orders WHERE `+where+` ORDER BY created_at DESC OFFSET `+strconv.Itoa(walk)+`)`,
			append([]any{postgres.Replan}, args[:len(args)-1]...)...)
		if err != nil || !further {
			return found, postgres.Classify(err)
		}
		if len(found) < max(3, limit/20) {
			break
		}
	}
	// OFFSET 0 makes the planner use the entity index.
	err = read(`(SELECT * FROM orders WHERE ` + hasKeys + ` OFFSET 0) matching WHERE ` + where)
	return found, err
}
