package console

import (
	"fmt"
	"html/template"

	"sluice/app/internal/backtest"
	"sluice/app/internal/console/chart"
	"sluice/app/internal/format"
)

// evaluation is a backtest's result, for the editor and for the report alike.
type evaluation struct {
	*backtest.Evaluation
	// Other names the rules that it was compared with.
	Other string
	// Linked says that its orders have pages.
	Linked bool
}

func newEvaluation(e *backtest.Evaluation, other string) *evaluation {
	if e.Against != nil && e.Against.Version != 0 {
		other = fmt.Sprintf("the live rules (version %d)", e.Against.Version)
	}
	return &evaluation{Evaluation: e, Other: other}
}

// verdictRow is what one verdict caught, under these rules and under the others.
type verdictRow struct {
	Name string
	backtest.Catch
	Before *backtest.Catch
}

func (e *evaluation) Verdicts() []verdictRow {
	rows := []verdictRow{{Name: "Declined", Catch: e.Declined}, {Name: "Review", Catch: e.Review}, {Name: "Either", Catch: e.Flagged}}
	if c := e.Against; c != nil {
		rows[0].Before, rows[1].Before, rows[2].Before = &c.Declined, &c.Review, &c.Flagged
	}
	return rows
}

func (e *evaluation) CurveChart() template.HTML {
	points := make([]chart.Point, len(e.Curve))
	for i, p := range e.Curve {
		points[i] = chart.Point{X: p.Recall, Y: p.Precision,
			Readout: format.Sprintf("Score %d or more · precision %s, recall %s", p.Threshold, p.PrecisionRange, p.RecallRange)}
	}
	return chart.Curve("Precision (up) at each recall (across)", points)
}

// ScoreChart draws each kind of order as shares of its own total, since frauds are too few to see beside the rest.
func (e *evaluation) ScoreChart() template.HTML {
	c := chart.Steps{Title: "Orders by score", Tick: func(v float64) string { return fmt.Sprintf("%.0f%%", v) }}
	for _, b := range e.Distribution {
		c.Labels = append(c.Labels, format.Number(b.From))
		readout := format.Sprintf("%d to %d · %d genuine, %d fraud, %d unknown", b.From, b.To, b.Genuine, b.Fraud, b.Unknown)
		c.Readouts = append(c.Readouts, readout)
	}
	add := func(name, tone string, of func(backtest.Counts) int64) {
		all := of(e.All.Counts)
		if all == 0 {
			return
		}
		series := chart.Series{Name: name, Tone: tone}
		for _, b := range e.Distribution {
			series.Values = append(series.Values, 100*float64(of(b.Counts))/float64(all))
		}
		c.Series = append(c.Series, series)
	}
	add("Genuine", "accent", func(c backtest.Counts) int64 { return c.Genuine })
	add("Fraud", "declined", func(c backtest.Counts) int64 { return c.Fraud })
	add("Unknown", "grey", func(c backtest.Counts) int64 { return c.Unknown })
	return c.Grouped()
}
