package middleware

import (
	"strconv"

	"github.com/ThreeDotsLabs/watermill/message"

	"sluice/middleware/consumer"
	"sluice/middleware/tracing"
)

// trace gives each record one span, however many attempts it takes. With tracing off it leaves the chain as it is.
func trace(handler string) message.HandlerMiddleware {
	return func(next message.HandlerFunc) message.HandlerFunc {
		if !tracing.Enabled() {
			return next
		}
		name := "process " + handler
		return func(msg *message.Message) ([]*message.Message, error) {
			ctx, pending := msg.Context(), consumer.Pending(msg)
			for _, d := range pending {
				if !d.Span.Started() {
					d.Span = tracing.StartConsumer(tracing.Resume(ctx, d.Headers[tracing.Header]), name)
				}
			}
			if len(pending) == 1 {
				msg.SetContext(pending[0].Span.Context(ctx))
			}
			_, err := next(msg)
			for _, d := range pending {
				if d.Done {
					endSpan(d, d.Err)
				} else if ctx.Err() != nil {
					endSpan(d, ctx.Err())
				}
			}
			return nil, err
		}
	}
}

func endSpan(d *consumer.Delivery, err error) {
	d.Span.SetString("messaging.destination.name", d.Topic)
	d.Span.SetString("messaging.destination.partition.id", strconv.Itoa(int(d.Partition)))
	d.Span.SetInt("messaging.kafka.offset", d.Offset)
	d.Span.SetInt("sluice.attempts", int64(d.Attempts))
	d.Span.SetInt("sluice.replay", int64(d.Replay))
	d.Span.End(err)
}
