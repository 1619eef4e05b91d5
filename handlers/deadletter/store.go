package deadletter

import (
	"context"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/jmoiron/sqlx"

	"sluice/handlers/order"
	"sluice/middleware/consumer"
	"sluice/middleware/fault"
	"sluice/middleware/groupcommit"
	"sluice/middleware/postgres"
)

// Store keeps dead letters in PostgreSQL.
type Store struct {
	Config
	saves *groupcommit.Batcher[consumer.DeadLetter, struct{}]
}

// Config is what a Store needs.
type Config struct {
	DB *sqlx.DB
	// ReplayTopic is where replays go. They never go back to the original topic,
	// where every other consumer group would see them again.
	ReplayTopic string
	// Cards takes full card numbers out of edited payloads.
	Cards order.CardKey
	// OrderID names the order that a letter holds, or returns "".
	OrderID func(consumer.DeadLetter) string
}

// New returns the store of a migrated database.
func New(cfg Config) *Store {
	s := &Store{Config: cfg}
	s.saves = groupcommit.New(groupcommit.Options{Max: 256, Timeout: time.Minute, Split: fault.NotOutage}, s.saveAll)
	return s
}

// Handle is the handler of the dead-letter topic.
func (s *Store) Handle(ctx context.Context, r consumer.Record) error {
	return s.Save(ctx, consumer.ReadDeadLetter(r).Scrubbed(s.Cards.Scrub)) // another program may have written it
}

// Save records a failure, once however often it is called.
func (s *Store) Save(ctx context.Context, letter consumer.DeadLetter) error {
	_, err := s.saves.Do(ctx, letter)
	return err
}

// The first statement finds or makes the letter. The second records the failure,
// and opens the letter again if the failure is new, and that of the latest replay.
const (
	saveSQL = `
		INSERT INTO dead_letters AS l (handler, topic, partition, "offset", written_at, key, headers, payload,
			order_id, replays, error, cause, attempts, failed_at)
		VALUES ($1, $2, $3, $4, $5, coalesce($6, ''::bytea), $7, coalesce($8, ''::bytea), nullif($9, ''), $10, $11, $12, $13, $14)
		ON CONFLICT (handler, topic, partition, "offset", written_at) DO UPDATE SET replays = greatest(l.replays, excluded.replays)
		RETURNING id, erased`
	failedSQL = `
		WITH inserted AS (
			INSERT INTO dead_letter_events (letter_id, replay, kind, at, error) VALUES ($1, $2, 'failed', $3, $4)
			ON CONFLICT DO NOTHING RETURNING letter_id
		)
		UPDATE dead_letters SET state = 'open', failed_at = $3, error = $4, cause = $5, attempts = $6, order_id = nullif($7, '')
		FROM inserted WHERE id = inserted.letter_id AND replays = $2 AND $2 > 0 AND NOT erased`
)

func (s *Store) saveAll(ctx context.Context, calls []groupcommit.Call[consumer.DeadLetter, struct{}]) error {
	return postgres.InTx(ctx, s.DB, func(tx *sqlx.Tx) error {
		for _, call := range calls {
			if err := s.save(ctx, tx, call.In); err != nil {
				return postgres.Classify(err)
			}
		}
		return nil
	})
}

func (s *Store) save(ctx context.Context, tx *sqlx.Tx, l consumer.DeadLetter) error {
	headers, err := json.Marshal(consumer.HeaderList(l.Headers))
	if err != nil {
		return err
	}
	var id int64
	var erased bool
	orderID, cause := s.OrderID(l), causeOf(l.Error)
	err = tx.QueryRowContext(ctx, saveSQL, l.Handler, l.Topic, l.Partition, l.Offset, time.UnixMilli(l.Timestamp.UnixMilli()),
		l.Key, headers, l.Payload, orderID, l.Replay, l.Error, cause, l.Attempts, l.FailedAt).Scan(&id, &erased)
	if err != nil {
		return err
	}
	if erased {
		l.Error = ""
	}
	_, err = tx.ExecContext(ctx, failedSQL, id, l.Replay, l.FailedAt, l.Error, cause, l.Attempts, orderID)
	return err
}
