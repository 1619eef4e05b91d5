package api

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/go-json-experiment/json"
	"golang.org/x/sync/semaphore"

	"sluice/app/internal/apikey"
	"sluice/app/internal/backtest"
	"sluice/app/internal/train"
	"sluice/handlers/order"
)

// TrialRequest names a rules file and the stored orders to try it on.
type TrialRequest struct {
	RulesRequest
	From time.Time `json:"from,omitzero" required:"false" doc:"Earlier orders only fill the windows."`
	To   time.Time `json:"to,omitzero" required:"false" doc:"Orders from this time on are left out."`
	AsOf time.Time `json:"as_of,omitzero" required:"false" doc:"The time up to which the labels are complete. Now, unless given."`
}

// BacktestRequest is the body of POST /rules/backtest.
type BacktestRequest struct {
	TrialRequest
	Against string `json:"against,omitempty" doc:"The YAML of the rules to compare with. The live ones, unless given."`
}

// BacktestStreamRequest is the body of POST /rules/backtest/stream.
type BacktestStreamRequest struct {
	BacktestRequest
	Trials bool `json:"trials,omitempty" doc:"Send a line for each order too."`
}

// BacktestLine is one line of a streamed backtest. The last has an evaluation or an error.
type BacktestLine struct {
	Total      int64                `json:"total,omitempty" doc:"First: at most about this many orders will be read."`
	Done       int                  `json:"done,omitempty" doc:"This many more have been."`
	Trial      *backtest.Trial      `json:"trial,omitempty"`
	Evaluation *backtest.Evaluation `json:"evaluation,omitempty"`
	Error      *Problem             `json:"error,omitempty"`
}

// TrainRequest is the body of POST /rules/train.
type TrainRequest struct {
	TrialRequest
	ReviewRate *float64 `json:"review_rate,omitempty" minimum:"0" maximum:"1" default:"0.01" doc:"The share of orders to review."`
}

const linesType = "application/x-ndjson"

// backtests runs one backtest or training at a time, since each may use the whole
// memory budget, and shares the CPU with live scoring.
type backtests struct {
	*router
	running *semaphore.Weighted
}

func (r *router) backtestRoutes() {
	b := backtests{r, semaphore.NewWeighted(1)}
	route(r, operation(apikey.Analyst, "backtest", http.MethodPost, "/rules/backtest",
		"Try a rules file on the stored orders, changing nothing"),
		func(ctx context.Context, in *body[BacktestRequest]) (*backtest.Evaluation, error) {
			plan, version, err := b.comparison(ctx, in.Body)
			if err != nil {
				return nil, err
			}
			return b.evaluate(ctx, plan, version, nil)
		})
	stream := operation(apikey.Analyst, "stream-backtest", http.MethodPost, "/rules/backtest/stream",
		"Backtest with progress, and each order's result")
	stream.Responses["200"] = r.response("JSON Lines.", linesType, BacktestLine{})
	huma.Register(r.api, stream, func(ctx context.Context, in *body[BacktestStreamRequest]) (*huma.StreamResponse, error) {
		plan, version, err := b.comparison(ctx, in.Body.BacktestRequest)
		if err != nil {
			return nil, r.problem(err)
		}
		return &huma.StreamResponse{Body: func(out huma.Context) { b.stream(out, plan, version, in.Body.Trials) }}, nil
	})
	route(r, operation(apikey.Analyst, "train", http.MethodPost, "/rules/train",
		"Fit a scorecard to the stored orders, changing nothing"), b.train)
}

// plan validates a request and counts it against the caller's backtest quota.
func (b backtests) plan(ctx context.Context, in TrialRequest) (backtest.Plan, error) {
	if err := usageOf(ctx).queueBacktest(); err != nil {
		return backtest.Plan{}, err
	}
	set, err := b.Epochs.Rulebook.Parse([]byte(in.Source))
	if err != nil {
		return backtest.Plan{}, err
	}
	if !in.To.IsZero() && !in.To.After(in.From) {
		return backtest.Plan{}, invalid(order.FieldError{Field: "to", Message: "must be after from"})
	}
	if in.AsOf.IsZero() {
		in.AsOf = time.Now()
	}
	return backtest.Plan{
		Source: backtest.Stored(b.Epochs.History(set)), Rules: set, From: in.From, To: in.To, AsOf: in.AsOf,
		MemoryLimit: b.Limits.BacktestMemory << 20,
	}, nil
}

// comparison is plan with the rules to compare against. version is zero unless those are the live rules.
func (b backtests) comparison(ctx context.Context, in BacktestRequest) (plan backtest.Plan, version int64, err error) {
	plan, err = b.plan(ctx, in.TrialRequest)
	if err != nil {
		return plan, 0, err
	}
	if in.Against != "" {
		plan.Against, err = b.Epochs.Rulebook.Parse([]byte(in.Against))
		if err != nil {
			err = invalid(order.FieldError{Field: "against", Message: err.Error()})
		}
		return plan, 0, err
	}
	state, live, err := b.Epochs.Rulebook.Load(ctx)
	plan.Against = live
	return plan, state.RulesVersion, err
}

func (b backtests) evaluate(
	ctx context.Context, plan backtest.Plan, version int64, each func(*backtest.Trial) error,
) (*backtest.Evaluation, error) {
	if err := b.running.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer b.running.Release(1)
	evaluation, err := plan.Evaluate(ctx, each)
	if err == nil {
		evaluation.Against.Version = version
	}
	return evaluation, err
}

func (b backtests) stream(out huma.Context, plan backtest.Plan, version int64, withTrials bool) {
	out.SetHeader("Content-Type", linesType)
	w := out.BodyWriter().(http.ResponseWriter)
	control := http.NewResponseController(w)
	send := func(line BacktestLine) error {
		data, err := json.Marshal(line)
		if err != nil {
			return err
		}
		_, err = w.Write(append(data, '\n'))
		if err != nil || line.Trial != nil {
			return err
		}
		return control.Flush()
	}
	var first, last BacktestLine
	counts, err := b.Orders.Counts(out.Context())
	for _, n := range counts {
		first.Total += n
	}
	var each func(*backtest.Trial) error
	if withTrials {
		each = func(trial *backtest.Trial) error { return send(BacktestLine{Trial: trial}) }
	}
	// Write errors need no handling: a broken connection cancels the context, which stops the backtest.
	plan.Progress = func(orders int) { _ = send(BacktestLine{Done: orders}) }
	err = errors.Join(err, send(first))
	if err == nil {
		last.Evaluation, err = b.evaluate(out.Context(), plan, version, each)
	}
	if err != nil && out.Context().Err() == nil {
		last.Error = b.problem(err)
	}
	_ = send(last)
}

func (b backtests) train(ctx context.Context, in *body[TrainRequest]) (*train.Trained, error) {
	plan, err := b.plan(ctx, in.Body.TrialRequest)
	if err != nil {
		return nil, err
	}
	if err := b.running.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer b.running.Release(1)
	trained, err := train.Train(ctx, plan, []byte(in.Body.Source), *in.Body.ReviewRate)
	if why, ok := errors.AsType[train.DataError](err); ok {
		return nil, newProblem(http.StatusUnprocessableEntity, why.Error())
	}
	return trained, err
}
