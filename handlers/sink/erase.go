package sink

import (
	"context"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/jmoiron/sqlx"

	"sluice/handlers/order"
	"sluice/middleware/postgres"
)

// EachOfCustomers visits the orders that have one of the names as their customer or e-mail address, in any
// spelling. The index holds only hashes, so it may visit others, and one twice.
func (s *Store) EachOfCustomers(ctx context.Context, names []string, visit func(*Row)) error {
	oldest, newest, found, err := s.Span(ctx)
	if !found {
		return err
	}
	var like []*order.Order
	for _, name := range names {
		like = append(like, &order.Order{Customer: name, Email: name})
	}
	for _, name := range []string{"customer", "email"} {
		field, _ := order.FieldNamed(name)
		err := s.Each(ctx, oldest.Add(-time.Microsecond), newest, []order.Field{field}, like, func(row *Row) error {
			visit(row)
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// CreatedBefore returns up to limit orders that come after a position and were created before a time, oldest first.
func (s *Store) CreatedBefore(ctx context.Context, before time.Time, after Place, limit int) (places []Place, err error) {
	err = s.db.SelectContext(ctx, &places, `
		SELECT created_at AS createdat, id FROM orders
		WHERE created_at >= $1 AND (created_at > $1 OR id > $2) AND created_at < $3
		ORDER BY created_at, id LIMIT $4`, postgres.Replan, after.CreatedAt, after.ID, before, limit)
	return places, postgres.Classify(err)
}

// OldAmong returns those of the orders that were created before one time, and scored by another.
func (s *Store) OldAmong(ctx context.Context, ids []string, createdBefore, scoredBy time.Time) (old []string, err error) {
	err = s.db.SelectContext(ctx, &old, `SELECT id FROM orders WHERE id = ANY($1) AND created_at < $2 AND scored_at <= $3`,
		postgres.Replan, ids, createdBefore, scoredBy)
	return old, postgres.Classify(err)
}

// Delete removes the orders, with their claims and the copies of their payments, and takes them
// off the counters. It returns their ids, and spares an order that has taken one of those since scoredBy.
func Delete(ctx context.Context, tx *sqlx.Tx, ids []string, scoredBy time.Time) (deleted []string, err error) {
	err = tx.SelectContext(ctx, &deleted, `
		WITH gone AS (
			DELETE FROM orders WHERE id = ANY($1) AND scored_at <= $2 RETURNING id, status
		), claims AS (
			DELETE FROM order_claims WHERE id = ANY(ARRAY(SELECT id FROM gone))
		), payments AS (
			DELETE FROM order_payments WHERE order_id = ANY(ARRAY(SELECT id FROM gone))
		), counted AS MATERIALIZED (
			SELECT count_orders(-count(*) FILTER (WHERE status = 'confirmed'), -count(*) FILTER (WHERE status = 'review'),
				-count(*) FILTER (WHERE status = 'declined')) FROM gone
		)
		SELECT id FROM gone, counted`, postgres.Replan, ids, scoredBy)
	return deleted, postgres.Classify(err)
}

var emptyPersonalColumns = forEachField(order.PersonalFields, func(f *order.FieldSpec) string {
	if f.NotNull {
		return f.Name + ` = ''`
	}
	return f.Name + ` = NULL`
})

// Erase leaves of each row what order.Scored.Erase does, and the hash by which
// a repeat is known. It returns the ids of those that were not erased already.
func Erase(ctx context.Context, tx *sqlx.Tx, rows []*Row) (erased []string, err error) {
	ids, reasons, reviews := make([]string, len(rows)), make([][]byte, len(rows)), make([][]byte, len(rows))
	for i, row := range rows {
		left := row.Erase()
		ids[i], reasons[i] = row.ID, left.Reasons.AppendJSON(nil)
		if left.Review == nil {
			continue
		}
		reviews[i], err = json.Marshal(left.Review)
		if err != nil {
			return nil, err
		}
	}
	err = tx.SelectContext(ctx, &erased, `
		UPDATE orders o SET `+emptyPersonalColumns+`,
			attributes = NULL, entities = '{}', features = '{}', shadow = NULL, reasons = given.reasons, review = given.review
		FROM unnest($1::text[], $2::json[], $3::json[]) AS given (id, reasons, review)
		WHERE o.id = given.id AND o.id = ANY($1) AND o.customer <> '' RETURNING o.id`, postgres.Replan, ids, reasons, reviews)
	return erased, postgres.Classify(err)
}

// Announced returns those of the orders whose payment has been announced.
func (p *Payments) Announced(ctx context.Context, ids []string) (announced []string, err error) {
	err = p.db.SelectContext(ctx, &announced, `SELECT order_id FROM order_payments WHERE order_id = ANY($1)`, postgres.Replan, ids)
	return announced, postgres.Classify(err)
}
