package lists

import (
	"context"
	"errors"
	"time"

	"github.com/jmoiron/sqlx"

	"sluice/handlers/audit"
	"sluice/handlers/order"
	"sluice/middleware"
)

// Store keeps the lists in PostgreSQL.
type Store struct {
	DB    *sqlx.DB
	Cards order.CardKey
	// Publish ends each transaction that changes a list. It must keep workers
	// from storing orders until they have refreshed their Index.
	Publish func(context.Context, *sqlx.Tx) error
}

// Changed counts what became of some entries.
type Changed struct {
	Changed int       `json:"changed" doc:"The others were already as asked."`
	Refused []Refusal `json:"refused,omitempty"`
}

// Refusal says what is wrong with one entry.
type Refusal struct {
	Index int    `json:"index" doc:"Its place in the request, from 0."`
	Error string `json:"error"`
}

// Add puts entries on their lists, and takes them off the other. Of two for one entity, the later wins.
func (s *Store) Add(ctx context.Context, entries []Entry) (Changed, error) {
	return s.change(ctx, "lists.add", entries, `
		INSERT INTO list_entries AS e (version, field, value, list, note, expires_at)
		SELECT DISTINCT ON (field, value) $1, field, value, list, note, expires_at FROM `+givenSQL+` ORDER BY field, value, n DESC
		ON CONFLICT (field, value) DO UPDATE
		SET version = $1, list = excluded.list, note = excluded.note, expires_at = excluded.expires_at, added_at = now()
		WHERE (e.list, e.note, e.expires_at) IS DISTINCT FROM (excluded.list, excluded.note, excluded.expires_at)`)
}

// Remove takes entities off whichever list they are on.
func (s *Store) Remove(ctx context.Context, keys []Key) (Changed, error) {
	entries := make([]Entry, len(keys))
	for i, key := range keys {
		entries[i].Key = key
	}
	return s.change(ctx, "lists.remove", entries, `
		UPDATE list_entries e SET version = $1, list = NULL, note = '' FROM `+givenSQL+`
		WHERE (e.field, e.value) = (given.field, given.value) AND e.list IS NOT NULL`)
}

const givenSQL = `unnest($2::text[], $3::text[], $4::text[], $5::text[], $6::timestamptz[])
	WITH ORDINALITY AS given (field, value, list, note, expires_at, n)`

var errNoChange = errors.New("nothing changed")

func (s *Store) change(ctx context.Context, action string, entries []Entry, sql string) (result Changed, err error) {
	var fields, values, lists, notes, subjects []string
	var detail struct {
		Allow   int `json:"allow,omitzero"`
		Block   int `json:"block,omitzero"`
		Changed int `json:"changed"`
	}
	var expiries []*time.Time
	for i, e := range entries {
		key, err := e.canonical(s.Cards)
		if err == nil && !storable(e.Note, maxNoteLength) {
			err = refuse("note", "must be text of at most 1,000 characters")
		}
		if err == nil && e.ExpiresAt != nil {
			if outside := order.CheckTime(*e.ExpiresAt); outside != nil {
				err = refuse("expires_at", outside.Error())
			}
		}
		if err != nil {
			result.Refused = append(result.Refused, Refusal{i, err.Error()})
			continue
		}
		fields, values, lists = append(fields, key.Field), append(values, key.Value), append(lists, string(e.List))
		notes, expiries = append(notes, e.Note), append(expiries, e.ExpiresAt)
		subjects = append(subjects, key.Field+":"+key.Value)
		switch e.List {
		case Allow:
			detail.Allow++
		case Block:
			detail.Block++
		}
	}
	err = middleware.InTx(ctx, s.DB, func(tx *sqlx.Tx) error {
		// The row's lock makes versions commit in order.
		var version int64
		if err := tx.GetContext(ctx, &version, `UPDATE list_state SET version = version + 1 RETURNING version`); err != nil {
			return middleware.FromPostgres(err)
		}
		done, err := tx.ExecContext(ctx, sql, middleware.Replan, version, fields, values, lists, notes, expiries)
		if err != nil {
			return middleware.FromPostgres(err)
		}
		changed, _ := done.RowsAffected() // pgx always knows
		if result.Changed = int(changed); changed == 0 {
			return errNoChange
		}
		detail.Changed = result.Changed
		if err := audit.Record(ctx, tx, audit.Change{Action: action, Subjects: subjects, Detail: detail}); err != nil {
			return err
		}
		return s.Publish(ctx, tx)
	})
	if errors.Is(err, errNoChange) {
		err = nil
	}
	return result, err
}

// Filter picks entries. Its empty fields match all.
type Filter struct {
	List  List   `query:"list" enum:"allow,block"`
	Field string `query:"field" enum:"customer,card,email,device,ip"`
	Value string `query:"value" doc:"One entity, in any spelling. It needs field."`
}

// Page returns up to limit entries that have not expired, by field and value, after the given key.
func (s *Store) Page(ctx context.Context, f Filter, after Key, limit int) (entries []Entry, err error) {
	key := Key{f.Field, f.Value}
	if f.Value != "" {
		if key, err = key.canonical(s.Cards); err != nil {
			return nil, err
		}
	}
	entries = []Entry{}
	err = s.DB.SelectContext(ctx, &entries, `
		SELECT list, field, value, note, expires_at, added_at FROM list_entries
		WHERE list IS NOT NULL AND (expires_at IS NULL OR expires_at > now()) AND (field, value) > ($1, $2)
			AND ($3 = '' OR list = $3) AND ($4 = '' OR field = $4) AND ($5 = '' OR value = $5)
		ORDER BY field, value LIMIT $6`, middleware.Replan, after.Field, after.Value, f.List, key.Field, key.Value, limit)
	return entries, middleware.FromPostgres(err)
}
