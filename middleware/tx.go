package middleware

import (
	"context"
	"errors"

	"github.com/jackc/pgx/v5"
	"github.com/jmoiron/sqlx"
)

// Replan, as a query's first argument, has it planned for its values. A cached
// plan made for an empty table, or for a rare value, scans far too much later.
const Replan = pgx.QueryExecModeCacheDescribe

// InTx runs work in one transaction, which commits if work returns nil.
func InTx(ctx context.Context, db *sqlx.DB, work func(*sqlx.Tx) error) error {
	tx, err := db.BeginTxx(ctx, nil)
	if err != nil {
		return FromPostgres(err)
	}
	defer func() { _ = tx.Rollback() }() // does nothing after a commit
	if err := work(tx); err != nil {
		return err
	}
	return FromPostgres(tx.Commit())
}

// ErrOvertaken is how work says that another transaction was first to insert one of its rows.
var ErrOvertaken = errors.New("another transaction wrote the same row first")

// InTxUntilFirst is InTx for work that looks before it inserts. If that is
// overtaken it is rolled back, and runs again to find the other's row.
func InTxUntilFirst(ctx context.Context, db *sqlx.DB, work func(*sqlx.Tx) error) error {
	for {
		if err := InTx(ctx, db, work); !errors.Is(err, ErrOvertaken) {
			return err
		}
	}
}

// InsertAll runs an INSERT … ON CONFLICT DO NOTHING, and returns ErrOvertaken if it adds fewer rows than wanted.
func InsertAll(ctx context.Context, tx *sqlx.Tx, wanted int, sql string, args ...any) error {
	done, err := tx.ExecContext(ctx, sql, args...)
	if err != nil {
		return FromPostgres(err)
	}
	if n, _ := done.RowsAffected(); n < int64(wanted) { // pgx always knows
		return ErrOvertaken
	}
	return nil
}
