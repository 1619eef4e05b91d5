package baseline

import (
	"context"
	"time"

	"github.com/IBM/sarama"
	"github.com/ThreeDotsLabs/watermill"
	"github.com/ThreeDotsLabs/watermill-kafka/v3/pkg/kafka"
	"github.com/ThreeDotsLabs/watermill/message"
	"github.com/ThreeDotsLabs/watermill/message/router/middleware"
)

// Stock is a Watermill router as its guide sets one up. It handles one message
// at a time from each partition.
func Stock(ctx context.Context, cfg Config) error {
	s, err := open(ctx, cfg)
	if err != nil {
		return err
	}
	subscriber, err := newSubscriber(cfg, cfg.Group)
	if err != nil {
		return err
	}
	router := newRouter()
	router.AddConsumerHandler("store", cfg.Topic, subscriber, func(msg *message.Message) error {
		return s.handle(msg.Context(), msg.Payload)
	})
	return router.Run(ctx)
}

var (
	logger       = watermill.NewStdLogger(false, false)
	kafkaVersion = sarama.V2_8_0_0 // Kafka 4 no longer speaks the default
)

func newSubscriber(cfg Config, group string) (*kafka.Subscriber, error) {
	settings := kafka.DefaultSaramaSubscriberConfig()
	settings.Version = kafkaVersion
	settings.Consumer.Offsets.Initial = sarama.OffsetOldest
	return kafka.NewSubscriber(kafka.SubscriberConfig{
		Brokers: cfg.Brokers, ConsumerGroup: group, Unmarshaler: kafka.DefaultMarshaler{}, OverwriteSaramaConfig: settings,
	}, logger)
}

func newRouter() *message.Router {
	router := message.NewDefaultRouter(logger)
	router.AddMiddleware(middleware.Retry{MaxRetries: 3, InitialInterval: 100 * time.Millisecond}.Middleware, middleware.Recoverer)
	return router
}
