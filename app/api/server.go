// Package api is Sluice's HTTP API: its routes, authorization and per-caller limits.
package api

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"golang.org/x/sync/singleflight"
	"golang.org/x/time/rate"

	"sluice/middleware/health"
	"sluice/middleware/tracing"
)

// Process is what a Server needs in every process, whatever its roles.
type Process struct {
	Dev     bool
	Limits  Limits
	Log     *slog.Logger
	Metrics *prometheus.Registry
	// Probe returns the error of each server that is down.
	Probe func(context.Context) map[string]error
	// Held returns why scoring is paused, or "" if it is not.
	Held func() string
	// Stuck lists the jobs that keep failing or hang, in any process.
	Stuck func() []health.Stuck
}

// Server is a process's HTTP handler. Until Open it serves only the probes.
type Server struct {
	Process
	table         atomic.Pointer[routeTable]
	open          atomic.Bool
	requests      *prometheus.CounterVec
	origins       *http.CrossOriginProtection
	errorLogLimit rate.Sometimes

	limits limits
	quotas *quotas
	probes singleflight.Group

	// closing is cancelled at shutdown, to end the requests that wait for a verdict.
	closing context.Context
	close   context.CancelFunc
}

// NewServer returns a Server that serves only the probes.
func NewServer(p Process) *Server {
	s := &Server{Process: p, origins: http.NewCrossOriginProtection(), errorLogLimit: rate.Sometimes{Interval: time.Second}}
	s.limits, s.quotas = defaultLimits, newQuotas()
	s.closing, s.close = context.WithCancel(context.Background())
	s.requests = promauto.With(p.Metrics).NewCounterVec(prometheus.CounterOpts{
		Name: "http_requests_total", Help: "HTTP requests answered.",
	}, []string{"method", "route", "status"})
	s.table.Store(s.routes(nil))
	return s
}

// Open starts serving the API, if b is not nil, and lets /ready succeed.
func (s *Server) Open(b *Backend) {
	s.table.Store(s.routes(b))
	s.open.Store(true)
}

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	r, step := tracing.StartRequest(r)
	reply := &responseWriter{ResponseWriter: w, request: r, starting: !s.open.Load(), status: http.StatusOK}
	setSecurityHeaders(w.Header())
	if problem := s.checkOrigin(r); problem != nil {
		writeProblem(reply, problem)
	} else {
		s.table.Load().mux.ServeHTTP(reply, r)
	}
	step.EndRequest(r.Pattern, reply.status)
	if isInternal(r.Context()) {
		return
	}
	method, route, matched := strings.Cut(r.Pattern, " ")
	if !matched {
		method, route = "other", "other" // unmatched paths would give the metric unbounded labels
	}
	s.requests.WithLabelValues(method, route, strconv.Itoa(reply.status)).Inc()
}

type internalKey struct{}

// Internal marks a request that the console makes to its own process. http_requests_total leaves it out.
func Internal(ctx context.Context) context.Context {
	return context.WithValue(ctx, internalKey{}, true)
}

func isInternal(ctx context.Context) bool { return ctx.Value(internalKey{}) != nil }

// problem converts an error with problemOf, and logs an internal cause at most once a second.
func (s *Server) problem(err error) *Problem {
	p := problemOf(err)
	if p.cause != nil && !errors.Is(p.cause, context.Canceled) { // a caller who hangs up is no failure
		s.errorLogLimit.Do(func() { s.Log.Error("a request failed", "error", p.cause) })
	}
	return p
}

// responseWriter records the status, sets Retry-After, and turns ServeMux's plain-text errors into problems.
type responseWriter struct {
	http.ResponseWriter
	request  *http.Request
	starting bool
	status   int
	replaced bool
}

func (r *responseWriter) WriteHeader(status int) {
	r.status = status
	r.replaced = r.request.Pattern == "" && (status == http.StatusNotFound || status == http.StatusMethodNotAllowed)
	detail := "this process has no such route; /openapi.json lists them"
	if r.replaced && r.starting {
		r.status, detail = http.StatusServiceUnavailable, "Sluice is starting or stopping; /ready says more"
	}
	switch r.status {
	case http.StatusServiceUnavailable:
		r.Header().Set("Retry-After", "2")
	case http.StatusTooManyRequests:
		r.Header().Set("Retry-After", "1")
	}
	if r.replaced {
		writeProblem(r.ResponseWriter, newProblem(r.status, detail))
		return
	}
	r.ResponseWriter.WriteHeader(status)
}

func (r *responseWriter) Write(body []byte) (int, error) {
	if r.replaced {
		return len(body), nil
	}
	return r.ResponseWriter.Write(body)
}

// Unwrap lets http.ResponseController reach the connection.
func (r *responseWriter) Unwrap() http.ResponseWriter { return r.ResponseWriter }
