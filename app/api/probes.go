package api

import (
	"context"
	"maps"
	"net/http"
	"slices"

	"github.com/danielgtaylor/huma/v2"
	json "github.com/go-json-experiment/json/v1"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"sluice/app/internal/apikey"
	"sluice/middleware/health"
)

const jsonType = "application/json"

// Health answers GET /health.
type Health struct {
	Status string `json:"status" enum:"ok"`
	Mode   string `json:"mode" enum:"dev,serve"`
}

// Readiness answers GET /ready.
type Readiness struct {
	Status string   `json:"status" enum:"ready,not_ready"`
	Down   []string `json:"down,omitempty" doc:"The servers that did not answer, or take no writes: kafka, postgres, redis or rabbitmq."`
	Held   string   `json:"held,omitempty" doc:"Why scoring is held back, and what to do. Orders are still accepted."`

	Stuck []health.Stuck `json:"stuck,omitempty" doc:"Jobs that keep failing or hang, in any process."`
}

func (r *router) probeRoutes() {
	route(r, operation(apikey.Anyone, "health", http.MethodGet, "/health", "Say that the process is alive"), r.health)

	ready := operation(apikey.Anyone, "ready", http.MethodGet, "/ready", "Probe each server, and list the stuck jobs")
	ready.Responses["200"] = r.response("All servers answer, and orders are scored.", jsonType, Readiness{})
	ready.Responses["503"] = r.response("A server is down, scoring has stopped, or the process starts or stops.", jsonType, Readiness{})
	r.rawRoute(ready, r.ready)

	metrics := operation(apikey.Anyone, "metrics", http.MethodGet, "/metrics", "Read the Prometheus metrics")
	serve := promhttp.HandlerFor(r.Metrics, promhttp.HandlerOpts{})
	metrics.Responses["200"] = &huma.Response{Description: "The text format.", Content: map[string]*huma.MediaType{"text/plain": {}}}
	r.rawRoute(metrics, func(w http.ResponseWriter, req *http.Request) error {
		serve.ServeHTTP(w, req)
		return nil
	})
}

func (r *router) health(context.Context, *struct{}) (Health, error) {
	if r.Dev {
		return Health{"ok", "dev"}, nil
	}
	return Health{"ok", "serve"}, nil
}

func (r *router) ready(w http.ResponseWriter, req *http.Request) error {
	// The route needs no key, so concurrent requests share one probe to bound the load.
	down, _, _ := r.probes.Do("", func() (any, error) {
		return slices.Sorted(maps.Keys(r.Probe(context.WithoutCancel(req.Context())))), nil
	})
	status, reply := http.StatusOK, Readiness{Status: "ready", Down: down.([]string)}
	open := r.open.Load()
	if open { // Held's text says that orders are accepted, which is true only when open
		reply.Held = r.Held()
	}
	for _, job := range r.Stuck() {
		reply.Stuck = append(reply.Stuck, job.Public())
	}
	stopped := slices.ContainsFunc(reply.Stuck, func(job health.Stuck) bool { return job.Scoring })
	if len(reply.Down) > 0 || reply.Held != "" || stopped || !open {
		status, reply.Status = http.StatusServiceUnavailable, "not_ready"
	}
	return writeJSON(w, status, reply)
}

func writeJSON(w http.ResponseWriter, status int, reply any) error {
	data, err := json.Marshal(reply)
	if err == nil {
		write(w, status, jsonType, data)
	}
	return err
}
