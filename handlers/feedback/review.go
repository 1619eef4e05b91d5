package feedback

import (
	"context"
	"errors"
	"time"

	"github.com/jmoiron/sqlx"

	"sluice/handlers/audit"
	"sluice/handlers/order"
	"sluice/handlers/sink"
	"sluice/middleware/consumer"
	"sluice/middleware/fault"
	"sluice/middleware/outbox"
	"sluice/middleware/postgres"
)

// Review records a person's decision, and announces it if and only if it is recorded.
func (s *Store) Review(ctx context.Context, id string, review order.Reviewed) (decided *order.Scored, err error) {
	review.At = time.Now().UTC().Truncate(time.Microsecond)
	err = postgres.InTx(ctx, s.db, func(tx *sqlx.Tx) error {
		// The order may have a decision, a label or an outcome that the restore has lost.
		if err := audit.CheckRepaired(ctx, tx); err != nil {
			return err
		}
		decided, err = decide(ctx, tx, id, review)
		if err != nil {
			return err
		}
		if decided.Status == order.Confirmed {
			if err := checkApproval(ctx, tx, id); err != nil {
				return err
			}
		}
		// The note stays out of the audit trail, from which nothing can be erased.
		change := audit.Change{
			Actor:    audit.ActorOf(ctx, review.By),
			Action:   "order.review",
			Subjects: []string{"order:" + id},
			Detail:   decided.Erase().Review,
		}
		if err := audit.Record(ctx, tx, change); err != nil {
			return err
		}
		event := decided.AnnounceReview()
		return outbox.Add(tx, s.topic, consumer.NewMessage(ctx, decided.Customer, event.AppendJSON(nil)))
	})
	return decided, err
}

// checkApproval refuses to confirm, and so to charge, an order that is known to be bad. tx must have locked the order.
func checkApproval(ctx context.Context, tx *sqlx.Tx, id string) error {
	objections, err := Objections(ctx, tx, []string{id})
	if err != nil || objections[id] == "" {
		return err
	}
	return fault.Conflict("this order cannot be approved, because " + objections[id] + "; decline it")
}

// lockReviews serializes feedback on orders in review with their decisions, so that
// an approval sees all feedback that was stored before it.
func lockReviews(ctx context.Context, tx *sqlx.Tx, ids, references []string) error {
	_, err := tx.ExecContext(ctx, `
		SELECT FROM orders WHERE id = ANY($1::text[] || ARRAY(SELECT order_id FROM outcomes WHERE reference = ANY($2)))
			AND status = 'review' AND NOT history
		FOR KEY SHARE`, postgres.Replan, ids, references)
	return postgres.Classify(err)
}

// RestoreReview records a decision that has already been announced, unless the order has one.
func (s *Store) RestoreReview(ctx context.Context, id string, review order.Reviewed) error {
	err := postgres.InTx(ctx, s.db, func(tx *sqlx.Tx) error {
		_, err := decide(ctx, tx, id, review)
		return err
	})
	if _, decided := errors.AsType[fault.Conflict](err); decided {
		return nil
	}
	return err
}

func decide(ctx context.Context, tx *sqlx.Tx, id string, review order.Reviewed) (*order.Scored, error) {
	decided, err := sink.Review(ctx, tx, id, review)
	if err != nil {
		return nil, err
	}
	_, err = tx.ExecContext(ctx, `INSERT INTO window_updates (order_id) VALUES ($1)`, id)
	return decided, postgres.Classify(err)
}
