package main

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"

	amqp "github.com/rabbitmq/amqp091-go"

	"sluice/test/servers"
)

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
		// The highest key shows progress cheaply. Rows are counted only once the last event is stored.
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

// ledgerEvent is a format that takes the event's number.
const ledgerEvent = `{"event_key":"%09d","event_type":"order.created","occurred_at":"2026-03-01T12:00:00Z",` +
	`"payload":{"order_id":"o%[1]d","user_id":"u","side":"buy","base_asset_code":"BTC","quote_asset_code":"USD",` +
	`"reserved_asset_code":"USD","reserved_amount":"20.000"}}`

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
		event := amqp.Publishing{DeliveryMode: amqp.Persistent, Body: fmt.Appendf(nil, ledgerEvent, i)}
		last, err = ch.PublishWithDeferredConfirm("", name, false, false, event)
		if err != nil {
			return err
		}
	}
	if !last.Wait() {
		return errors.New("RabbitMQ refused an event")
	}
	return nil
}
