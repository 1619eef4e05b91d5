package feedback

import (
	"context"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/jmoiron/sqlx"

	"sluice/handlers/audit"
	"sluice/handlers/order"
	"sluice/middleware/postgres"
)

// MaxLabels is how many labels one call can give.
const MaxLabels = 10_000

// Label names an order by its id or by the processor's reference, and says what it was.
type Label struct {
	ID        string    `json:"id,omitempty" maxLength:"128"`
	Reference string    `json:"reference,omitempty" maxLength:"256" doc:"As given with the order's outcome."`
	Fraud     bool      `json:"fraud"`
	KnownAt   time.Time `json:"known_at,omitzero" required:"false" doc:"When it became known. Now, unless given."`
	// DelaySeconds is for files that do not say when.
	DelaySeconds int64 `json:"delay_seconds,omitempty" minimum:"0" maximum:"315360000" doc:"Without known_at: delay after the stored order."`
}

// Labelled counts what became of some labels.
type Labelled struct {
	Stored    int `json:"stored"`
	Unchanged int `json:"unchanged" doc:"They repeat the order's latest label."`
	Unmatched int `json:"unmatched" doc:"No stored order has their id or reference. They are kept until one has."`
}

// Check says what is wrong with a label.
func (l Label) Check() error {
	if (l.ID == "") == (l.Reference == "") {
		return order.Invalid{{Field: "id", Message: "or reference must be given, and not both"}}
	}
	if strings.Contains(l.Reference, "\x00") {
		return order.Invalid{{Field: "reference", Message: "must not contain a NUL character"}}
	}
	if err := order.CheckTime(l.KnownAt); err != nil {
		return order.Invalid{{Field: "known_at", Message: err.Error()}}
	}
	if l.ID != "" {
		if err := order.CheckID(l.ID); err != nil {
			return order.Invalid{{Field: "id", Message: err.Error()}}
		}
	}
	return nil
}

// A label is left out if it only repeats the latest, unless the same call has
// another for that order, or a restore may have lost one: it may be correcting that.
const labelSQL = `
WITH given AS (
	SELECT nullif(id, '') COLLATE "C" AS order_id, nullif(reference, '') COLLATE "C" AS reference, fraud, known_at, delay, n,
		count(*) OVER (PARTITION BY id, reference) = 1 AS alone
	FROM unnest($1::text[], $2::text[], $3::boolean[], $4::timestamptz[], $5::bigint[])
		WITH ORDINALITY AS g (id, reference, fraud, known_at, delay, n)
), matched AS (
	SELECT g.order_id, g.reference, fraud, n, alone, o.created_at IS NOT NULL AS found,
		coalesce(known_at, o.created_at + nullif(delay, 0) * interval '1 second') AS known_at
	FROM given g LEFT JOIN LATERAL (
		SELECT created_at FROM orders
		WHERE id = coalesce(g.order_id, (SELECT order_id FROM outcomes WHERE reference = g.reference ORDER BY id LIMIT 1)) LIMIT 1
	) o ON true
), stored AS (
	INSERT INTO labels (order_id, reference, fraud, known_at)
	SELECT order_id, reference, m.fraud, coalesce(m.known_at, now()) FROM matched m LEFT JOIN LATERAL (
		(SELECT fraud, known_at FROM labels WHERE order_id = m.order_id ORDER BY given_at DESC, id DESC LIMIT 1) UNION ALL
		(SELECT fraud, known_at FROM labels WHERE reference = m.reference ORDER BY given_at DESC, id DESC LIMIT 1)
	) latest ON true
	WHERE (alone AND latest.fraud = m.fraud AND latest.known_at = coalesce(m.known_at, latest.known_at)) IS NOT TRUE
		OR (SELECT awaiting_repair())
	ORDER BY n
	RETURNING id, order_id, reference, fraud, known_at, given_at
), noticed AS (
	INSERT INTO window_updates (order_id, reference) SELECT DISTINCT order_id, reference FROM stored
)
SELECT count(*) FILTER (WHERE NOT found), (SELECT coalesce(json_agg(stored ORDER BY id), '[]') FROM stored) FROM matched`

// Label stores labels that have passed Check, all or none.
func (s *Store) Label(ctx context.Context, labels []Label) (result Labelled, err error) {
	n := len(labels)
	ids := make([]string, n)
	references := make([]string, n)
	frauds := make([]bool, n)
	times := make([]*time.Time, n)
	delays := make([]int64, n)
	for i, l := range labels {
		ids[i], references[i], frauds[i], delays[i] = l.ID, l.Reference, l.Fraud, l.DelaySeconds
		if !l.KnownAt.IsZero() {
			times[i] = &l.KnownAt
		}
	}
	err = postgres.InTx(ctx, s.db, func(tx *sqlx.Tx) error {
		if err := lockReviews(ctx, tx, ids, references); err != nil {
			return err
		}
		var encoded []byte
		err := tx.QueryRowContext(ctx, labelSQL, postgres.Replan, ids, references, frauds, times, delays).Scan(&result.Unmatched, &encoded)
		if err != nil {
			return postgres.Classify(err)
		}
		var stored []StoredLabel
		if err := json.Unmarshal(encoded, &stored); err != nil {
			return err
		}
		result.Stored, result.Unchanged = len(stored), n-len(stored)
		if len(stored) == 0 {
			return nil
		}
		return audit.Record(ctx, tx, labelChange(labels, stored, result))
	})
	return result, err
}

// labelChange names the frauds first, as only the first subjects of a bulk call are kept.
func labelChange(labels []Label, stored []StoredLabel, result Labelled) audit.Change {
	subjects := map[bool][]string{}
	for _, l := range labels {
		subject := "order:" + l.ID
		if l.ID == "" {
			subject = "reference:" + l.Reference
		}
		subjects[l.Fraud] = append(subjects[l.Fraud], subject)
	}
	return audit.Change{Action: "order.label", Subjects: append(subjects[true], subjects[false]...), Items: stored, Detail: struct {
		Fraud   int `json:"fraud"`
		Genuine int `json:"genuine"`
		Labelled
	}{len(subjects[true]), len(subjects[false]), result}}
}
