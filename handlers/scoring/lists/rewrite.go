package lists

import (
	"context"
	"strings"

	"github.com/jmoiron/sqlx"

	"sluice/handlers/order"
	"sluice/middleware/postgres"
)

const rewriteBatch = 2000

// Rewrite looks at the next entries by key, and moves those that have an older spelling. It returns the last key, or "" at the end.
func Rewrite(ctx context.Context, tx *sqlx.Tx, cards order.CardKey, after string) (last string, moved int, err error) {
	field, value, _ := strings.Cut(after, " ")
	var entries []Entry
	err = tx.SelectContext(ctx, &entries, `
		SELECT coalesce(list, '') AS list, field, value, note FROM list_entries
		WHERE (field, value) > ($1, $2) ORDER BY field, value LIMIT $3`, postgres.Replan, field, value, rewriteBatch)
	if err != nil {
		return "", 0, err
	}
	for _, e := range entries {
		to := e.Respell(e.List, cards)
		last = e.Field + " " + e.Value
		if to == e.Key {
			continue
		}
		if e.Field == "card" {
			e.Note = order.MaskCard(e.Note, e.Value)
		}
		if _, err := exec(ctx, tx, moveSQL, e.Field, e.Value, to.Value, e.Note); err != nil {
			return "", 0, err
		}
		moved++
	}
	return last, moved, nil
}

// Where two spellings meet, an entry in force wins, then a block, then the one that lasts longer.
// The old row is deleted, since its key may be a card number.
const moveSQL = `
	WITH next AS (
		UPDATE list_state SET version = version + 1 RETURNING version
	), old AS (
		DELETE FROM list_entries WHERE (field, value) = ($1, $2) RETURNING *
	)
	INSERT INTO list_entries AS e (field, value, list, note, expires_at, added_at, changed_at, version)
	SELECT field, $3, list, $4, expires_at, added_at, changed_at, next.version FROM old, next
	ON CONFLICT (field, value) DO UPDATE SET (list, note, expires_at, added_at, changed_at, version) =
		(excluded.list, excluded.note, excluded.expires_at, excluded.added_at, excluded.changed_at, excluded.version)
	WHERE excluded.list IS NOT NULL AND (e.list IS NULL OR
		(coalesce(excluded.expires_at, 'infinity') > now(), excluded.list = 'block', coalesce(excluded.expires_at, 'infinity')) >
		(coalesce(e.expires_at, 'infinity') > now(), e.list = 'block', coalesce(e.expires_at, 'infinity')))`
