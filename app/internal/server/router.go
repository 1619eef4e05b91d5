package server

import (
	"context"
	"log/slog"

	"golang.org/x/sync/semaphore"

	"sluice/app/internal/connect"
	"sluice/app/internal/kafka"
	"sluice/app/internal/registry"
	"sluice/app/internal/router"
	"sluice/middleware"
	"sluice/middleware/outbox"
)

// publishers write to Kafka. Dead letters have their own, as they may be larger than any other record.
type publishers struct {
	events      *kafka.Publisher
	deadLetters *kafka.LetterPublisher
}

func openPublishers(cfg kafka.Config, log *slog.Logger) (publishers, error) {
	events, err := kafka.NewPublisher(cfg)
	if err != nil {
		return publishers{}, err
	}
	deadLetters, err := kafka.NewLetterPublisher(cfg, log)
	if err != nil {
		_ = events.Close() // it has published nothing
		return publishers{}, err
	}
	return publishers{events, deadLetters}, nil
}

func (p publishers) close() {
	_, _ = p.events.Close(), p.deadLetters.Close() // each message's own error went to its caller
}

func newRouter(p *process, svc *services, pubs publishers) *router.Router {
	letters := p.stores.letters
	policy := middleware.Policy{
		Log:       p.log,
		Metrics:   middleware.NewMetrics(p.metrics),
		Marks:     &middleware.Marks{Redis: p.clients.Redis, Prefix: svc.RedisPrefix},
		Publisher: pubs.events,
		Poison: middleware.Poison{
			Publisher: pubs.deadLetters, Topic: p.cfg.DeadLettersTopic, Scrub: p.cards.Scrub, Oversize: letters.Save,
		},
		Transactions: middleware.Transactions{
			DB: p.clients.DB, Outbox: outbox.Add, Slots: semaphore.NewWeighted(connect.MaxConnections / 4),
		},
		Healthy: p.clients.Probes(p.cfg.OrdersTopic).Healthy, // without RabbitMQ, on which no message from Kafka depends
		Health:  p.health,
	}
	return &router.Router{
		Topics: p.cfg.Topics, Kafka: p.clients.Kafka, Admin: p.clients.Admin, Policy: policy,
		Letters: letters, Losses: p.stores.losses, Log: p.log,
		OnDormant: func(ctx context.Context, h registry.Spec) error { return pauseLosses(ctx, p, h) },
	}
}
