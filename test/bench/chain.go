package main

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/jmoiron/sqlx"
	"github.com/redis/go-redis/v9"
	"github.com/twmb/franz-go/pkg/kadm"

	"sluice/migrations"
	"sluice/test/bench/baseline"
)

// fundCustomers gives each customer of the backlog a wallet that covers all their orders.
func (b *bench) fundCustomers(ctx context.Context, c contender, db *sqlx.DB) (err error) {
	table := "payments.wallets"
	if c.baseline == "" {
		err = migrations.Apply(ctx, db.DB)
	} else {
		table = "wallets"
		_, err = db.ExecContext(ctx, `CREATE TABLE wallets (id text PRIMARY KEY, currency text NOT NULL, balance numeric NOT NULL)`)
	}
	if err == nil {
		_, err = db.ExecContext(ctx, `INSERT INTO `+table+` (id, currency, balance) SELECT unnest($1::text[]), 'USD', 1e12`, slices.Collect(maps.Keys(b.customers)))
	}
	return err
}

// notified counts the orders that have left the chain: those whose payment is
// confirmed in the log, and those that Sluice's rules stopped.
func (b *bench) notified(ctx context.Context, c contender, group string, db *sqlx.DB) (n int, err error) {
	if c.baseline != "" {
		if n, err = b.cache.Get(ctx, baseline.Notified).Int(); errors.Is(err, redis.Nil) {
			return 0, nil
		}
		return n, err
	}
	committed, _ := kadm.NewClient(b.client).FetchOffsets(ctx, group+".notify-payments") // the group does not exist at first
	committed.Each(func(o kadm.OffsetResponse) { n += int(max(0, o.At)) })
	var stopped int
	err = db.GetContext(ctx, &stopped, `SELECT coalesce(sum(review + declined), 0) FROM order_counts`)
	return n + stopped, err
}
