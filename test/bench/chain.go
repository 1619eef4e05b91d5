package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/redis/go-redis/v9"
	"github.com/twmb/franz-go/pkg/kadm"

	"sluice/handlers/order"
	"sluice/handlers/sink"
	"sluice/test/bench/baseline"
)

func sluiceChain(ctx context.Context, t *turn) (result, error) {
	if err := t.open(ctx); err != nil {
		return result{}, err
	}
	if err := t.serveAPI(ctx, "admin", "--payment-provider=wallet"); err != nil {
		return result{}, err
	}
	// An order leaves the chain when its payment is confirmed in the log, or when the rules stop it.
	orders := sink.New(t.db)
	t.done = func(ctx context.Context) (n int, err error) {
		committed, _ := t.admin.FetchOffsets(ctx, t.name+".notify-payments") // the group does not exist at first
		committed.Each(func(o kadm.OffsetResponse) { n += int(max(0, o.At)) })
		counts, err := orders.Counts(ctx)
		return n + int(counts[order.Review]+counts[order.Declined]), err
	}
	const unpaid = `orders WHERE status = 'confirmed'
		AND NOT EXISTS (SELECT FROM payments.charges WHERE order_id = id AND status = 'completed')`
	return t.chain(ctx, t.Orders/8, "payments.wallets", unpaid)
}

func stockChain(ctx context.Context, t *turn) (result, error) {
	if err := t.open(ctx); err != nil {
		return result{}, err
	}
	const createWallets = `CREATE TABLE wallets (id text PRIMARY KEY, currency text NOT NULL, balance numeric NOT NULL)`
	if _, err := t.db.ExecContext(ctx, createWallets); err != nil {
		return result{}, err
	}
	if err := t.runBaseline("chain"); err != nil {
		return result{}, err
	}
	t.done = func(ctx context.Context) (int, error) {
		n, err := t.redisDB.Get(ctx, baseline.Notified).Int()
		if errors.Is(err, redis.Nil) {
			return 0, nil
		}
		return n, err
	}
	return t.chain(ctx, t.Orders/50, "wallets", `orders WHERE NOT EXISTS (SELECT FROM payments WHERE order_id = id)`)
}

// chain times n orders from their publishing until all have left the chain.
// A fixed time would penalize a contender whose early steps run ahead of its last.
// wallets is the table to fund, and unpaid selects the orders that were not charged.
func (t *turn) chain(ctx context.Context, n int, wallets, unpaid string) (result, error) {
	orders := t.recentOrders(warmUpOrders + n)
	customers := make([]string, len(orders))
	for i := range orders {
		customers[i] = orders[i].Order.Customer
	}
	_, err := t.db.ExecContext(ctx,
		`INSERT INTO `+wallets+` (id, currency, balance) SELECT DISTINCT unnest($1::text[]), 'USD', 1e12`, customers)
	if err != nil {
		return result{}, err
	}
	r, err := t.publishAndTime(ctx, orders)
	if err != nil {
		return r, err
	}
	var confirmed int
	if err := t.db.GetContext(ctx, &confirmed, `SELECT count(*) FROM orders WHERE status = 'confirmed'`); err != nil {
		return r, err
	}
	if confirmed < n/2 {
		return r, fmt.Errorf("the rules confirmed only %d of %d orders", confirmed, n)
	}
	return r, t.checkCount(ctx, 0, unpaid)
}
