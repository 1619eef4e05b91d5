package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"path/filepath"
	"sync/atomic"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"sluice/app/api"
	"sluice/test/servers"
)

// transfers has 64 clients each send one after another, among ten wallets.
func transfers(ctx context.Context, t *turn) (r result, err error) {
	const clients, wallets = 64, 10
	err = t.open(ctx)
	if err == nil {
		err = t.serveAPI(ctx, "admin", "--roles=api,audit")
	}
	for i := 0; i < wallets && err == nil; i++ {
		err = errors.Join(t.api.Call(ctx, http.MethodPost, "/wallets", api.NewWallet{ID: fmt.Sprint(i), Currency: "USD"}, &struct{}{}),
			t.api.Call(ctx, http.MethodPost, fmt.Sprintf("/wallets/%d/deposits", i), api.DepositRequest{Amount: "1000000000"}, &struct{}{}))
	}
	if err != nil {
		return r, err
	}
	var sent atomic.Int64
	clock := t.startClock()
	err = t.callers(ctx, clients, "/wallets/transfer", func(_ context.Context, c *caller) (err error) {
		for err == nil && time.Since(clock.start) < t.Turn {
			from := rand.IntN(wallets)
			body := fmt.Appendf(nil, `{"from":"%d","to":"%d","amount":1.25}`, from, (from+1+rand.IntN(wallets-1))%wallets)
			err = c.post(fmt.Sprintf("Idempotency-Key: %d\r\n", sent.Add(1)), body, http.StatusOK)
		}
		return err
	})
	if err != nil {
		return r, err
	}
	r = clock.stop(int(sent.Load()))
	return r, t.checkCount(ctx, r.count, "payments.transfers WHERE kind = 'transfer' AND NOT refused")
}

// ledger drains a backlog of persistent events from RabbitMQ.
func ledger(ctx context.Context, t *turn) (r result, err error) {
	rabbit, err := fixture(t.bench, "rabbitmq", func() (*servers.RabbitServer, error) {
		rabbit, err := servers.StartRabbit(filepath.Join(t.dir, "rabbitmq"), struct{}{})
		if err == nil {
			t.fixtures.add(rabbit.Kill)
		}
		return rabbit, err
	})
	if err != nil {
		return r, err
	}
	events := t.shortBacklog()
	if err := errors.Join(t.open(ctx), fillQueue(rabbit.URL(), t.name, events)); err != nil {
		return r, err
	}
	if err := t.serve("--roles=ledger", "--amqp-url", rabbit.URL(), "--ledger-queue", t.name); err != nil {
		return r, err
	}
	t.done = func(ctx context.Context) (n int, err error) {
		// Counting a growing table this often would be part of the load, and each insert is near its end.
		_ = t.db.GetContext(ctx, &n, `SELECT coalesce(max(event_key)::int, 0) FROM ledger.events`) // there is no table at first
		if n == events {
			err = t.db.GetContext(ctx, &n, `SELECT count(*) FROM ledger.events`)
		}
		return n, errors.Join(err, ctx.Err())
	}
	clock, first, err := t.clockFromFirst(ctx, events)
	if err != nil {
		return r, err
	}
	err = t.await(ctx, events)
	return clock.stop(events - first), err
}

func fillQueue(url, name string, events int) error {
	conn, err := amqp.Dial(url)
	if err != nil {
		return err
	}
	defer conn.Close()
	ch, err := conn.Channel()
	if err != nil {
		return err
	}
	if _, err := ch.QueueDeclare(name, true, false, false, false, nil); err != nil {
		return err
	}
	if err := ch.Confirm(false); err != nil {
		return err
	}
	var last *amqp.DeferredConfirmation
	for i := 1; i <= events; i++ {
		last, err = ch.PublishWithDeferredConfirm("", name, false, false, amqp.Publishing{DeliveryMode: amqp.Persistent, Body: fmt.Appendf(nil,
			`{"event_key":"%09d","event_type":"order.created","occurred_at":"2026-03-01T12:00:00Z","payload":{"order_id":"o%[1]d","user_id":"u",`+
				`"side":"buy","base_asset_code":"BTC","quote_asset_code":"USD","reserved_asset_code":"USD","reserved_amount":"20.000"}}`, i)})
		if err != nil {
			return err
		}
	}
	if !last.Wait() {
		return errors.New("RabbitMQ refused an event")
	}
	return nil
}
