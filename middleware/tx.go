package middleware

import (
	"context"

	"github.com/jmoiron/sqlx"
)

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
