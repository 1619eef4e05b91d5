package middleware

import (
	"github.com/ThreeDotsLabs/watermill/message"

	"sluice/middleware/consumer"
	"sluice/middleware/fault"
)

// decode turns each record into the handler's value. One that cannot be decoded fails alone, and for good.
func decode[T any](decode func(consumer.Record) (T, error)) message.HandlerMiddleware {
	return func(next message.HandlerFunc) message.HandlerFunc {
		return func(msg *message.Message) ([]*message.Message, error) {
			for _, d := range consumer.Pending(msg) {
				if d.Value != nil {
					continue
				}
				value, err := decode(d.Record)
				switch {
				case fault.IsOutage(err):
					return nil, err
				case err != nil:
					d.Err = fault.Permanent(err)
				default:
					d.Value = value
				}
			}
			return nextIfPending(next, msg)
		}
	}
}

func nextIfPending(next message.HandlerFunc, msg *message.Message) ([]*message.Message, error) {
	if len(consumer.Pending(msg)) == 0 {
		return nil, nil
	}
	return next(msg)
}
