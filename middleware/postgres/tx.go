package postgres

import (
	"context"
	"errors"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jmoiron/sqlx"
)

// Replan, as a query's first argument, has it planned for its values. A cached
// plan made for an empty table, or for a rare value, scans far too much later.
const Replan = pgx.QueryExecModeCacheDescribe

// BatchTimeout bounds the statements of one batch, so that a connection that hangs becomes an outage and is retried.
const BatchTimeout = time.Minute

// InTx runs work in one transaction, which commits if work returns nil.
func InTx(ctx context.Context, db *sqlx.DB, work func(*sqlx.Tx) error) error {
	tx, err := db.BeginTxx(ctx, nil)
	if err != nil {
		return Classify(err)
	}
	defer func() { _ = tx.Rollback() }() // does nothing after a commit
	if err := work(tx); err != nil {
		return err
	}
	return Classify(tx.Commit())
}

// ErrConflict is how work says that another transaction was first to insert one of its rows.
var ErrConflict = errors.New("another transaction wrote the same row first")

// RetryOnConflict is InTx for work that looks before it inserts. After ErrConflict
// it is rolled back, and runs again to find the other's row.
func RetryOnConflict(ctx context.Context, db *sqlx.DB, work func(*sqlx.Tx) error) error {
	for {
		if err := InTx(ctx, db, work); !errors.Is(err, ErrConflict) {
			return err
		}
	}
}

// InsertNew runs a plain INSERT, and returns ErrConflict if one of its keys is taken. It costs PostgreSQL
// a third less than InsertAll, but a conflict shows in the server's log, so it suits rows that rarely have one.
func InsertNew(ctx context.Context, tx *sqlx.Tx, sql string, args ...any) error {
	const uniqueViolation = "23505"
	_, err := tx.ExecContext(ctx, sql, args...)
	if pgErr, ok := errors.AsType[*pgconn.PgError](err); ok && pgErr.Code == uniqueViolation {
		return ErrConflict
	}
	return Classify(err)
}

// InsertAll runs an INSERT … ON CONFLICT DO NOTHING, and returns ErrConflict if it adds fewer rows than wanted.
func InsertAll(ctx context.Context, tx *sqlx.Tx, wanted int, sql string, args ...any) error {
	done, err := tx.ExecContext(ctx, sql, args...)
	if err != nil {
		return Classify(err)
	}
	if n, _ := done.RowsAffected(); n < int64(wanted) { // pgx always knows
		return ErrConflict
	}
	return nil
}
