package notify

import (
	"context"
	"fmt"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/jmoiron/sqlx"

	"sluice/middleware/postgres"
)

const (
	// retention is how long events and deliveries are stored.
	retention = 30 * 24 * time.Hour
	// maxEventAge is a day less, so that a rewind never takes a pruned event for a new one and sends it again.
	maxEventAge = retention - 24*time.Hour
)

// Delivery is one event on its way to one endpoint.
type Delivery struct {
	ID       int64      `json:"id"`
	EventID  string     `json:"event_id" db:"event_id" doc:"Sent as webhook-id with every attempt."`
	Type     string     `json:"type"`
	OrderID  string     `json:"order_id" db:"order_id"`
	State    string     `json:"state" enum:"pending,delivered,failed"`
	NextAt   *time.Time `json:"next_attempt_at,omitempty" db:"next_at"`
	Attempts Attempts   `json:"attempts" nullable:"false"`
}

// Attempt is one request. One that a crash cut short is not recorded.
type Attempt struct {
	At     time.Time `json:"at"`
	Status int       `json:"status,omitzero" required:"false" doc:"Of the HTTP reply, if there was one."`
	Error  string    `json:"error,omitempty"`
}

// Attempts are oldest first.
type Attempts []Attempt

// Scan implements sql.Scanner.
func (a *Attempts) Scan(column any) error { return json.Unmarshal(fmt.Appendf(nil, "%s", column), a) }

// Filter picks deliveries. Its empty fields match all.
type Filter struct {
	State   string `query:"state" enum:"pending,delivered,failed"`
	OrderID string `query:"order_id"`
}

// Deliveries returns up to limit of an endpoint's deliveries with an id below before, newest first.
func (s *Store) Deliveries(ctx context.Context, endpoint int64, f Filter, before int64, limit int) ([]Delivery, error) {
	var known bool
	if err := s.DB.GetContext(ctx, &known, `SELECT EXISTS (SELECT FROM notify.endpoints WHERE id = $1)`, endpoint); err != nil {
		return nil, postgres.Classify(err)
	}
	if !known {
		return nil, ErrNotFound
	}
	all := []Delivery{}
	err := s.DB.SelectContext(ctx, &all, `
		SELECT id, event_id, type, order_id, state, next_at, attempts FROM notify.deliveries
		WHERE endpoint_id = $1 AND id < $2 AND ($3 = '' OR state = $3) AND ($4 = '' OR order_id = $4) ORDER BY id DESC LIMIT $5`,
		postgres.Replan, endpoint, before, f.State, f.OrderID, limit)
	return all, postgres.Classify(err)
}

// Retry makes all of an endpoint's undelivered events due now, and restarts their retry schedule.
func (s *Store) Retry(ctx context.Context, endpoint int64) (queued int64, err error) {
	err = postgres.InTx(ctx, s.DB, func(tx *sqlx.Tx) error {
		var addresses []string
		err := tx.SelectContext(ctx, &addresses, `SELECT url FROM notify.endpoints WHERE id = $1 AND removed_at IS NULL`, endpoint)
		if err != nil {
			return postgres.Classify(err)
		}
		if len(addresses) == 0 {
			return ErrNotFound
		}
		done, err := tx.ExecContext(ctx, `
			UPDATE notify.deliveries SET state = 'pending', failures = 0, next_at = now() WHERE endpoint_id = $1 AND id IN (
				SELECT id FROM notify.deliveries WHERE endpoint_id = $1 AND (state = 'failed' OR state = 'pending') FOR UPDATE SKIP LOCKED)`,
			postgres.Replan, endpoint)
		if err != nil {
			return postgres.Classify(err)
		}
		queued, _ = done.RowsAffected() // pgx always knows
		return auditEndpoint(ctx, tx, "webhook.retry", endpoint, addresses[0])
	})
	return queued, err
}

// Prune deletes old events and their deliveries, whatever their state.
func (s *Store) Prune(ctx context.Context) error {
	_, err := s.DB.ExecContext(ctx, `
		WITH pruned AS (DELETE FROM notify.deliveries WHERE event_at < $1)
		DELETE FROM notify.events WHERE at < $1`, postgres.Replan, time.Now().Add(-retention))
	return postgres.Classify(err)
}
