package health

import (
	"context"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/google/uuid"
	"github.com/jmoiron/sqlx"
)

const (
	// SharePause is the time between two calls of Share.
	SharePause = time.Second
	// Expiry is how long a process's report stays valid.
	Expiry = 5 * time.Second
)

// Locked rows are skipped, or two processes could each wait for the other.
const shareSQL = `
	WITH expired AS (
		DELETE FROM process_health WHERE id IN (SELECT id FROM process_health WHERE id <> $1 AND expires_at < now() FOR UPDATE SKIP LOCKED)
	)
	INSERT INTO process_health (id, stuck, expires_at) VALUES ($1, $2::text::jsonb, now() + $3 * interval '1 second')
	ON CONFLICT (id) DO UPDATE SET stuck = excluded.stuck, expires_at = excluded.expires_at`

// Share tells the other processes what is stuck here, and learns the same of them. It writes even
// when nothing is: a database that takes no writes hides the others' reports, and then fails here too.
func (m *Monitor) Share(ctx context.Context, db *sqlx.DB) error {
	ctx, cancel := context.WithTimeout(ctx, Expiry)
	defer cancel()
	others, err := read(ctx, db, m.id)
	m.others.Store(&others) // after a failed read the list is empty, not stale
	if err != nil {
		return err
	}
	own, err := json.Marshal(m.Own())
	if err != nil {
		return err
	}
	_, err = db.ExecContext(ctx, shareSQL, m.id, string(own), Expiry.Seconds())
	return err
}

// Shared returns what the running processes have shared.
func Shared(ctx context.Context, db *sqlx.DB) ([]Stuck, error) { return read(ctx, db, uuid.Nil) }

func read(ctx context.Context, db *sqlx.DB, except uuid.UUID) (stuck []Stuck, err error) {
	var list []byte
	err = db.GetContext(ctx, &list, `
		SELECT coalesce(jsonb_agg(job), '[]') FROM process_health, jsonb_array_elements(stuck) AS job
		WHERE id <> $1 AND expires_at >= now()`, except)
	if err == nil {
		err = json.Unmarshal(list, &stuck)
	}
	return Merge(stuck), err
}
