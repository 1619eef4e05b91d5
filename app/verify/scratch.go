package verify

import (
	"context"
	"database/sql/driver"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/jmoiron/sqlx"

	"sluice/middleware/consumer"
	"sluice/middleware/postgres"
)

// scratch is a PostgreSQL session whose temporary tables hold what would otherwise grow in memory.
type scratch struct{ conn *sqlx.Conn }

// runLock is the advisory lock that allows one run at a time.
const runLock = 0x511ce002

// verify_explained holds the order ids and record positions that have no row for a known reason.
const scratchSQL = `
CREATE TEMP TABLE verify_announced (id text COLLATE "C");
CREATE TEMP TABLE verify_suspects (id text COLLATE "C" PRIMARY KEY);
CREATE TEMP TABLE verify_explained (key text COLLATE "C" PRIMARY KEY);
CREATE TEMP TABLE verify_erased (id text COLLATE "C", scored_by timestamptz);
CREATE INDEX ON verify_erased (id);
CREATE TEMP TABLE verify_changes (
	early boolean, at timestamptz, id text COLLATE "C", action text, subject text, message bytea, PRIMARY KEY (early, at, id)
);
CREATE INDEX ON verify_changes (action, subject);
CREATE TEMP TABLE verify_expected (entry bigint, at bigint, shape integer, log bytea, "order" text)`

func openScratch(ctx context.Context, db *sqlx.DB) (scratch, error) {
	conn, err := db.Connx(ctx)
	if err != nil {
		return scratch{}, postgres.Classify(err)
	}
	s := scratch{conn}
	var locked bool
	err = postgres.Classify(conn.GetContext(ctx, &locked, `SELECT pg_try_advisory_lock($1)`, runLock))
	switch {
	case err != nil:
	case !locked:
		err = ErrBusy
	default:
		err = s.exec(ctx, scratchSQL)
	}
	if err != nil {
		s.close()
	}
	return s, err
}

// close ends the session, and with it the tables. The server notices that a
// moment later, so the lock is given back first, for a run that follows at once.
func (s scratch) close() {
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	_ = s.exec(ctx, `SELECT pg_advisory_unlock_all()`)
	_ = s.conn.Raw(func(any) error { return driver.ErrBadConn }) // keeps it out of the pool
}

func (s scratch) exec(ctx context.Context, sql string, args ...any) error {
	_, err := s.conn.ExecContext(ctx, sql, args...)
	return postgres.Classify(err)
}

// texts selects one column of text. The query is planned each time, as the tables grow from nothing.
func (s scratch) texts(ctx context.Context, sql string, args ...any) (texts []string, err error) {
	err = s.conn.SelectContext(ctx, &texts, sql, append([]any{postgres.Replan}, args...)...)
	return texts, postgres.Classify(err)
}

func (s scratch) copy(ctx context.Context, table string, columns []string, rows [][]any) error {
	return postgres.Classify(s.conn.Raw(func(raw any) error {
		_, err := raw.(*stdlib.Conn).Conn().CopyFrom(ctx, pgx.Identifier{table}, columns, pgx.CopyFromRows(rows))
		return err
	}))
}

// explain notes the keys, and returns the set of those that are new.
func (s scratch) explain(ctx context.Context, keys []string) (map[string]bool, error) {
	return s.set(ctx, `INSERT INTO verify_explained SELECT unnest($1::text[]) ON CONFLICT DO NOTHING RETURNING key`, keys)
}

// explained returns the set of those keys that were noted.
func (s scratch) explained(ctx context.Context, keys []string) (map[string]bool, error) {
	return s.set(ctx, `SELECT key FROM verify_explained WHERE key = ANY($1)`, keys)
}

func (s scratch) set(ctx context.Context, sql string, keys []string, args ...any) (map[string]bool, error) {
	if len(keys) == 0 {
		return nil, nil
	}
	found, err := s.texts(ctx, sql, append([]any{keys}, args...)...)
	set := make(map[string]bool, len(found))
	for _, key := range found {
		set[key] = true
	}
	return set, err
}

func orderKey(id string) string { return "order " + id }

func recordKey(o consumer.Origin) string {
	return "record " + position(o) + " " + o.Timestamp.UTC().Format(time.RFC3339Nano)
}
