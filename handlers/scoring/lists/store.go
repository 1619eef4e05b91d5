package lists

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/jmoiron/sqlx"

	"sluice/handlers/audit"
	"sluice/handlers/order"
	"sluice/middleware/postgres"
)

// Store keeps the lists in PostgreSQL.
type Store struct {
	DB    *sqlx.DB
	Cards order.CardKey
	// Publish ends each transaction that changes a list. It must keep workers
	// from storing orders until they have refreshed their Index.
	Publish func(context.Context, *sqlx.Tx) error
}

// Changed is the result of adding or removing entries.
type Changed struct {
	Changed int       `json:"changed" doc:"The others were already as asked."`
	Refused []Refusal `json:"refused,omitempty"`
}

// Refusal says what is wrong with one entry.
type Refusal struct {
	Index int    `json:"index" doc:"Its place in the request, from 0."`
	Error string `json:"error"`
}

// Add puts entries on their lists, and takes their entities off the other. Of two for one entity, the later wins.
func (s *Store) Add(ctx context.Context, entries []Entry) (Changed, error) {
	c := change{action: "lists.add"}
	var accepted []addition
	blocked, err := s.blockedMailboxes(ctx, entries)
	if err != nil {
		return Changed{}, err
	}
	for i, e := range entries {
		sp, err := e.spell(s.Cards)
		if err == nil {
			err = cmp.Or(e.check(sp), e.checkLiftsNoBlock(sp, blocked))
		}
		if err != nil {
			c.refused = append(c.refused, Refusal{i, err.Error()})
			continue
		}
		if sp.field == "card" {
			e.Note = order.MaskCard(e.Note, e.Value)
		}
		e.Key = sp.keyOn(e.List)
		accepted = append(accepted, addition{e, sp.keyOn(Block)})
		c.subjects, c.touched = append(c.subjects, e.Field+":"+e.Value), append(c.touched, e.Key, sp.keyOn(Block))
		if e.List == Allow {
			c.detail.Allow++
		} else {
			c.detail.Block++
		}
	}
	return s.apply(ctx, c, func(tx *sqlx.Tx, version int64) (int64, error) { return add(ctx, tx, version, accepted) })
}

// blockedMailboxes returns those of the allowed addresses' mailboxes that are blocked, or that the entries block.
func (s *Store) blockedMailboxes(ctx context.Context, entries []Entry) (map[Key]bool, error) {
	blocked := map[Key]bool{}
	var mailboxes, stored []Key
	for _, e := range entries {
		switch sp, err := e.spell(s.Cards); {
		case err != nil:
		case e.List == Block:
			blocked[sp.keyOn(Block)] = true
		case sp.exact != sp.entity:
			mailboxes = append(mailboxes, sp.keyOn(Block))
		}
	}
	fields, values := columns(mailboxes)
	err := s.DB.SelectContext(ctx, &stored, `
		SELECT field, value FROM list_entries JOIN unnest($1::text[], $2::text[]) AS given (field, value) USING (field, value)
		WHERE list = 'block' AND coalesce(expires_at > now(), true)`, postgres.Replan, fields, values)
	for _, key := range stored {
		blocked[key] = true
	}
	return blocked, postgres.Classify(err)
}

// addition is an entry under its stored key, with the key that a block of it has.
type addition struct {
	Entry
	entity Key
}

func add(ctx context.Context, tx *sqlx.Tx, version int64, additions []addition) (changed int64, err error) {
	last := map[Key]List{}
	for _, a := range additions {
		last[a.entity] = a.List
	}
	var keys, unblocked, blockedAddresses []Key
	var lists, notes []string
	var expiries []*time.Time
	for _, a := range additions {
		switch {
		case a.List != last[a.entity]:
			continue
		case a.List == Allow && a.Key != a.entity:
			unblocked = append(unblocked, a.entity)
		case a.List == Block && a.isAddress():
			blockedAddresses = append(blockedAddresses, a.entity)
		}
		keys = append(keys, a.Key)
		lists = append(lists, string(a.List))
		notes = append(notes, a.Note)
		expiries = append(expiries, a.ExpiresAt)
	}
	fields, values := columns(keys)
	changed, err = exec(ctx, tx, `
		INSERT INTO list_entries AS e (version, field, value, list, note, expires_at)
		SELECT DISTINCT ON (field, value) $1, field, value, list, note, expires_at
		FROM unnest($2::text[], $3::text[], $4::text[], $5::text[], $6::timestamptz[])
			WITH ORDINALITY AS given (field, value, list, note, expires_at, n)
		ORDER BY field, value, n DESC
		ON CONFLICT (field, value) DO UPDATE
		SET version = $1, list = excluded.list, note = excluded.note, expires_at = excluded.expires_at, added_at = now()
		WHERE (e.list, e.note, e.expires_at) IS DISTINCT FROM (excluded.list, excluded.note, excluded.expires_at)`,
		version, fields, values, lists, notes, expiries)
	if err != nil {
		return 0, err
	}
	allowed, err := allowedSpellings(ctx, tx, blockedAddresses)
	if err != nil {
		return 0, err
	}
	moved, err := unlist(ctx, tx, version, allowed, unblocked)
	return max(changed, min(moved, 1)), err
}

// allowedSpellings returns the allowed addresses that are spellings of the entities. Only Go can tell, so it reads them all.
func allowedSpellings(ctx context.Context, db sqlx.QueryerContext, entities []Key) (allowed []Key, err error) {
	if len(entities) == 0 {
		return nil, nil
	}
	wanted := make(map[Key]bool, len(entities))
	for _, entity := range entities {
		wanted[entity] = true
	}
	err = sqlx.SelectContext(ctx, db, &allowed, `SELECT field, value FROM list_entries WHERE list = 'allow' AND value LIKE '%@%'`)
	return slices.DeleteFunc(allowed, func(k Key) bool { return !wanted[Key{k.Field, addressEntity(k.Value)}] }), postgres.Classify(err)
}

// Remove takes values off whichever list they are on.
func (s *Store) Remove(ctx context.Context, keys []Key) (Changed, error) {
	c := change{action: "lists.remove"}
	var listed, blocked []Key
	for i, key := range keys {
		either, block, err := key.storedAs(s.Cards)
		if err != nil {
			c.refused = append(c.refused, Refusal{i, err.Error()})
			continue
		}
		listed, blocked = append(listed, either...), append(blocked, block)
		if _, err := s.Cards.Protect(block.Value); err != nil && block.Field == "card" {
			c.subjects = append(c.subjects, "card:"+order.MaskNumbers(block.Value))
			continue
		}
		c.subjects, c.touched = append(c.subjects, block.Field+":"+block.Value), append(c.touched, either[0], block)
	}
	return s.apply(ctx, c, func(tx *sqlx.Tx, version int64) (int64, error) { return unlist(ctx, tx, version, listed, blocked) })
}

// unlist ends the entries of some keys, and the blocks of others.
func unlist(ctx context.Context, tx *sqlx.Tx, version int64, listed, blocked []Key) (int64, error) {
	fields, values := columns(slices.Concat(listed, blocked))
	return exec(ctx, tx, `
		UPDATE list_entries e SET version = $1, list = NULL, note = ''
		FROM unnest($2::text[], $3::text[]) WITH ORDINALITY AS given (field, value, n)
		WHERE (e.field, e.value) = (given.field, given.value) AND (e.list = 'block' OR e.list = 'allow' AND n <= $4)`,
		version, fields, values, len(listed))
}

func columns(keys []Key) (fields, values []string) {
	for _, k := range keys {
		fields, values = append(fields, k.Field), append(values, k.Value)
	}
	return fields, values
}

func exec(ctx context.Context, tx *sqlx.Tx, sql string, args ...any) (rows int64, err error) {
	done, err := tx.ExecContext(ctx, sql, append([]any{postgres.Replan}, args...)...)
	if err != nil {
		return 0, postgres.Classify(err)
	}
	return done.RowsAffected()
}

// change describes one request for its answer and for the audit trail.
type change struct {
	refused  []Refusal
	action   string
	subjects []string
	touched  []Key
	detail   struct {
		Allow   int `json:"allow,omitzero"`
		Block   int `json:"block,omitzero"`
		Changed int `json:"changed"`
	}
}

var errNoChange = errors.New("nothing changed")

// apply runs write, which counts the entries that it changes, as the lists' next version.
func (s *Store) apply(ctx context.Context, c change, write func(tx *sqlx.Tx, version int64) (int64, error)) (Changed, error) {
	fields, values := columns(c.touched)
	if err := s.outdateLostChanges(ctx, fields, values); err != nil {
		return Changed{}, err
	}
	err := postgres.InTx(ctx, s.DB, func(tx *sqlx.Tx) error {
		// The row's lock makes versions commit in order.
		var version int64
		if err := tx.GetContext(ctx, &version, `UPDATE list_state SET version = version + 1 RETURNING version`); err != nil {
			return postgres.Classify(err)
		}
		changed, err := write(tx, version)
		if err != nil {
			return err
		}
		if changed == 0 {
			return errNoChange
		}
		c.detail.Changed = min(int(changed), len(c.subjects))
		if err := record(ctx, tx, version, audit.Change{Action: c.action, Subjects: c.subjects, Detail: c.detail}); err != nil {
			return err
		}
		return s.Publish(ctx, tx)
	})
	if errors.Is(err, errNoChange) {
		err = nil
	}
	return Changed{c.detail.Changed, c.refused}, err
}

// Filter picks entries. Its empty fields match all.
type Filter struct {
	List List
	// Field is required if Value is set.
	Field, Value string
}

// Page returns up to limit entries that have not expired, by field and value, after the given key.
func (s *Store) Page(ctx context.Context, f Filter, after Key, limit int) (entries []Entry, err error) {
	values, err := s.valuesMatching(ctx, f)
	if err != nil {
		return nil, err
	}
	entries = []Entry{}
	err = s.DB.SelectContext(ctx, &entries, `
		SELECT list, field, value, note, expires_at, added_at FROM list_entries
		WHERE list IS NOT NULL AND (expires_at IS NULL OR expires_at > now()) AND (field, value) > ($1, $2)
			AND ($3 = '' OR list = $3) AND ($4 = '' OR field = $4) AND ($5::text[] IS NULL OR value = ANY($5))
		ORDER BY field, value LIMIT $6`, postgres.Replan, after.Field, after.Value, f.List, f.Field, values, limit)
	return entries, postgres.Classify(err)
}

// valuesMatching returns the stored spellings of the filter's value, or nil if it has none.
func (s *Store) valuesMatching(ctx context.Context, f Filter) ([]string, error) {
	if f.Value == "" {
		return nil, nil
	}
	keys, block, err := Key{f.Field, f.Value}.storedAs(s.Cards)
	if err != nil {
		return nil, err
	}
	var allowed []Key
	if block.isAddress() {
		allowed, err = allowedSpellings(ctx, s.DB, []Key{block})
	}
	_, values := columns(slices.Concat(keys, allowed, []Key{block}))
	return values, err
}
