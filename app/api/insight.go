package api

import (
	"context"
	"net/http"
	"time"

	"sluice/app/internal/apikey"
	"sluice/app/internal/monitor"
	"sluice/handlers/deadletter"
	"sluice/handlers/sink"
	"sluice/middleware/health"
)

// Insight holds the dependencies of the monitoring routes, which the console reads.
type Insight struct {
	Pipeline *monitor.Watch
}

// Activity answers GET /activity.
type Activity struct {
	Currency    string           `json:"currency" doc:"The live rules' own."`
	StepSeconds int64            `json:"step_seconds"`
	Steps       []ActivityStep   `json:"steps" nullable:"false" doc:"By time scored, oldest first, without history. The last is partial."`
	Rules       []sink.RuleCount `json:"rules" nullable:"false" doc:"How often each rule fired, most often first."`
}

// ActivityStep is what was scored in one step.
type ActivityStep struct {
	sink.Step
	Lag *int64 `json:"lag" doc:"The highest that this process saw. It remembers a day, and nothing from before its start."`
}

// MaxWaiting is the most orders that GET /waiting counts in the review queue.
const MaxWaiting = 1000

// Waiting answers GET /waiting.
type Waiting struct {
	Reviews     int64 `json:"reviews" doc:"Orders in the review queue, counted up to 1,000."`
	DeadLetters int64 `json:"dead_letters" doc:"Open ones."`

	Stuck []health.Stuck `json:"stuck,omitempty" doc:"As in /ready, with each error's own text."`
}

type activityRequest struct {
	Span string `query:"span" enum:"5m,15m,1h,24h,7d,30d" default:"15m" doc:"How far back to look."`
}

var spans = map[string]struct{ length, step time.Duration }{
	"5m":  {5 * time.Minute, 10 * time.Second},
	"15m": {15 * time.Minute, 10 * time.Second},
	"1h":  {time.Hour, time.Minute},
	"24h": {24 * time.Hour, 20 * time.Minute},
	"7d":  {7 * 24 * time.Hour, 2 * time.Hour},
	"30d": {30 * 24 * time.Hour, 12 * time.Hour},
}

func (r *router) insightRoutes() {
	route(r, operation(apikey.Analyst, "activity", http.MethodGet, "/activity",
		"Read verdicts, money declined, time to verdict and lag over time"), r.activity)
	route(r, operation(apikey.Analyst, "waiting", http.MethodGet, "/waiting", "Count what waits for a person"), r.waiting)
	route(r, operation(apikey.Analyst, "pipeline", http.MethodGet, "/pipeline",
		"List the registered handlers and their topics, with rates, members and lag"),
		func(ctx context.Context, _ *struct{}) (monitor.Pipeline, error) { return r.Pipeline.Look(ctx) })
	route(r, operation(apikey.Analyst, "order-timeline", http.MethodGet, "/orders/{id}/timeline",
		"List what has happened to an order, oldest first"), r.timeline)
}

func (r *router) activity(ctx context.Context, in *activityRequest) (Activity, error) {
	span := spans[in.Span]
	since := time.Now().Truncate(span.step).Add(span.step - span.length)
	counted, err := r.Orders.Activity(ctx, since, span.step)
	a := Activity{
		Currency:    r.Validator().Currency,
		StepSeconds: int64(span.step.Seconds()),
		Steps:       []ActivityStep{},
		Rules:       append([]sink.RuleCount{}, counted.Rules...),
	}
	for _, step := range counted.Steps {
		a.Steps = append(a.Steps, ActivityStep{step, r.Pipeline.PeakLag(step.Start, span.step)})
	}
	return a, err
}

func (r *router) waiting(ctx context.Context, _ *struct{}) (w Waiting, err error) {
	w.Stuck = r.Stuck()
	w.Reviews, err = r.Orders.Waiting(ctx, MaxWaiting)
	if err == nil {
		w.DeadLetters, err = r.Letters.Count(ctx, deadletter.Filter{})
	}
	return w, err
}
