package audit

import (
	"context"

	"github.com/jmoiron/sqlx"

	"sluice/middleware/fault"
	"sluice/middleware/postgres"
)

// CheckRepaired returns a conflict while a restored database is waiting for its repair.
func CheckRepaired(ctx context.Context, tx *sqlx.Tx) error {
	var waiting bool
	err := tx.GetContext(ctx, &waiting, `SELECT awaiting_repair()`)
	if err != nil || !waiting {
		return postgres.Classify(err)
	}
	return fault.Conflict("this must wait until the restored database has its lost changes back; run: sluice verify --repair")
}

// Missing reports for each message whether the database lacks its change. An untracked one is looked
// for in the trail, so its answer is right only once the audit consumer group has read it.
func (t *Trail) Missing(ctx context.Context, messages []Message) (missing []bool, err error) {
	ids, tracked := make([]string, len(messages)), make([]bool, len(messages))
	for i, m := range messages {
		ids[i], tracked[i] = m.ID, m.Tracked
	}
	err = t.db.SelectContext(ctx, &missing, `
		SELECT (SELECT true FROM audit.applied WHERE id = given.id::uuid) IS NULL
			AND (tracked OR (SELECT true FROM audit.events WHERE id = given.id) IS NULL)
		FROM unnest($1::text[], $2::boolean[]) WITH ORDINALITY AS given (id, tracked, n) ORDER BY n`, postgres.Replan, ids, tracked)
	return missing, postgres.Classify(err)
}

// Restored records, as part of tx, that a repair has dealt with the messages, and adds them
// to the trail. Each has a note on any part that could not be restored, or "".
func Restored(ctx context.Context, tx *sqlx.Tx, messages []Message, notes []string) error {
	var listed []Event
	for _, m := range messages {
		if !m.Unlisted {
			listed = append(listed, m.Event)
		}
	}
	if err := markApplied(ctx, tx, messages, notes); err != nil {
		return err
	}
	return appendEvents(ctx, tx, listed)
}

func markApplied(ctx context.Context, tx *sqlx.Tx, messages []Message, notes []string) error {
	ids := make([]string, len(messages))
	for i, m := range messages {
		ids[i] = m.ID
	}
	_, err := tx.ExecContext(ctx, `
		INSERT INTO audit.applied (id, note) SELECT id::uuid, nullif(note, '') FROM unnest($1::text[], $2::text[]) AS given (id, note)
		ON CONFLICT DO NOTHING`, ids, notes)
	return postgres.Classify(err)
}

// TakeNotes clears the notes of all repairs so far. It returns their total, and the oldest limit of them, or all if limit is 0.
func (t *Trail) TakeNotes(ctx context.Context, limit int) (notes []string, total int, err error) {
	var rows []struct {
		Note  string
		Total int
	}
	err = t.db.SelectContext(ctx, &rows, `
		WITH noted AS (SELECT id, note FROM audit.applied WHERE note IS NOT NULL),
			cleared AS (UPDATE audit.applied SET note = NULL WHERE note IS NOT NULL)
		SELECT note, count(*) OVER () AS total FROM noted ORDER BY id LIMIT nullif($1, 0)`, limit)
	for _, row := range rows {
		notes = append(notes, row.Note)
		total = row.Total
	}
	return notes, total, postgres.Classify(err)
}
