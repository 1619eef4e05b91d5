package middleware

import (
	"context"
	"errors"
	"time"

	"github.com/ThreeDotsLabs/watermill/message"
	watermill "github.com/ThreeDotsLabs/watermill/message/router/middleware"
)

// ErrTooLarge is how a publisher says that a topic will never take a message.
var ErrTooLarge = errors.New("the message is larger than the topic allows")

// Scrubber removes what must never be written from a key and a payload, and from more text that may quote them.
type Scrubber func(key, payload []byte, more ...*[]byte) (_, _ []byte)

// Scrubbed returns the letter with its key, payload, headers and error scrubbed.
func (l Letter) Scrubbed(scrub Scrubber) Letter {
	headers, failure := HeaderList(l.Headers), []byte(l.Error)
	texts := []*[]byte{&failure}
	for i := range headers {
		texts = append(texts, &headers[i].Value)
	}
	l.Key, l.Payload = scrub(l.Key, l.Payload, texts...)
	l.Headers, l.Error = HeaderMap(headers), string(failure)
	return l
}

// Poison says where messages go that are given up on.
type Poison struct {
	Publisher message.Publisher
	Topic     string
	Scrub     Scrubber
	// Oversize keeps a letter that the topic refuses, which would otherwise loop for ever.
	Oversize func(context.Context, Letter) error
}

// middleware filters Watermill's poison queue, which by itself would also take
// the victims of an outage or a shutdown.
func (p Poison) middleware(handler string, s Stack, undo func(*delivery) error) (message.HandlerMiddleware, error) {
	return watermill.PoisonQueueWithFilter(letterWriter{p, handler, s, undo}, p.Topic, givenUp)
}

// Skip passes over the records that a handler gave up on before. A rewind then
// leaves them dead letters: only a replay gives them another try.
func Skip(origins []Origin) message.HandlerMiddleware {
	type position struct{ partition, offset, timestamp int64 }
	positionOf := func(o Origin) position { return position{int64(o.Partition), o.Offset, o.Timestamp.UnixMilli()} }
	known := make(map[position]bool, len(origins))
	for _, origin := range origins {
		known[positionOf(origin)] = true
	}
	return func(next message.HandlerFunc) message.HandlerFunc {
		return func(msg *message.Message) ([]*message.Message, error) {
			if known[positionOf(deliveryOf(msg).Origin)] {
				return nil, nil
			}
			return next(msg)
		}
	}
}

// letterWriter turns what the poison queue publishes into a Letter.
type letterWriter struct {
	Poison
	handler string
	stack   Stack
	undo    func(*delivery) error
}

func (w letterWriter) Publish(topic string, msgs ...*message.Message) error {
	for _, msg := range msgs {
		d := deliveryOf(msg)
		if err := w.undo(d); err != nil {
			return err
		}
		letter := Letter{
			Record:   d.Record,
			Handler:  w.handler,
			Error:    Storable(msg.Metadata[watermill.ReasonForPoisonedKey], maxTextBytes),
			Attempts: d.attempts,
			FailedAt: time.Now(),
		}
		letter.Headers = originalHeaders(d.Headers)
		letter = letter.Scrubbed(w.Scrub)

		err := w.Publisher.Publish(topic, letter.Message(d))
		if errors.Is(err, ErrTooLarge) {
			err = w.Oversize(d, letter)
		}
		if err != nil {
			return err
		}
		w.stack.Metrics.deadLetters.WithLabelValues(w.handler).Inc()
		w.stack.Log.Warn("dead letter", "handler", w.handler,
			"topic", d.Topic, "partition", d.Partition, "offset", d.Offset, "error", letter.Error)
	}
	return nil
}

func (letterWriter) Close() error { return nil }
