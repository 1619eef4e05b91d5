// Package rabbitmq is the transport of the ledger's events, on watermill-amqp.
package rabbitmq

import (
	"context"
	"errors"
	"fmt"
	"net"
	"time"

	wmamqp "github.com/ThreeDotsLabs/watermill-amqp/v3/pkg/amqp"
	amqp "github.com/rabbitmq/amqp091-go"
)

// Config says how to reach the broker, and what to read.
type Config struct {
	URL                     string
	Exchange, Queue         string
	DeadExchange, DeadQueue string
	RoutingKeys             []string
}

// ValidURL reports whether the broker's address can be read. The library's own error would quote it.
func ValidURL(url string) bool {
	_, err := amqp.ParseURI(url)
	return err == nil
}

// Probe opens a connection, logs in and closes it.
func (c Config) Probe(ctx context.Context) error {
	conn, err := amqp.DialConfig(c.URL, amqp.Config{Dial: func(network, addr string) (net.Conn, error) {
		socket, err := (&net.Dialer{}).DialContext(ctx, network, addr)
		if err == nil {
			context.AfterFunc(ctx, func() { _ = socket.Close() }) // the library takes no context
		}
		return socket, err
	}})
	if err != nil {
		return err
	}
	return conn.Close()
}

const dialTimeout = 5 * time.Second

// topology makes what is missing. What exists is left as it is, so its owner may be someone else.
type topology struct {
	Config
	conn *wmamqp.ConnectionWrapper
}

// build uses a channel for each step: asking for something that is missing closes a channel.
func (t topology) build() error {
	// The dead side first, so that nothing can be rejected into the void.
	if err := t.declare(t.DeadExchange, t.DeadQueue, nil, append([]string{"#"}, t.RoutingKeys...)); err != nil {
		return err
	}
	return t.declare(t.Exchange, t.Queue, amqp.Table{"x-dead-letter-exchange": t.DeadExchange}, t.RoutingKeys)
}

// built keeps watermill-amqp's publisher from declaring what topology has, perhaps with other settings.
type built struct{ wmamqp.TopologyBuilder }

func (built) ExchangeDeclare(*amqp.Channel, string, wmamqp.Config) error { return nil }

func (t topology) declare(exchange, queue string, args amqp.Table, keys []string) error {
	err := t.onChannel(func(ch *amqp.Channel) error {
		return ch.ExchangeDeclarePassive(exchange, amqp.ExchangeTopic, true, false, false, false, nil)
	})
	if missing(err) {
		err = t.onChannel(func(ch *amqp.Channel) error {
			return ch.ExchangeDeclare(exchange, amqp.ExchangeTopic, true, false, false, false, nil)
		})
	}
	if err != nil {
		return fmt.Errorf("exchange %s: %w", exchange, err)
	}
	bind := func(ch *amqp.Channel) (err error) {
		for i := 0; i < len(keys) && err == nil; i++ {
			err = ch.QueueBind(queue, keys[i], exchange, false, nil)
		}
		return err
	}
	err = t.onChannel(bind)
	if missing(err) {
		err = t.onChannel(func(ch *amqp.Channel) error {
			if _, err := ch.QueueDeclare(queue, true, false, false, false, args); err != nil {
				return err
			}
			return bind(ch)
		})
	}
	if err != nil {
		return fmt.Errorf("queue %s: %w", queue, err)
	}
	return nil
}

func (t topology) onChannel(use func(*amqp.Channel) error) error {
	ch, err := t.conn.Connection().Channel()
	if err != nil {
		return err
	}
	defer ch.Close()
	return use(ch)
}

func missing(err error) bool {
	refusal, ok := errors.AsType[*amqp.Error](err)
	return ok && refusal.Code == amqp.NotFound
}
