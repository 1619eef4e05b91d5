package deadletter

import (
	"context"
	"time"

	"github.com/ThreeDotsLabs/watermill/message"
	"github.com/jmoiron/sqlx"
	"github.com/zeebo/xxh3"

	"sluice/handlers/order"
	"sluice/middleware"
)

// customerOf returns the hash under which a letter is found for erasure. A
// payload that names nobody leaves it to the key, which is the customer on Sluice's topics.
func customerOf(key, payload []byte) int64 {
	customer := string(key)
	read := func(name string, value order.Raw) {
		if name != "customer" {
			return
		}
		if text, err := value.Text(); err == nil && text != "" {
			customer = text
		} else if value[0] >= '0' && value[0] <= '9' {
			customer = string(value)
		}
	}
	// What comes before a syntax error is enough.
	_ = order.EachMember(string(payload), func(name string, value order.Raw) {
		if read(name, value); name == "order" { // of an event
			_ = order.EachMember(string(value), read)
		}
	})
	return int64(xxh3.HashString(order.CustomerEntity(customer)))
}

// Erasable is a letter that still has its content.
type Erasable struct {
	ID   int64
	Open bool
}

// OfCustomer returns up to limit of a customer's letters with an id above after, by id.
func (s *Store) OfCustomer(ctx context.Context, customer string, after int64, limit int) ([]Erasable, error) {
	return s.erasable(ctx, `(customer_hash = $3 OR edited_customer_hash = $3)`, after, limit, customerOf([]byte(customer), nil))
}

// ClosedBefore is like OfCustomer, for the letters that were replayed or discarded before a time.
// It does not go by their failure: an old letter's replay may be on its way.
func (s *Store) ClosedBefore(ctx context.Context, before time.Time, after int64, limit int) ([]Erasable, error) {
	return s.erasable(ctx, `state <> 'open' AND failed_at < $3
		AND NOT EXISTS (SELECT FROM dead_letter_events e WHERE e.letter_id = dead_letters.id AND e.at >= $3)`, after, limit, before)
}

func (s *Store) erasable(ctx context.Context, where string, args ...any) (all []Erasable, err error) {
	err = s.DB.SelectContext(ctx, &all, `SELECT id, state = 'open' AS open FROM dead_letters WHERE NOT erased AND id > $1 AND `+where+` ORDER BY id LIMIT $2`,
		append([]any{middleware.Replan}, args...)...)
	return all, middleware.FromPostgres(err)
}

// Erase empties letters, and discards those that are open. Each keeps its row,
// which is what makes a rewind pass over its record and its copy in Kafka.
func Erase(ctx context.Context, tx *sqlx.Tx, ids []int64) error {
	_, err := tx.ExecContext(ctx, `
		WITH erased AS (
			UPDATE dead_letters SET erased = true, key = '', headers = '[]', payload = '', edited_payload = NULL, error = 'erased', cause = 'erased',
				customer_hash = NULL, edited_customer_hash = NULL, state = CASE state WHEN 'open' THEN 'discarded' ELSE state END
			WHERE id = ANY($1) RETURNING id, replays, state
		)
		INSERT INTO dead_letter_events (letter_id, replay, kind) SELECT * FROM erased WHERE state = 'discarded' ON CONFLICT DO NOTHING`,
		middleware.Replan, ids)
	if err == nil {
		// A statement of its own, to see a failure that was saved while the first waited for its row.
		_, err = tx.ExecContext(ctx, `UPDATE dead_letter_events SET error = '' WHERE letter_id = ANY($1) AND error <> ''`, middleware.Replan, ids)
	}
	return middleware.FromPostgres(err)
}

// Detach takes the ids of deleted orders off the closed letters, which would otherwise answer for them.
func Detach(ctx context.Context, tx *sqlx.Tx, orderIDs []string) error {
	_, err := tx.ExecContext(ctx, `UPDATE dead_letters SET order_id = NULL WHERE order_id = ANY($1) AND state <> 'open'`, middleware.Replan, orderIDs)
	return middleware.FromPostgres(err)
}

// SkipErased passes over the replays of erased letters, which Kafka still holds whole.
func (s *Store) SkipErased(handler string) message.HandlerMiddleware {
	return func(next message.HandlerFunc) message.HandlerFunc {
		return func(msg *message.Message) ([]*message.Message, error) {
			for {
				standing, err := s.standings.Do(msg.Context(), middleware.Letter{Record: middleware.RecordOf(msg), Handler: handler})
				if err == nil && standing.Erased {
					return nil, nil
				}
				if err == nil {
					return next(msg)
				}
				select { // this runs outside the retry middleware, and must outwait an outage itself
				case <-time.After(time.Second):
				case <-msg.Context().Done():
					return nil, err
				}
			}
		}
	}
}
