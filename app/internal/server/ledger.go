package server

import (
	"github.com/ThreeDotsLabs/watermill/message"

	"sluice/app/internal/rabbitmq"
)

func (a *App) runsLedger() bool { return a.cfg.AMQPURL != "" && a.cfg.has(RoleLedger) }

// registerLedger adds the ledger's handler. Its events come from RabbitMQ, and their replays from Kafka.
func (a *App) registerLedger() {
	metrics := rabbitmq.NewMetrics(a.metrics)
	h := a.ledger.Handler(string(RoleLedger))
	h.Middleware = []message.HandlerMiddleware{metrics.CountRetries}
	a.registered = append(a.registered, registration{
		name: h.Name, role: RoleLedger, group: a.cfg.Group + "." + h.Name, maxBatch: h.BatchSize(), add: addFuncOf(h),
		queue: a.cfg.LedgerQueue, subscriber: rabbitmq.NewSubscriber(a.cfg.rabbit(), a.cardKey().Scrub, a.log, metrics),
	})
}
