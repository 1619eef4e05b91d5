package rabbitmq

import (
	"context"
	"net"
	"time"

	"github.com/ThreeDotsLabs/watermill"
	wmamqp "github.com/ThreeDotsLabs/watermill-amqp/v3/pkg/amqp"
	"github.com/ThreeDotsLabs/watermill/message"
	"github.com/cenkalti/backoff/v5"
	amqp "github.com/rabbitmq/amqp091-go"
)

const (
	dialTimeout  = 5 * time.Second
	heartbeat    = 5 * time.Second
	firstPause   = 100 * time.Millisecond
	longestPause = 5 * time.Second
)

func newBackoff() *backoff.ExponentialBackOff {
	return &backoff.ExponentialBackOff{InitialInterval: firstPause, MaxInterval: longestPause, Multiplier: 2, RandomizationFactor: 0.2}
}

// connect waits for the broker until ctx ends. Once it has answered, watermill-amqp does the reconnecting.
func (s *Subscriber) connect(ctx context.Context) (*wmamqp.ConnectionWrapper, error) {
	settings := wmamqp.ConnectionConfig{
		AmqpURI:    s.cfg.URL,
		AmqpConfig: &amqp.Config{Heartbeat: heartbeat, Dial: s.dial},
		Reconnect: &wmamqp.ReconnectConfig{
			BackoffInitialInterval: firstPause, BackoffMaxInterval: longestPause, BackoffMultiplier: 2, BackoffRandomizationFactor: 0.2,
		},
	}
	return backoff.Retry(ctx,
		func() (*wmamqp.ConnectionWrapper, error) {
			return wmamqp.NewConnection(settings, errorLogger{warn: s.warn})
		},
		backoff.WithBackOff(newBackoff()),
		backoff.WithMaxElapsedTime(0),
		backoff.WithNotify(func(err error, _ time.Duration) { s.reportOutage(ctx, err) }),
	)
}

func (s *Subscriber) dial(network, addr string) (net.Conn, error) {
	if s.hasDialed.Swap(true) {
		s.metrics.reconnects.Inc()
	}
	return amqp.DefaultDial(dialTimeout)(network, addr)
}

// newDeadLetterPublisher returns a publisher to the dead-letter exchange that waits for confirms. Its topic is the routing key.
func (s *Subscriber) newDeadLetterPublisher(conn *wmamqp.ConnectionWrapper) (message.Publisher, error) {
	return wmamqp.NewPublisherWithConnection(wmamqp.Config{
		Marshaler:       marshaler{},
		TopologyBuilder: noDeclare{},
		Exchange:        wmamqp.ExchangeConfig{GenerateName: wmamqp.GenerateExchangeNameConstant(s.cfg.DeadExchange)},
		Publish:         wmamqp.PublishConfig{GenerateRoutingKey: func(key string) string { return key }, ConfirmDelivery: true},
	}, errorLogger{warn: s.warn}, conn)
}

// noDeclare keeps watermill-amqp's publisher from declaring the exchange, which may exist with other settings.
type noDeclare struct{ wmamqp.TopologyBuilder }

func (noDeclare) ExchangeDeclare(*amqp.Channel, string, wmamqp.Config) error { return nil }

// errorLogger passes on the library's errors, and nothing else.
type errorLogger struct {
	watermill.NopLogger
	warn func(what string, err error)
}

func (l errorLogger) Error(msg string, err error, _ watermill.LogFields) { l.warn(msg, err) }

func (l errorLogger) With(watermill.LogFields) watermill.LoggerAdapter { return l }
