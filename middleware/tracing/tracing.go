// Package tracing makes OpenTelemetry spans, and costs next to nothing while tracing is off.
package tracing

import (
	"context"
	"sync/atomic"

	"sluice/middleware/fault"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"
)

// Header carries a trace over HTTP and Kafka. Its companions, tracestate
// and baggage, hold a caller's free text, and are not passed on.
const Header = "traceparent"

// tracer is nil while tracing is off. Each hook then costs this one load.
var tracer atomic.Pointer[trace.Tracer]

// Use turns tracing on for the whole process, until stop is called.
func Use(t trace.Tracer) (stop func()) {
	tracer.Store(&t)
	return func() { tracer.CompareAndSwap(&t, nil) }
}

// Enabled reports whether tracing is on.
func Enabled() bool { return tracer.Load() != nil }

// Parent returns the traceparent of ctx, to send or store, or "" if it has none.
func Parent(ctx context.Context) string {
	if tracer.Load() == nil {
		return ""
	}
	carrier := propagation.MapCarrier{}
	propagation.TraceContext{}.Inject(ctx, carrier)
	return carrier[Header]
}

// Resume returns a context that continues a traceparent. Any other text is ignored.
func Resume(ctx context.Context, parent string) context.Context {
	if tracer.Load() == nil {
		return ctx
	}
	return propagation.TraceContext{}.Extract(ctx, propagation.MapCarrier{Header: parent})
}

// Span is one span of a trace. The zero Span does nothing.
//
// A span never holds an order's fields, a key, a URL or an error's text, any of
// which may be personal: a trace store is beyond the reach of erasure.
type Span struct{ span trace.Span }

// Start begins a call to another server on an order's behalf.
func Start(ctx context.Context, name, orderID string) (context.Context, Span) {
	t := tracer.Load()
	if t == nil {
		return ctx, Span{}
	}
	ctx, span := (*t).Start(ctx, name, trace.WithSpanKind(trace.SpanKindClient),
		trace.WithAttributes(attribute.String("sluice.order.id", orderID)))
	return ctx, Span{span}
}

// StartConsumer begins the handling of a record.
func StartConsumer(ctx context.Context, name string) Span {
	t := tracer.Load()
	if t == nil {
		return Span{}
	}
	_, span := (*t).Start(ctx, name, trace.WithSpanKind(trace.SpanKindConsumer))
	return Span{span}
}

// Started is false for the zero Span.
func (s Span) Started() bool { return s.span != nil }

// Context returns a context whose new spans are children of this one.
func (s Span) Context(ctx context.Context) context.Context {
	if s.span == nil {
		return ctx
	}
	return trace.ContextWithSpan(ctx, s.span)
}

// SetString adds an attribute, which must not be personal.
func (s Span) SetString(name, value string) {
	if s.span != nil {
		s.span.SetAttributes(attribute.String(name, value))
	}
}

// SetInt adds an attribute.
func (s Span) SetInt(name string, value int64) {
	if s.span != nil {
		s.span.SetAttributes(attribute.Int64(name, value))
	}
}

// End ends the span, which has failed if err is not nil.
func (s Span) End(err error) {
	if s.span == nil {
		return
	}
	if err != nil {
		s.fail(kindOf(err))
	}
	s.span.End()
}

func (s Span) fail(kind string) {
	s.span.SetStatus(codes.Error, "")
	s.span.SetAttributes(attribute.String("error.type", kind))
}

func kindOf(err error) string {
	if server, ok := fault.OutageOf(err); ok {
		return server + " outage"
	}
	if fault.IsPermanent(err) {
		return "permanent"
	}
	return "_OTHER" // OpenTelemetry's word
}
