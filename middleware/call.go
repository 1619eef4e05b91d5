package middleware

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/ThreeDotsLabs/watermill/message"
	"github.com/jmoiron/sqlx"

	"sluice/middleware/consumer"
)

// callHandler is the inside of the middleware: it gives a message's pending values to the handler.
func callHandler[T any](p Policy, h consumer.Handler[T]) message.NoPublishHandlerFunc {
	return func(msg *message.Message) error {
		ctx, pending := msg.Context(), consumer.Pending(msg)
		if h.HandleBatch != nil {
			return callBatch(ctx, p.Publisher, h, pending)
		}
		d := pending[0] // such a handler's messages carry one record
		if h.HandleTx != nil {
			return p.Transactions.once(ctx, h.Name, h.KeyFor(d), h.Emits, func(ctx context.Context, tx *sqlx.Tx) error {
				return h.HandleTx(ctx, tx, d.Value.(T))
			})
		}
		if len(h.Emits) > 0 {
			ctx = consumer.WithEmitter(ctx, h.Emits, p.Publisher.Publish)
		}
		return h.Handle(ctx, d.Value.(T))
	}
}

// callBatch publishes what the handler emits once it has returned, so that a batch's events share a round trip.
func callBatch[T any](ctx context.Context, publisher message.Publisher, h consumer.Handler[T], batch []*consumer.Delivery) error {
	values := make([]T, len(batch))
	for i, d := range batch {
		values[i] = d.Value.(T)
	}
	emitted := &emitBuffer{publisher: publisher}
	err := h.HandleBatch(consumer.WithEmitter(consumer.WithBatch(ctx, batch), h.Emits, emitted.add), values)
	if _, partial := errors.AsType[consumer.BatchError](err); err != nil && !partial {
		return err
	}
	return cmp.Or(emitted.flush(), err)
}

// emitBuffer holds a batch's events by topic.
type emitBuffer struct {
	publisher message.Publisher

	mu      sync.Mutex
	byTopic map[string][]*message.Message
	flushed bool
}

var errEmitTooLate = errors.New("cannot emit after HandleBatch has returned")

func (b *emitBuffer) add(topic string, msgs ...*message.Message) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.flushed {
		return errEmitTooLate
	}
	if b.byTopic == nil {
		b.byTopic = map[string][]*message.Message{}
	}
	for _, msg := range msgs {
		// The handler may reuse its buffer, or end the context that it emitted in.
		msg.Payload = bytes.Clone(msg.Payload)
		msg.SetContext(context.WithoutCancel(msg.Context()))
	}
	b.byTopic[topic] = append(b.byTopic[topic], msgs...)
	return nil
}

func (b *emitBuffer) flush() error {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.flushed = true
	for topic, msgs := range b.byTopic {
		if err := b.publisher.Publish(topic, msgs...); err != nil {
			return err
		}
	}
	return nil
}

// recordResults notes on each pending record what came of it, unless the whole batch has failed.
func recordResults(next message.HandlerFunc) message.HandlerFunc {
	return func(msg *message.Message) ([]*message.Message, error) {
		pending := consumer.Pending(msg)
		_, err := next(msg)
		failed, partial := errors.AsType[consumer.BatchError](err)
		if err != nil && !partial {
			return nil, err
		}
		for i := range failed {
			if i < 0 || i >= len(pending) {
				return nil, fmt.Errorf("the BatchError has the index %d, and the batch %d values: %s", i, len(pending), err.Error())
			}
		}
		for i, d := range pending {
			d.Done, d.Err = failed[i] == nil, failed[i]
		}
		return nil, nil
	}
}
