package middleware

import (
	"context"
	"strconv"
	"sync/atomic"

	"github.com/ThreeDotsLabs/watermill/message"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"
)

// traceHeader carries a trace over HTTP and Kafka. Its companions, tracestate
// and baggage, hold a caller's free text, and are not passed on.
const traceHeader = "traceparent"

// tracer is nil while tracing is off. Each hook then costs this one load.
var tracer atomic.Pointer[trace.Tracer]

// UseTracer turns tracing on for the whole process, until stop is called.
func UseTracer(t trace.Tracer) (stop func()) {
	tracer.Store(&t)
	return func() { tracer.CompareAndSwap(&t, nil) }
}

// TraceOf returns ctx's place in a trace as text to send or store, or "" if it has none.
func TraceOf(ctx context.Context) string {
	if tracer.Load() == nil {
		return ""
	}
	carrier := propagation.MapCarrier{}
	propagation.TraceContext{}.Inject(ctx, carrier)
	return carrier[traceHeader]
}

// ResumeTrace returns a context at the place that TraceOf gave. Any other text is ignored.
func ResumeTrace(ctx context.Context, place string) context.Context {
	if tracer.Load() == nil {
		return ctx
	}
	return propagation.TraceContext{}.Extract(ctx, propagation.MapCarrier{traceHeader: place})
}

// traceMessage has whoever handles msg continue ctx's trace.
func traceMessage(ctx context.Context, msg *message.Message) {
	if place := TraceOf(ctx); place != "" {
		msg.Metadata[traceHeader] = place
	}
}

// Step is one span of a trace. The zero Step does nothing.
//
// A span never holds an order's fields, a key, a URL or an error's text, any of
// which may be personal: a trace store is beyond the reach of erasure.
type Step struct{ span trace.Span }

// StartStep begins a call to another server on an order's behalf.
func StartStep(ctx context.Context, name, orderID string) (context.Context, Step) {
	t := tracer.Load()
	if t == nil {
		return ctx, Step{}
	}
	ctx, span := (*t).Start(ctx, name, trace.WithSpanKind(trace.SpanKindClient), trace.WithAttributes(attribute.String("sluice.order.id", orderID)))
	return ctx, Step{span}
}

// Note adds a number to the step.
func (s Step) Note(name string, value int64) {
	if s.span != nil {
		s.span.SetAttributes(attribute.Int64(name, value))
	}
}

// End ends the step, which has failed if err is not nil.
func (s Step) End(err error) {
	if s.span == nil {
		return
	}
	if err != nil {
		s.fail(kindOf(err))
	}
	s.span.End()
}

func (s Step) fail(kind string) {
	s.span.SetStatus(codes.Error, "")
	s.span.SetAttributes(attribute.String("error.type", kind))
}

func kindOf(err error) string {
	if server, ok := OutageOf(err); ok {
		return server + " outage"
	}
	if IsPermanent(err) {
		return "permanent"
	}
	return "_OTHER" // OpenTelemetry's word
}

// traceHandler gives each message one span, however many attempts it takes. It
// stands inside the poison queue, which hides a failure. With tracing off it
// leaves the chain as it is.
func traceHandler(handler string) message.HandlerMiddleware {
	return func(next message.HandlerFunc) message.HandlerFunc {
		t := tracer.Load()
		if t == nil {
			return next
		}
		name := "process " + handler
		return func(msg *message.Message) ([]*message.Message, error) {
			d := deliveryOf(msg)
			var step Step
			d.Context, step.span = (*t).Start(ResumeTrace(d.Context, d.Headers[traceHeader]), name, trace.WithSpanKind(trace.SpanKindConsumer))
			_, err := next(msg)
			if step.span.IsRecording() {
				step.span.SetAttributes(
					attribute.String("messaging.destination.name", d.Topic),
					attribute.String("messaging.destination.partition.id", strconv.Itoa(int(d.Partition))),
					attribute.Int64("messaging.kafka.offset", d.Offset),
					attribute.Int("sluice.attempts", d.attempts),
					attribute.Int("sluice.replay", d.Replay),
				)
			}
			step.End(err)
			return nil, err
		}
	}
}
