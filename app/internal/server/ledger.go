package server

import (
	"context"
	"maps"
	"time"

	"github.com/ThreeDotsLabs/watermill/message"
	"github.com/zeebo/xxh3"

	"sluice/app/internal/rabbitmq"
	"sluice/handlers/ledger"
	"sluice/middleware/consumer"
	"sluice/middleware/postgres"
)

func (a *App) runsLedger() bool { return a.cfg.AMQPURL != "" && a.cfg.has(RoleLedger) }

// registerLedger reads events from RabbitMQ. Only their replays come through Kafka.
func (a *App) registerLedger() {
	consumer := rabbitmq.NewConsumer(a.cfg.rabbit(), a.log, a.metrics)
	consumer.Rejected = a.saveRejected
	consumer.Handle = func(ctx context.Context, body []byte) error {
		event, err := ledger.Parse(body)
		if err != nil {
			return Permanent(err)
		}
		return a.ledger.Apply(ctx, event)
	}
	name := string(RoleLedger)
	replays := Handler[ledger.Event]{Name: name, Handle: a.ledger.Apply, Decode: func(r Record) (ledger.Event, error) { return ledger.Parse(r.Payload) }}
	a.registered = append(a.registered, registration{
		name: name, role: RoleLedger, group: a.cfg.Group + "." + name,
		chores: []Chore{{Name: "read from RabbitMQ", Pause: 2 * time.Second, Do: consumer.Run}},
		add:    addFuncOf(replays),
	})
}

// saveRejected makes a dead letter. A queue has no offsets, so a hash of the
// body stands in for one, and a message that is delivered twice is one letter.
func (a *App) saveRejected(ctx context.Context, msg *message.Message, cause error) error {
	const exactInJSON = 1<<53 - 1
	letter := consumer.DeadLetter{Handler: string(RoleLedger), Error: postgres.CleanText(cause.Error(), 4096), Attempts: 1, FailedAt: time.Now()}
	letter.Key, letter.Payload, letter.Headers = []byte(msg.Metadata[consumer.KeyMetadata]), msg.Payload, maps.Clone(msg.Metadata)
	delete(letter.Headers, consumer.KeyMetadata)
	letter = letter.Scrubbed(a.cardKey().Scrub)
	letter.Origin = consumer.Origin{Topic: a.cfg.LedgerQueue, Offset: int64(xxh3.Hash(letter.Payload) & exactInJSON), Timestamp: time.UnixMilli(0)}
	return a.letters.Save(ctx, letter)
}
