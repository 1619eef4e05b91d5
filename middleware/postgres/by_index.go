package postgres

import (
	"context"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/jmoiron/sqlx"
)

// WithConn runs work on one of the pool's connections, for what database/sql cannot do.
func WithConn(ctx context.Context, db *sqlx.DB, work func(*pgx.Conn) error) error {
	conn, err := db.Conn(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	return conn.Raw(func(raw any) error { return work(raw.(*stdlib.Conn).Conn()) })
}

// These last until the end of the batch's implicit transaction.
const planOnceByIndex = `SELECT set_config('plan_cache_mode', 'force_generic_plan', true), set_config('enable_seqscan', 'off', true)`

// QueryByIndex runs a statement that finds all its rows by index, and calls scan for each row of its result.
// It is for the hot path, where Replan would cost more than the statement: the plan is made once for
// each connection, and uses the indexes even if the tables are empty then. It returns after the commit.
func QueryByIndex(ctx context.Context, db *sqlx.DB, scan func(pgx.Rows) error, sql string, args ...any) error {
	batch := &pgx.Batch{}
	batch.Queue(planOnceByIndex)
	batch.Queue(sql, args...).Query(func(rows pgx.Rows) error {
		for rows.Next() {
			if err := scan(rows); err != nil {
				return err
			}
		}
		return rows.Err()
	})
	return Classify(WithConn(ctx, db, func(conn *pgx.Conn) error { return conn.SendBatch(ctx, batch).Close() }))
}
