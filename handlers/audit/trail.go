package audit

import (
	"context"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/jmoiron/sqlx"

	"sluice/middleware/consumer"
	"sluice/middleware/fault"
	"sluice/middleware/postgres"
)

// Trail keeps the events in PostgreSQL, which refuses to change or delete them.
type Trail struct{ db *sqlx.DB }

// NewTrail returns the trail in a database.
func NewTrail(db *sqlx.DB) *Trail { return &Trail{db: db} }

// HandleBatch appends the events of the audit topic to the trail. An invalid one fails alone.
func (t *Trail) HandleBatch(ctx context.Context, events []Event) error {
	invalid := consumer.BatchError{}
	var listed []Event
	for i, e := range events {
		if err := e.check(); err != nil {
			invalid[i] = fault.Permanent(err)
		} else if !e.Unlisted {
			listed = append(listed, e)
		}
	}
	ctx, cancel := context.WithTimeout(ctx, postgres.BatchTimeout)
	defer cancel()
	if err := appendEvents(ctx, t.db, listed); err != nil {
		return err
	}
	return invalid.OrNil()
}

func appendEvents(ctx context.Context, db sqlx.ExecerContext, events []Event) error {
	if len(events) == 0 {
		return nil
	}
	encoded, err := json.Marshal(events)
	if err != nil {
		return err
	}
	_, err = db.ExecContext(ctx, `
		WITH added AS (
			INSERT INTO audit.events (id, at, actor, action, subjects, more_subjects, detail)
			SELECT id, at, actor, action, subjects, coalesce(more_subjects, 0), detail FROM json_populate_recordset(NULL::audit.events, $1)
			ORDER BY id ON CONFLICT DO NOTHING RETURNING id, at, subjects
		)
		INSERT INTO audit.subjects (subject, at, id) SELECT DISTINCT unnest(subjects), at, id FROM added`, encoded)
	return postgres.Classify(err)
}

// Filter picks events. Its empty fields match all.
type Filter struct {
	Actor   string    `query:"actor"`
	Action  string    `query:"action"`
	Subject string    `query:"subject" doc:"As kind:id, such as wallet:alice or order:42."`
	Since   time.Time `query:"since" doc:"At or after this time."`
	Until   time.Time `query:"until" doc:"Before this time."`
}

// List returns up to limit events, newest first: those older than the one with the given time and id, if any.
func (t *Trail) List(ctx context.Context, f Filter, beforeAt time.Time, beforeID string, limit int) ([]Event, error) {
	if !f.Until.IsZero() && (beforeAt.IsZero() || !beforeAt.Before(f.Until)) {
		beforeAt, beforeID = f.Until, ""
	}
	if beforeAt.IsZero() {
		beforeAt = time.Now().AddDate(100, 0, 0)
	}
	from := `audit.events e WHERE $1 = ''`
	if f.Subject != "" {
		from = `audit.subjects JOIN audit.events e USING (at, id) WHERE subject = $1`
	}
	var page []byte
	err := t.db.GetContext(ctx, &page, `
		SELECT coalesce(json_agg(page), '[]') FROM (
			SELECT e.* FROM `+from+` AND ($2 = '' OR actor = $2) AND ($3 = '' OR action = $3) AND at >= $4 AND (at, id) < ($5, $6)
			ORDER BY at DESC, id DESC LIMIT $7
		) page`, postgres.Replan, f.Subject, f.Actor, f.Action, f.Since, beforeAt, beforeID, limit)
	if err != nil {
		return nil, postgres.Classify(err)
	}
	var events []Event
	err = json.Unmarshal(page, &events)
	for i := range events {
		events[i].At = events[i].At.UTC()
	}
	return events, err
}
