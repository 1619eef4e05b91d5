package deadletter

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strings"
	"time"

	"sluice/middleware/consumer"
	"sluice/middleware/fault"
	"sluice/middleware/postgres"
)

// ErrNotFound means that no dead letter has the id.
const ErrNotFound = fault.NotFound("no dead letter has this id")

// Filter picks dead letters. Its empty fields match all, except State, which defaults to open.
type Filter struct {
	State   string    `query:"state" json:"state,omitempty" enum:"open,replayed,discarded,all" doc:"Open, unless given."`
	Handler string    `query:"handler" json:"handler,omitempty"`
	Topic   string    `query:"topic" json:"topic,omitempty"`
	Error   string    `query:"error" json:"error,omitempty" doc:"Text in the error or its cause, in any letter case."`
	Since   time.Time `query:"since" json:"since,omitzero" required:"false" doc:"Failed at or after this time."`
	Until   time.Time `query:"until" json:"until,omitzero" required:"false" doc:"Failed before this time."`
}

// where is a condition whose values are all arguments.
type where struct {
	terms []string
	args  []any
}

func (w *where) and(term string, arg any) {
	w.args = append(w.args, arg)
	w.terms = append(w.terms, strings.ReplaceAll(term, "?", fmt.Sprintf("$%d", len(w.args))))
}

// planned returns the arguments for a query that is planned for them.
func (w *where) planned() []any { return append([]any{postgres.Replan}, w.args...) }

func (w *where) String() string { return strings.Join(w.terms, " AND ") }

func (f Filter) where() *where {
	w := &where{terms: []string{"true"}}
	switch f.State {
	case "", string(Open):
		w.terms[0] = "state = 'open'" // spelled out, so the partial index applies
	case "all":
	default:
		w.and("state = ?", f.State)
	}
	if f.Handler != "" {
		w.and("handler = ?", f.Handler)
	}
	if f.Topic != "" {
		w.and("topic = ?", f.Topic)
	}
	if f.Error != "" {
		w.and("(strpos(lower(error), lower(?)) > 0 OR strpos(lower(cause), lower(?)) > 0)", f.Error)
	}
	if !f.Since.IsZero() {
		w.and("failed_at >= ?", f.Since)
	}
	if !f.Until.IsZero() {
		w.and("failed_at < ?", f.Until)
	}
	return w
}

// pageSQL selects up to a number of letters, and fewer once their payloads pass 8 MB.
func pageSQL(w *where, order string, limit int) string {
	return fmt.Sprintf(`
		SELECT id FROM (
			SELECT id, sum(bytes) OVER (ORDER BY id %[2]s) - bytes AS before FROM (
				SELECT id, octet_length(payload) + coalesce(octet_length(edited_payload), 0) AS bytes
				FROM dead_letters WHERE %[1]s ORDER BY id %[2]s LIMIT %[3]d
			) page
		) sized WHERE before < 8000000`, w, order, limit)
}

// List returns a page of letters, newest first, from those with an id below
// before (zero for the first page). More says that another page follows.
func (s *Store) List(ctx context.Context, f Filter, before int64, limit int) (letters []Letter, more bool, err error) {
	w := f.where()
	if before > 0 {
		w.and("id < ?", before)
	}
	letters = []Letter{}
	err = s.DB.SelectContext(ctx, &letters,
		`SELECT `+letterColumns+` FROM dead_letters WHERE id IN (`+pageSQL(w, "DESC", limit)+`) ORDER BY id DESC`, w.planned()...)
	if err == nil && len(letters) > 0 {
		w.and("id < ?", letters[len(letters)-1].ID)
		err = s.DB.GetContext(ctx, &more, `SELECT EXISTS (SELECT FROM dead_letters WHERE `+w.String()+`)`, w.planned()...)
	}
	return letters, more, postgres.Classify(err)
}

// Get returns one letter with its history.
func (s *Store) Get(ctx context.Context, id int64) (*Letter, error) {
	var letter Letter
	err := s.DB.GetContext(ctx, &letter, `SELECT `+letterColumns+` FROM dead_letters WHERE id = $1`, id)
	if errors.Is(err, sql.ErrNoRows) {
		return nil, ErrNotFound
	}
	if err == nil {
		err = s.DB.SelectContext(ctx, &letter.History,
			`SELECT kind, at, error, edited FROM dead_letter_events WHERE letter_id = $1 ORDER BY id`, id)
	}
	return &letter, postgres.Classify(err)
}

// Count returns how many letters match. For all open ones, it reads a counter.
func (s *Store) Count(ctx context.Context, f Filter) (n int64, err error) {
	if f == (Filter{}) {
		err = s.DB.GetContext(ctx, &n, `SELECT sum(letters) FROM open_letter_counts`)
	} else {
		w := f.where()
		err = s.DB.GetContext(ctx, &n, `SELECT count(*) FROM dead_letters WHERE `+w.String(), w.planned()...)
	}
	return n, postgres.Classify(err)
}

// Cause is a group of letters that failed alike.
type Cause struct {
	Handler string    `json:"handler"`
	Cause   string    `json:"cause"`
	Count   int64     `json:"count"`
	First   time.Time `json:"first_failed_at"`
	Last    time.Time `json:"last_failed_at"`
	Example int64     `json:"example_id"`
}

// Causes returns the 1,000 largest groups among the letters that match.
func (s *Store) Causes(ctx context.Context, f Filter) ([]Cause, error) {
	w, causes := f.where(), []Cause{}
	err := s.DB.SelectContext(ctx, &causes, `
		SELECT handler, cause, count(*), min(failed_at) AS first, max(failed_at) AS last, max(id) AS example
		FROM dead_letters WHERE `+w.String()+` GROUP BY handler, cause ORDER BY count(*) DESC, max(id) DESC LIMIT 1000`, w.planned()...)
	return causes, postgres.Classify(err)
}

// OfOrders returns the newest letter of each order that has one.
func (s *Store) OfOrders(ctx context.Context, ids []string) (map[string]*Ref, error) {
	var rows []struct {
		Ref
		OrderID string `db:"order_id"`
	}
	err := s.DB.SelectContext(ctx, &rows, `SELECT order_id, id, error, state FROM dead_letters WHERE order_id = ANY($1) ORDER BY id`,
		postgres.Replan, ids)
	refs := make(map[string]*Ref, len(rows))
	for _, row := range rows {
		refs[row.OrderID] = &row.Ref
	}
	return refs, postgres.Classify(err)
}

// Origins returns where a handler's letters came from, at or past an offset of one partition.
func (s *Store) Origins(ctx context.Context, handler, topic string, partition int32, from int64) ([]consumer.Origin, error) {
	var origins []consumer.Origin
	err := s.DB.SelectContext(ctx, &origins, `
		SELECT topic, partition, "offset", written_at AS timestamp FROM dead_letters
		WHERE handler = $1 AND topic = $2 AND partition = $3 AND "offset" >= $4`, handler, topic, partition, from)
	return origins, postgres.Classify(err)
}
