package middleware

import (
	"context"
	"errors"

	"github.com/ThreeDotsLabs/watermill/message"
	watermill "github.com/ThreeDotsLabs/watermill/message/router/middleware"

	"sluice/middleware/consumer"
	"sluice/middleware/fault"
)

// Poison says where records go that are given up on.
type Poison struct {
	Publisher message.Publisher
	Topic     string
	Scrub     consumer.Scrubber
	// Oversize keeps a dead letter that the topic refuses, which would otherwise loop for ever.
	Oversize func(context.Context, consumer.DeadLetter) error
}

// deadLetterWriter is the publisher of Watermill's poison queue. It undoes the
// record's unfinished work, and writes it as a consumer.DeadLetter.
type deadLetterWriter[T any] struct {
	policy  Policy
	handler consumer.Handler[T]
}

func (w deadLetterWriter[T]) Publish(topic string, msgs ...*message.Message) error {
	for _, msg := range msgs {
		d := consumer.Deliveries(msg)[0] // a batch is split, never given up on
		reason := msg.Metadata[watermill.ReasonForPoisonedKey]
		if err := w.write(msg.Context(), topic, d, reason); err != nil {
			return err
		}
		d.Done, d.Err = true, fault.Permanent(errors.New(reason))
	}
	return nil
}

func (w deadLetterWriter[T]) write(ctx context.Context, topic string, d *consumer.Delivery, reason string) error {
	if value, decoded := d.Value.(T); decoded && w.handler.Undo != nil {
		if err := w.handler.Undo(ctx, value); err != nil {
			return err
		}
	}
	poison, name := w.policy.Poison, w.handler.Name
	letter := consumer.NewDeadLetter(name, d, reason).Scrubbed(poison.Scrub)
	err := poison.Publisher.Publish(topic, letter.Message(ctx))
	if errors.Is(err, fault.ErrTooLarge) {
		err = poison.Oversize(ctx, letter)
	}
	if err != nil {
		return err
	}
	w.policy.Metrics.deadLetters.WithLabelValues(name).Inc()
	w.policy.Log.Warn("dead letter", "handler", name, "topic", d.Topic, "partition", d.Partition, "offset", d.Offset, "error", letter.Error)
	return nil
}

func (deadLetterWriter[T]) Close() error { return nil }
