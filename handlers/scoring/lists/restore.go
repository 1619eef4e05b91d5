package lists

import (
	"context"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/jmoiron/sqlx"

	"sluice/handlers/audit"
	"sluice/middleware/postgres"
)

// ChangedEntry is an entry as a change left it. A removed one has no list.
type ChangedEntry struct {
	Key
	List      List            `json:"list,omitzero"`
	Note      audit.Encrypted `json:"note,omitzero"`
	ExpiresAt *time.Time      `json:"expires_at,omitzero" db:"expires_at"`
	ChangedAt time.Time       `json:"changed_at" db:"changed_at"`
}

// record audits the change that gave entries the version, with those entries for a repair.
func record(ctx context.Context, tx *sqlx.Tx, version int64, change audit.Change) error {
	cipher, err := audit.LoadCipher(ctx, tx)
	if err != nil {
		return err
	}
	var changed []ChangedEntry
	err = tx.SelectContext(ctx, &changed, `
		UPDATE list_entries SET changed_at = statement_timestamp() WHERE version = $1
		RETURNING field, value, coalesce(list, '') AS list, convert_to(note, 'UTF8') AS note, expires_at, changed_at`,
		postgres.Replan, version)
	if err != nil {
		return postgres.Classify(err)
	}
	for i := range changed {
		changed[i].Note = cipher.Encrypt(string(changed[i].Note))
	}
	change.Items = changed
	return audit.Record(ctx, tx, change)
}

// outdateLostChanges keeps a repair from undoing a request made after the restore, even
// one that changes nothing in the restored lists.
func (s *Store) outdateLostChanges(ctx context.Context, fields, values []string) error {
	_, err := s.DB.ExecContext(ctx, `
		INSERT INTO list_entries (field, value, version, note, changed_at)
		SELECT DISTINCT field, value, 0, '', now() FROM unnest($1::text[], $2::text[]) AS given (field, value) WHERE awaiting_repair()
		ORDER BY field, value ON CONFLICT (field, value) DO UPDATE SET changed_at = now()`, fields, values)
	return postgres.Classify(err)
}

// Restore makes lost changes again, except to entries that have changed since. It counts the notes that it could not decrypt.
// Workers see the entries when the repair ends.
func Restore(ctx context.Context, tx *sqlx.Tx, cipher audit.Cipher, changed []ChangedEntry) (unreadable int, err error) {
	notes := make([]string, len(changed))
	for i, e := range changed {
		note, ok := cipher.Decrypt(e.Note)
		if !ok {
			unreadable++
		}
		notes[i] = note
	}
	encoded, err := json.Marshal(changed)
	if err != nil {
		return 0, err
	}
	_, err = tx.ExecContext(ctx, `
		WITH next AS (UPDATE list_state SET version = version + 1 RETURNING version)
		INSERT INTO list_entries AS e (field, value, list, note, expires_at, added_at, changed_at, version)
		SELECT DISTINCT ON (field, value) field, value, list, note, expires_at, changed_at, changed_at, version
		FROM next, ROWS FROM (
			json_to_recordset($1) AS (field text, value text, list text, expires_at timestamptz, changed_at timestamptz), unnest($2::text[])
		) AS given (field, value, list, expires_at, changed_at, note)
		ON CONFLICT (field, value) DO UPDATE SET (list, note, expires_at, added_at, changed_at, version) =
			(excluded.list, excluded.note, excluded.expires_at, excluded.added_at, excluded.changed_at, excluded.version)
		WHERE coalesce(e.changed_at, e.added_at) < excluded.changed_at`, encoded, notes)
	return unreadable, postgres.Classify(err)
}
