package rabbitmq

import (
	"errors"
	"fmt"

	wmamqp "github.com/ThreeDotsLabs/watermill-amqp/v3/pkg/amqp"
	amqp "github.com/rabbitmq/amqp091-go"
)

// topology declares the exchanges and queues that are missing. Those that exist keep their settings, as another system may own them.
type topology struct {
	Config
	conn *wmamqp.ConnectionWrapper
}

// build uses a channel for each step: asking for something that is missing closes a channel.
func (t topology) build() error {
	// The dead-letter queue comes first, so that no rejected message is dropped.
	if err := t.declare(t.DeadExchange, t.DeadQueue, nil, append([]string{"#"}, t.RoutingKeys...)); err != nil {
		return err
	}
	return t.declare(t.Exchange, t.Queue, amqp.Table{"x-dead-letter-exchange": t.DeadExchange}, t.RoutingKeys)
}

func (t topology) declare(exchange, queue string, args amqp.Table, keys []string) error {
	err := t.onChannel(func(ch *amqp.Channel) error {
		return ch.ExchangeDeclarePassive(exchange, amqp.ExchangeTopic, true, false, false, false, nil)
	})
	if isNotFound(err) {
		err = t.onChannel(func(ch *amqp.Channel) error {
			return ch.ExchangeDeclare(exchange, amqp.ExchangeTopic, true, false, false, false, nil)
		})
	}
	if err != nil {
		return fmt.Errorf("exchange %s: %w", exchange, err)
	}
	bind := func(ch *amqp.Channel) error {
		for _, key := range keys {
			if err := ch.QueueBind(queue, key, exchange, false, nil); err != nil {
				return err
			}
		}
		return nil
	}
	err = t.onChannel(bind)
	if isNotFound(err) {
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

func isNotFound(err error) bool {
	amqpErr, ok := errors.AsType[*amqp.Error](err)
	return ok && amqpErr.Code == amqp.NotFound
}
