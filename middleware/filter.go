package middleware

import (
	"sync/atomic"

	"github.com/ThreeDotsLabs/watermill/message"

	"sluice/middleware/consumer"
)

// SkipDeadLetters skips the records that a handler gave up on before. A rewind
// then leaves them dead letters: only a replay gives them another try.
type SkipDeadLetters struct {
	positions atomic.Pointer[map[position]bool]
}

type position struct{ partition, offset, timestamp int64 }

func positionOf(o consumer.Origin) position {
	return position{int64(o.Partition), o.Offset, o.Timestamp.UnixMilli()}
}

// Set replaces the records to skip. Call it before the first message.
func (s *SkipDeadLetters) Set(origins []consumer.Origin) {
	positions := make(map[position]bool, len(origins))
	for _, origin := range origins {
		positions[positionOf(origin)] = true
	}
	s.positions.Store(&positions)
}

// Middleware is one of a Route's Filters.
func (s *SkipDeadLetters) Middleware(next message.HandlerFunc) message.HandlerFunc {
	return func(msg *message.Message) ([]*message.Message, error) {
		positions := *s.positions.Load()
		for _, d := range consumer.Pending(msg) {
			d.Done = positions[positionOf(d.Origin)]
		}
		return nextIfPending(next, msg)
	}
}

// ReplaysFor is a filter for the replay topic. It passes on the dead letters
// that are meant for one handler, each as the record that it first was.
func ReplaysFor(handler string) message.HandlerMiddleware {
	return func(next message.HandlerFunc) message.HandlerFunc {
		return func(msg *message.Message) ([]*message.Message, error) {
			for _, d := range consumer.Pending(msg) {
				if d.Unwrapped {
					continue
				}
				letter := consumer.ReadDeadLetter(d.Record)
				d.Record, d.Unwrapped, d.Done = letter.Record, true, letter.Handler != handler
			}
			return nextIfPending(next, msg)
		}
	}
}
