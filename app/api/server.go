// Package api is Sluice over HTTP.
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

// Process is what every process can say of itself, whatever its roles.
type Process struct {
	Dev     bool
	Limits  Limits
	Log     *slog.Logger
	Metrics *prometheus.Registry
	// Probe returns the error of each server that is down.
	Probe func(context.Context) map[string]error
	// Held says why nothing is being scored, or is empty.
	Held func() string
	// Stuck lists the jobs that keep failing or hang, in any process.
	Stuck func() []health.Stuck
}

// Server is a process's HTTP handler. Until Open it serves only the probes.
type Server struct {
	Process
	table    atomic.Pointer[table]
	open     atomic.Bool
	requests *prometheus.CounterVec
	origins  *http.CrossOriginProtection
	seldom   rate.Sometimes

	limits limits
	quotas *quotas
	probes singleflight.Group

	// closing ends the waits of Prefer: wait.
	closing context.Context
	close   context.CancelFunc
}

// NewServer returns a Server that is not open.
func NewServer(p Process) *Server {
	s := &Server{Process: p, origins: http.NewCrossOriginProtection(), seldom: rate.Sometimes{Interval: time.Second}}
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
	reply := &reply{ResponseWriter: w, request: r, starting: !s.open.Load(), status: http.StatusOK}
	confine(w.Header())
	if problem := s.refuseForeign(r); problem != nil {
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
		method, route = "other", "other" // callers' own words would make labels without end
	}
	s.requests.WithLabelValues(method, route, strconv.Itoa(reply.status)).Inc()
}

type internalKey struct{}

// Internal marks a call that a page makes to its own process. http_requests_total leaves it out.
func Internal(ctx context.Context) context.Context {
	return context.WithValue(ctx, internalKey{}, true)
}

func isInternal(ctx context.Context) bool { return ctx.Value(internalKey{}) != nil }

// problem is problemOf, with the cause logged.
func (s *Server) problem(err error) *Problem {
	p := problemOf(err)
	if p.cause != nil && !errors.Is(p.cause, context.Canceled) { // a caller who hangs up is no failure
		s.seldom.Do(func() { s.Log.Error("a request failed", "error", p.cause) })
	}
	return p
}

// reply notes the status, and turns the router's own plain-text errors into problems.
type reply struct {
	http.ResponseWriter
	request  *http.Request
	starting bool
	status   int
	replaced bool
}

func (r *reply) WriteHeader(status int) {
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

func (r *reply) Write(body []byte) (int, error) {
	if r.replaced {
		return len(body), nil
	}
	return r.ResponseWriter.Write(body)
}

// Unwrap lets http.ResponseController reach the connection.
func (r *reply) Unwrap() http.ResponseWriter { return r.ResponseWriter }
