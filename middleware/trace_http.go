package middleware

import (
	"context"
	"net/http"
	"strconv"
	"strings"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"
)

// TraceRequest begins the span of a request that may change something, within
// the caller's trace if it names one. Reads, and so probes and scrapes, get none.
// Call it before anything else keeps r, and route the request that it returns:
//
//	r, step := middleware.TraceRequest(r)
//	mux.ServeHTTP(w, r)
//	step.EndRequest(r.Pattern, status)
func TraceRequest(r *http.Request) (*http.Request, Step) {
	t := tracer.Load()
	if t == nil || r.Method == http.MethodGet || r.Method == http.MethodHead {
		return r, Step{}
	}
	ctx, span := (*t).Start(ResumeTrace(r.Context(), r.Header.Get(traceHeader)), "HTTP", trace.WithSpanKind(trace.SpanKindServer))
	return r.WithContext(ctx), Step{span}
}

// EndRequest ends a step of TraceRequest. It is named after the route's
// pattern, as the path may name a customer.
func (s Step) EndRequest(pattern string, status int) {
	if s.span == nil {
		return
	}
	if method, route, matched := strings.Cut(pattern, " "); matched {
		s.span.SetName(pattern)
		s.span.SetAttributes(attribute.String("http.request.method", method), attribute.String("http.route", route))
	}
	s.NoteStatus(status)
	if status >= http.StatusInternalServerError {
		s.fail(strconv.Itoa(status))
	}
	s.span.End()
}

// NoteStatus adds the status of an HTTP reply to the step, if there was one.
func (s Step) NoteStatus(status int) {
	if status != 0 {
		s.Note("http.response.status_code", int64(status))
	}
}

// TraceCall has the server that gets these headers continue ctx's trace.
func TraceCall(ctx context.Context, header http.Header) {
	if place := TraceOf(ctx); place != "" {
		header.Set(traceHeader, place)
	}
}
