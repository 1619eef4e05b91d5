package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"path/filepath"
	"strings"
	"sync/atomic"

	"github.com/jmoiron/sqlx"
	amqp "github.com/rabbitmq/amqp091-go"
	"golang.org/x/sync/errgroup"

	"sluice/app/api"
	"sluice/app/client"
	"sluice/test/servers"
)

// transfers has 64 clients each send one after another, among ten wallets.
func (b *bench) transfers(ctx context.Context, databaseURL string, _ *sqlx.DB) (t turn, err error) {
	const clients, wallets = 64, 10
	if t.Process, err = b.sluice.Start(b.dir, "transfers", b.serveArgs(b.newGroup(), databaseURL, "--roles=api,audit")...); err != nil {
		return t, err
	}
	err = t.AwaitReady(ctx)
	admin := client.Client{URL: t.URL}
	for i := 0; i < wallets && err == nil; i++ {
		err = errors.Join(admin.Call(ctx, http.MethodPost, "/wallets", api.NewWallet{ID: fmt.Sprint(i), Currency: "USD"}, &struct{}{}),
			admin.Call(ctx, http.MethodPost, fmt.Sprintf("/wallets/%d/deposits", i), api.DepositRequest{Amount: "1000000000"}, &struct{}{}))
	}
	var next, done atomic.Int64
	web := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: clients}}
	sending, failed := errgroup.WithContext(ctx)
	for range clients {
		sending.Go(func() error {
			for i := next.Add(1); i <= int64(b.Orders); i = next.Add(1) {
				from := rand.IntN(wallets)
				body := fmt.Sprintf(`{"from":"%d","to":"%d","amount":1.25}`, from, (from+1+rand.IntN(wallets-1))%wallets)
				if err := transfer(failed, web, t.URL, fmt.Sprint(i), body); err != nil {
					return err
				}
				done.Add(1)
			}
			return nil
		})
	}
	t.done = func() (int, error) { return int(done.Load()), context.Cause(failed) }
	return t, err
}

func transfer(ctx context.Context, web *http.Client, url, key, body string) error {
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, url+"/wallets/transfer", strings.NewReader(body))
	if err != nil {
		return err
	}
	req.Header = http.Header{"Content-Type": {"application/json"}, "Idempotency-Key": {key}}
	resp, err := web.Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if _, err = io.Copy(io.Discard, resp.Body); resp.StatusCode != http.StatusOK {
		return errors.New("a transfer was answered with " + resp.Status)
	}
	return err
}

// ledger drains a backlog of persistent events from RabbitMQ.
func (b *bench) ledger(_ context.Context, databaseURL string, db *sqlx.DB) (t turn, err error) {
	if b.rabbit == nil {
		if b.rabbit, err = servers.StartRabbit(filepath.Join(b.dir, "rabbitmq"), struct{}{}); err != nil {
			return t, err
		}
		b.closers = append(b.closers, b.rabbit.Kill)
	}
	group := b.newGroup()
	if err := b.fillQueue(group); err != nil {
		return t, err
	}
	t.Process, err = b.sluice.Start(b.dir, "ledger", b.serveArgs(group, databaseURL, "--roles=ledger", "--amqp-url", b.rabbit.URL(), "--ledger-queue", group)...)
	t.done = func() (n int, err error) {
		// Counting a growing table this often would be part of the load, and each insert is near its end.
		_ = db.Get(&n, `SELECT coalesce(max(event_key)::int, 0) FROM ledger.events`) // there is no table at first
		if n == b.Orders {
			err = db.Get(&n, `SELECT count(*) FROM ledger.events`)
		}
		return n, err
	}
	return t, err
}

func (b *bench) fillQueue(name string) error {
	conn, err := amqp.Dial(b.rabbit.URL())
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
	for i := 1; i <= b.Orders; i++ {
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
