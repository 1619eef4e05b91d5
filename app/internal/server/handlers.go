package server

import (
	"slices"
	"time"

	"github.com/ThreeDotsLabs/watermill/message"

	"sluice/app/internal/config"
	"sluice/app/internal/rabbitmq"
	"sluice/app/internal/registry"
	"sluice/handlers/audit"
	"sluice/handlers/ingest"
	"sluice/handlers/notify"
	"sluice/handlers/order"
	"sluice/handlers/payment"
	"sluice/handlers/scoring"
	"sluice/middleware/consumer"
)

// scoringHandler gives each order its verdict. It is an ordinary batch handler,
// but needs the live rules, and so is made only once PostgreSQL is up.
func scoringHandler(cfg config.Config, svc *services) consumer.Handler[order.Hashed] {
	return consumer.Handler[order.Hashed]{
		Name:        string(config.RoleScore),
		Topic:       cfg.OrdersTopic,
		Group:       cfg.Group,
		Decode:      func(r consumer.Record) (order.Hashed, error) { return ingest.Decode(svc.validator(), r) },
		Key:         scoring.Key,
		HandleBatch: svc.scorer.Handle,
		Undo:        svc.scorer.Undo,
	}
}

// registerBuiltIn adds the handlers that act after a verdict, by the same call as a program's own.
func registerBuiltIn(p *process) {
	registerPayments(p)
	registerNotifications(p)
	registry.Add(p.registry, consumer.Handler[*order.PartialEvent]{
		Name: "order-payments", Role: config.RoleAPI, Topic: p.cfg.PaymentsTopic,
		Decode: decodeEvent, HandleBatch: p.stores.orderPayments.HandleBatch,
	})
	registry.Add(p.registry, consumer.Handler[audit.Event]{
		Name: string(config.RoleAudit), Topic: p.cfg.AuditTopic, HandleBatch: p.stores.trail.HandleBatch,
	})
	if p.cfg.RunsLedger() {
		registerLedger(p)
	}
}

func decodeEvent(r consumer.Record) (*order.PartialEvent, error) {
	return order.ReadPartialEvent(r.Payload)
}

func registerPayments(p *process) {
	c := p.cfg.Payment
	service := payment.New(payment.Config{
		Store: p.stores.payments, Provider: c.Provider, MaxWait: c.MaxWait, Log: p.log, Metrics: p.metrics,
		HTTP: &payment.HTTPProvider{URL: c.URL, Token: c.Token, Timeout: c.Timeout, KeyLife: c.KeyLife, Log: p.log},
	})
	chores := []consumer.Chore{{Name: "count open payments", Pause: 30 * time.Second, Retry: 5 * time.Second, Do: service.CountOpen}}
	if service.HasProvider() {
		chores = append(chores, consumer.Chore{
			Name: "retry pending payments", Pause: 500 * time.Millisecond, Do: p.hold.Skip(service.RetryPending),
		})
	} else if slices.Contains(p.cfg.Roles, config.RolePayments) {
		p.log.Warn("this process charges nobody, as SLUICE_PAYMENT_PROVIDER names no provider")
	}
	registry.Add(p.registry, consumer.Handler[*order.PartialEvent]{
		Name: string(config.RolePayments), Topic: p.cfg.DecidedTopic, Emits: []string{p.cfg.PaymentsTopic},
		Start: service.Start, From: service.From, Decode: decodeEvent,
		HandleBatch: service.HandleBatch, MaxBatch: payment.MaxBatch,
		// A restored database must not charge until it has its payments back.
		Middleware: []message.HandlerMiddleware{p.hold.Middleware},
		Chores:     chores,
	})
}

func registerNotifications(p *process) {
	service := notify.New(notify.Config{
		Store: p.stores.webhooks, Timeout: p.cfg.Webhook.Timeout, Retries: p.cfg.Webhook.Retries, Log: p.log, Metrics: p.metrics,
	})
	registry.Add(p.registry, consumer.Handler[*order.PartialEvent]{
		Name: string(config.RoleNotify), Topic: p.cfg.DecidedTopic, Decode: decodeEvent, HandleBatch: service.HandleBatch,
		From: service.From, // until there is an endpoint, verdicts are not even read
		Chores: []consumer.Chore{
			{Name: "send webhooks", Pause: time.Second, Do: p.hold.Interrupt(service.Send)},
			{Name: "prune old webhooks", Pause: 6 * time.Hour, Retry: 5 * time.Second, Do: service.Prune},
		},
	})
	registry.Add(p.registry, consumer.Handler[*order.PartialEvent]{
		Name: "notify-payments", Role: config.RoleNotify, Topic: p.cfg.PaymentsTopic, Decode: decodeEvent, HandleBatch: service.HandleBatch,
	})
}

// registerLedger adds the ledger's handler, whose events come from RabbitMQ.
func registerLedger(p *process) {
	metrics := rabbitmq.NewMetrics(p.metrics)
	h := p.stores.ledger.Handler(string(config.RoleLedger))
	h.Middleware = []message.HandlerMiddleware{metrics.CountRetries}
	registry.AddForQueue(p.registry, h, registry.Queue{
		Name:       p.cfg.LedgerQueue,
		Subscriber: rabbitmq.NewSubscriber(p.cfg.RabbitMQ(), p.cards.Scrub, p.log, metrics),
	})
}
