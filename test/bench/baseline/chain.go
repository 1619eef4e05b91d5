package baseline

import (
	"context"
	"encoding/json"

	"github.com/ThreeDotsLabs/watermill-kafka/v3/pkg/kafka"
	"github.com/ThreeDotsLabs/watermill/message"
)

// Notified is the Redis key that counts the orders which have been through the chain.
const Notified = "notified"

// Chain is three stock Watermill handlers: store the order, charge a wallet, and log a confirmation.
func Chain(ctx context.Context, cfg Config) error {
	s, err := open(ctx, cfg)
	if err != nil {
		return err
	}
	if _, err := s.db.ExecContext(ctx, `CREATE TABLE payments (order_id text PRIMARY KEY, amount numeric NOT NULL)`); err != nil {
		return err
	}
	settings := kafka.DefaultSaramaSyncPublisherConfig()
	settings.Version = kafkaVersion
	publisher, err := kafka.NewPublisher(kafka.PublisherConfig{
		Brokers: cfg.Brokers, Marshaler: kafka.DefaultMarshaler{}, OverwriteSaramaConfig: settings,
	}, logger)
	if err != nil {
		return err
	}
	router := newRouter()
	topics := []string{cfg.Topic, cfg.Group + ".decided", cfg.Group + ".payments", ""}
	for i, step := range []func(context.Context, []byte) error{s.handle, s.charge, s.confirm} {
		from, to := topics[i], topics[i+1]
		subscriber, err := newSubscriber(cfg, cfg.Group+"."+from)
		if err != nil {
			return err
		}
		router.AddHandler(from, from, subscriber, to, publisher, func(msg *message.Message) ([]*message.Message, error) {
			if err := step(msg.Context(), msg.Payload); err != nil || to == "" {
				return nil, err
			}
			return []*message.Message{message.NewMessage(msg.UUID, msg.Payload)}, nil
		})
	}
	return router.Run(ctx)
}

func (s *store) charge(ctx context.Context, payload []byte) error {
	var o order
	if err := json.Unmarshal(payload, &o); err != nil {
		return err
	}
	_, err := s.db.ExecContext(ctx, `
		WITH paid AS (INSERT INTO payments VALUES ($1, $2::numeric * $3::int) ON CONFLICT DO NOTHING RETURNING amount)
		UPDATE wallets SET balance = balance - amount FROM paid WHERE id = $4`, o.ID, o.Price.String(), o.Quantity, o.Customer)
	return err
}

func (s *store) confirm(ctx context.Context, payload []byte) error {
	var o order
	if err := json.Unmarshal(payload, &o); err != nil {
		return err
	}
	s.log.Info("confirmation", "id", o.ID)
	return s.redis.Incr(ctx, Notified).Err()
}
