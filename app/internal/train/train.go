package train

import (
	"context"
	"fmt"
	"slices"
	"time"

	"sluice/app/internal/backtest"
	"sluice/handlers/order"
)

// MinExamples is the fewest frauds, and the fewest genuine orders, to learn from.
const MinExamples = 20

// DataError says why no scorecard can be made from the orders and the rules file.
type DataError string

func (e DataError) Error() string { return string(e) }

// Trained is a scorecard, and what it was learnt from.
type Trained struct {
	Source     string     `json:"source" doc:"The complete rules file."`
	First      time.Time  `json:"first" doc:"The oldest training order's time."`
	Last       time.Time  `json:"last"`
	Fraud      int        `json:"fraud"`
	Genuine    int        `json:"genuine"`
	Unknown    int        `json:"unknown" doc:"Left out of the fit."`
	Bins       []Bin      `json:"bins"`
	Thresholds Thresholds `json:"thresholds"`
	Unused     []string   `json:"unused,omitempty" doc:"Features that added nothing, or are text."`
	Replaced   []string   `json:"replaced,omitempty" doc:"The rules whose points the scorecard replaces."`
	Skipped    []string   `json:"skipped,omitempty" doc:"Features that are signals. Training calls none, so they were not tried."`
}

// Train fits a scorecard to the plan's orders, over the amount and the features
// of its rules. Source is the file of those rules.
func Train(ctx context.Context, plan backtest.Plan, source []byte, reviewRate float64) (*Trained, error) {
	t, s := &Trained{}, newSample(plan.Rules.FeatureNames())
	err := plan.Replay(ctx, func(trial *backtest.Trial) error {
		t.Last = trial.CreatedAt
		if len(s.truths) == 0 {
			t.First = trial.CreatedAt
		}
		s.add(trial)
		if plan.MemoryLimit > 0 && s.bytes() > plan.MemoryLimit {
			return fmt.Errorf("training on more than %d orders with these features %w", len(s.truths)-1, backtest.ErrMemoryLimit)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	t.Fraud, t.Genuine, t.Unknown = s.count(backtest.Fraud), s.count(backtest.Genuine), s.count(backtest.Unknown)
	if err := t.checkSampleSize(); err != nil {
		return nil, err
	}
	c, err := s.learn(ctx)
	if err != nil {
		return nil, err
	}
	if len(c.bins) == 0 {
		return nil, DataError("no feature tells the frauds from the genuine orders; add features, or train on a longer period")
	}
	t.Bins, t.Thresholds = c.bins, c.thresholds(reviewRate)
	for _, signal := range plan.Rules.Signals() {
		t.Skipped = append(t.Skipped, signal.Feature)
	}
	for _, column := range s.columns {
		if !slices.ContainsFunc(t.Bins, func(b Bin) bool { return b.Feature == column.name }) {
			t.Unused = append(t.Unused, column.name)
		}
	}
	return t, t.write(source, plan.Rules)
}

func (t *Trained) checkSampleSize() error {
	const format = "too few %s to learn from: the period has %d frauds, %d genuine orders and %d unknown, " +
		"and training needs %d of each of the first two; %s"
	switch {
	case t.Fraud < MinExamples:
		return DataError(fmt.Sprintf(format, "frauds", t.Fraud, t.Genuine, t.Unknown, MinExamples, "take a longer period, or add labels"))
	case t.Genuine < MinExamples:
		return DataError(fmt.Sprintf(format, "genuine orders", t.Fraud, t.Genuine, t.Unknown, MinExamples,
			"an order without a label counts only once it is older than genuine_after"))
	}
	return nil
}

func (s *sample) learn(ctx context.Context) (*scorecard, error) {
	var grids []*grid
	for i := range s.columns {
		if c := &s.columns[i]; c.holdsOnly(order.Number) || c.holdsOnly(order.Bool) {
			grids = append(grids, newGrid(c, s.truths))
		}
	}
	m, err := fit(ctx, grids, s.truths)
	if err != nil {
		return nil, err
	}
	return m.scorecard(grids, s.truths), nil
}
