// Package outbox sends messages if and only if a database transaction commits.
// They arrive at least once.
package outbox

import (
	"context"
	"log/slog"
	"time"

	"github.com/ThreeDotsLabs/watermill"
	wmsql "github.com/ThreeDotsLabs/watermill-sql/v3/pkg/sql"
	"github.com/ThreeDotsLabs/watermill/message"
	"github.com/go-json-experiment/json"
	"github.com/jmoiron/sqlx"

	"sluice/middleware"
)

const table = "outbox"

// envelope carries any bytes through the table's JSON column.
type envelope struct {
	Topic   string              `json:"topic"`
	Payload []byte              `json:"payload"`
	Headers []middleware.Header `json:"headers"`
}

// Add queues messages for a topic, as part of tx.
func Add(tx *sqlx.Tx, topic string, msgs ...*message.Message) error {
	if len(msgs) == 0 {
		return nil
	}
	rows := make([]*message.Message, len(msgs))
	for i, msg := range msgs {
		payload, err := json.Marshal(envelope{topic, msg.Payload, middleware.HeaderList(msg.Metadata)})
		if err != nil {
			return err
		}
		rows[i] = message.NewMessage(msg.UUID, payload)
	}
	publisher, err := wmsql.NewPublisher(tx, wmsql.PublisherConfig{SchemaAdapter: newQueue()}, nil)
	if err != nil {
		return err
	}
	return middleware.FromPostgres(publisher.Publish(table, rows...))
}

// Forward moves queued messages to the publisher until ctx ends. Any number of
// processes may do so at once.
func Forward(ctx context.Context, db *sqlx.DB, to message.Publisher, log *slog.Logger) error {
	subscriber, err := wmsql.NewSubscriber(db, wmsql.SubscriberConfig{
		SchemaAdapter:  newQueue(),
		OffsetsAdapter: newQueue(),
		PollInterval:   200 * time.Millisecond,
		RetryInterval:  time.Second,
	}, watermill.NopLogger{}) // it would log each poll of an outage; /ready and the handlers report that
	if err != nil {
		return err
	}
	defer func() { _ = subscriber.Close() }()
	batches, err := subscriber.Subscribe(ctx, table)
	if err != nil {
		return err
	}
	for batch := range batches {
		if err := forward(batch, to); err != nil {
			log.Warn("the outbox is waiting to try again", "error", err)
			batch.Nack()
			continue
		}
		batch.Ack()
	}
	return nil
}

func forward(batch *message.Message, to message.Publisher) error {
	var envelopes []envelope
	if err := json.Unmarshal(batch.Payload, &envelopes); err != nil {
		return err
	}
	byTopic := map[string][]*message.Message{}
	for _, e := range envelopes {
		msg := message.NewMessageWithContext(batch.Context(), "", e.Payload)
		msg.Metadata = middleware.HeaderMap(e.Headers)
		byTopic[e.Topic] = append(byTopic[e.Topic], msg)
	}
	for topic, msgs := range byTopic {
		if err := to.Publish(topic, msgs...); err != nil {
			return err
		}
	}
	return nil
}
