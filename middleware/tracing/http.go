package tracing

import (
	"context"
	"net/http"
	"strconv"
	"strings"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"
)

// StartRequest begins the span of a request that may change something, within
// the caller's trace if it names one. Reads, and so probes and scrapes, get none.
// Call it before anything else keeps r, and route the request that it returns:
//
//	r, span := tracing.StartRequest(r)
//	mux.ServeHTTP(w, r)
//	span.EndRequest(r.Pattern, status)
func StartRequest(r *http.Request) (*http.Request, Span) {
	t := tracer.Load()
	if t == nil || r.Method == http.MethodGet || r.Method == http.MethodHead {
		return r, Span{}
	}
	ctx, span := (*t).Start(Resume(r.Context(), r.Header.Get(Header)), "HTTP", trace.WithSpanKind(trace.SpanKindServer))
	return r.WithContext(ctx), Span{span}
}

// EndRequest ends a span of StartRequest. It is named after the route's
// pattern, as the path may name a customer.
func (s Span) EndRequest(pattern string, status int) {
	if s.span == nil {
		return
	}
	if method, route, matched := strings.Cut(pattern, " "); matched {
		s.span.SetName(pattern)
		s.span.SetAttributes(attribute.String("http.request.method", method), attribute.String("http.route", route))
	}
	s.SetHTTPStatus(status)
	if status >= http.StatusInternalServerError {
		s.fail(strconv.Itoa(status))
	}
	s.span.End()
}

// SetHTTPStatus adds the status of an HTTP reply to the span, if there was one.
func (s Span) SetHTTPStatus(status int) {
	if status != 0 {
		s.SetInt("http.response.status_code", int64(status))
	}
}

// Inject has the server that gets these headers continue ctx's trace.
func Inject(ctx context.Context, header http.Header) {
	if parent := Parent(ctx); parent != "" {
		header.Set(Header, parent)
	}
}
