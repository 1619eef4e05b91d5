package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/jmoiron/sqlx"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"sluice/app/simulator"
	"sluice/handlers/order"
)

// workload is a kind of backlog. Each order carries every entity.
type workload struct {
	name string
	// step is the event time between two orders.
	step   time.Duration
	change func(*order.Order)
}

var (
	shoppers = workload{"shoppers", 2 * time.Second, func(*order.Order) {}}
	// History would be neither paid nor notified.
	liveShoppers = workload{"live-shoppers", 2 * time.Second, func(o *order.Order) { o.History = false }}
	// The step keeps half a million orders within the ten-minute window.
	oneAddress = workload{"one-address", time.Millisecond, func(o *order.Order) {
		o.IP, o.Merchant = "203.0.113.7", "the-merchant"
	}}
	oneCustomer = workload{"one-customer", 2 * time.Second, func(o *order.Order) { o.Customer = "the-customer" }}
)

// contender is one row of the table.
type contender struct {
	name     string
	baseline string // empty for Sluice
	workload workload
	// chain takes each order on through its payment to its notification.
	chain bool
	// service starts a contender that handles no orders.
	service func(b *bench, ctx context.Context, databaseURL string, db *sqlx.DB) (turn, error)
}

var contenders = []contender{
	{name: "plain", baseline: "plain", workload: shoppers},
	{name: "stock", baseline: "stock", workload: shoppers},
	{name: "sluice", workload: shoppers},
	{name: "sluice-one-address", workload: oneAddress},
	{name: "sluice-one-customer", workload: oneCustomer},
	{name: "stock-chain", baseline: "chain", workload: liveShoppers, chain: true},
	{name: "sluice-chain", workload: liveShoppers, chain: true},
	{name: "transfers", service: (*bench).transfers},
	{name: "ledger", service: (*bench).ledger},
}

func choose(names []string) (chosen []contender, err error) {
	if names == nil {
		return contenders[:3], nil
	}
	for _, name := range names {
		i := slices.IndexFunc(contenders, func(c contender) bool { return c.name == name })
		if i < 0 {
			return nil, fmt.Errorf("there is no contender %q; see test/bench/workload.go", name)
		}
		chosen = append(chosen, contenders[i])
	}
	return chosen, nil
}

// backlog fills the workload's topic, the first time that it is needed.
func (b *bench) backlog(ctx context.Context, w workload) (topic string, err error) {
	if b.filled[w.name] {
		return w.name, nil
	}
	b.filled[w.name] = true
	if _, err := kadm.NewClient(b.client).CreateTopic(ctx, 3, 1, nil, w.name); err != nil {
		return "", err
	}
	now := time.Now().Add(-w.step * time.Duration(b.Orders))
	generator := simulator.NewGenerator(simulator.Config{Seed: b.Seed, Currency: "USD", Clock: func() time.Time {
		now = now.Add(w.step)
		return now
	}})
	failure := kgo.AbortingFirstErrPromise(b.client)
	for range b.Orders {
		o := generator.Next().Order
		o.ID, o.Status = order.NewID(), order.Placed
		w.change(&o)
		b.customers[o.Customer] = true
		b.client.Produce(ctx, &kgo.Record{Topic: w.name, Key: []byte(o.Customer), Value: o.AppendJSON(nil)}, failure.Promise())
	}
	return w.name, errors.Join(b.client.Flush(ctx), failure.Err())
}
