package sink

import (
	"context"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/jmoiron/sqlx"

	"sluice/handlers/order"
	"sluice/middleware"
)

// OfCustomer returns the ids of a customer's orders, under any spelling.
func (s *Store) OfCustomer(ctx context.Context, customer string) (ids []string, err error) {
	oldest, newest, found, err := s.Span(ctx)
	if !found {
		return nil, err
	}
	field, _ := order.FieldNamed("customer")
	entity := order.CustomerEntity(customer)
	err = s.Each(ctx, oldest.Add(-time.Microsecond), newest, []order.Field{field}, []*order.Order{{Customer: customer}}, func(row *Row) error {
		if order.CustomerEntity(row.Customer) == entity { // the index holds only hashes
			ids = append(ids, row.ID)
		}
		return nil
	})
	return ids, err
}

// Unerased returns up to limit orders that lie behind a place and were created before a time, oldest first.
func (s *Store) Unerased(ctx context.Context, after Place, before time.Time, limit int) (places []Place, err error) {
	err = s.db.SelectContext(ctx, &places, `
		SELECT created_at AS createdat, id FROM orders
		WHERE created_at >= $1 AND (created_at > $1 OR id > $2) AND created_at < $3 AND customer <> ''
		ORDER BY created_at, id LIMIT $4`, replan, after.CreatedAt, after.ID, before, limit)
	return places, middleware.FromPostgres(err)
}

// ExpiryStart returns a time before which every order is erased. An index of the
// others would slow each insert, so it goes by how far the last expiry came, and by
// what has been stored since.
func (s *Store) ExpiryStart(ctx context.Context) (start time.Time, err error) {
	var epoch int64
	err = s.db.QueryRowContext(ctx, `
		SELECT coalesce((SELECT resume_at FROM expiry_progress), min(created_at), now()), coalesce((SELECT epoch FROM expiry_progress), 0) FROM orders`,
	).Scan(&start, &epoch)
	if err == nil && epoch > 0 {
		// OFFSET keeps the planner from walking the index by time, past all that is erased.
		err = s.db.GetContext(ctx, &start, `
			SELECT least(min(created_at), $2) FROM (SELECT created_at FROM orders WHERE epoch >= $1 AND customer <> '' OFFSET 0) fresh`, replan, epoch, start)
	}
	return start, middleware.FromPostgres(err)
}

// NoteExpiry records that every order created before resumeAt, and stored before the epoch, is erased.
func (s *Store) NoteExpiry(ctx context.Context, resumeAt time.Time, epoch int64) error {
	_, err := s.db.ExecContext(ctx, `
		INSERT INTO expiry_progress (resume_at, epoch) VALUES ($1, $2) ON CONFLICT (single) DO UPDATE SET resume_at = $1, epoch = $2`, resumeAt, epoch)
	return middleware.FromPostgres(err)
}

// Erase leaves of each row what order.Scored.Erase does, and the hash by which
// a repeat is known. It returns the ids of those that were not erased already.
func Erase(ctx context.Context, tx *sqlx.Tx, rows []*Row) (erased []string, err error) {
	ids, reasons, reviews := make([]string, len(rows)), make([][]byte, len(rows)), make([][]byte, len(rows))
	for i, row := range rows {
		left := row.Erase()
		if ids[i], reasons[i] = row.ID, left.Reasons.AppendJSON(nil); left.Review == nil {
			continue
		}
		if reviews[i], err = json.Marshal(left.Review); err != nil {
			return nil, err
		}
	}
	err = tx.SelectContext(ctx, &erased, `
		UPDATE orders o SET customer = '', product = NULL, merchant = NULL, card = NULL, email = NULL, ip = NULL, device = NULL, country = NULL,
			attributes = NULL, entities = '{}', features = '{}', shadow = NULL, reasons = given.reasons, review = given.review
		FROM unnest($1::text[], $2::json[], $3::json[]) AS given (id, reasons, review)
		WHERE o.id = given.id AND o.id = ANY($1) AND o.customer <> '' RETURNING o.id`, replan, ids, reasons, reviews)
	return erased, middleware.FromPostgres(err)
}

// Heard returns those of the orders whose payment has been announced.
func (p *Payments) Heard(ctx context.Context, ids []string) (heard []string, err error) {
	err = p.db.SelectContext(ctx, &heard, `SELECT order_id FROM order_payments WHERE order_id = ANY($1)`, replan, ids)
	return heard, middleware.FromPostgres(err)
}
