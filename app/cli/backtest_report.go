package cli

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"sluice/app/internal/backtest"
	"sluice/app/internal/format"
)

// showEvaluation writes a backtest's result. against is the --against file, if any.
func showEvaluation(w io.Writer, e *backtest.Evaluation, against string) error {
	ranking := "No precision or recall, as no order is a known fraud."
	if e.AveragePrecision != nil {
		ranking = fmt.Sprintf("Average precision of the score: %.3f", *e.AveragePrecision)
		if e.All.Unknown > 0 {
			ranking += ", over only the " + format.Count(e.All.Fraud+e.All.Genuine, "known order")
		}
	} else if e.All.Fraud > 0 {
		ranking = "No order is known to be genuine, so precision says nothing; see genuine_after and --as-of."
	}
	return errors.Join(
		printLine(w, "%s, %s to %s: %d fraud (%s %s), %d genuine, %d unknown.",
			format.Count(e.All.Orders, "order"), e.First.Format(time.DateOnly), e.Last.Format(time.DateOnly),
			e.All.Fraud, format.Amount(e.All.FraudAmount, e.Currency), e.Currency+e.All.Footnote(), e.All.Genuine, e.All.Unknown),
		printLine(w, "%s", ranking),
		columns(w, verdictRows(e.Currency, e.Declined, e.Review, e.Flagged)...),
		columns(w, ruleRows(e)...),
		showComparison(w, e, against),
		showCaveats(w, e.Caveats()),
	)
}

func showCaveats(w io.Writer, sentences []string) error {
	if len(sentences) == 0 {
		return nil
	}
	rows := [][]any{nil}
	for _, sentence := range sentences {
		rows = append(rows, []any{sentence})
	}
	return columns(w, rows...)
}

func shareRange(r *backtest.Range) string {
	if r == nil {
		return none
	}
	return r.String()
}

func catchCells(c backtest.Catch, currency string) []any {
	return []any{
		format.Number(c.Orders), format.Number(c.Fraud), format.Number(c.Unknown), shareRange(c.PrecisionRange), shareRange(c.RecallRange),
		format.Amount(c.FraudAmount, currency) + c.Footnote(), format.Amount(c.GenuineAmount, currency) + c.Footnote(),
	}
}

var catchHeader = []any{"HITS", "FRAUD", "UNKNOWN", "PRECISION", "RECALL", "MONEY CAUGHT", "GENUINE MONEY"}

func verdictRows(currency string, declined, review, flagged backtest.Catch) [][]any {
	return [][]any{
		{},
		append([]any{"VERDICT"}, catchHeader...),
		append([]any{"declined"}, catchCells(declined, currency)...),
		append([]any{"review"}, catchCells(review, currency)...),
		append([]any{"either"}, catchCells(flagged, currency)...),
	}
}

func ruleRows(e *backtest.Evaluation) [][]any {
	if len(e.Rules) == 0 {
		return nil
	}
	header := append(append([]any{"RULE", "EFFECT"}, catchHeader...), "OF IT DECLINED", "AP GAIN")
	if e.Against != nil {
		header = append(header, "CHANGED")
	}
	rows := [][]any{{}, header}
	for _, r := range e.Rules {
		gain := none
		if r.AveragePrecisionGain != nil {
			gain = fmt.Sprintf("%+.3f", *r.AveragePrecisionGain)
		}
		row := append([]any{r.Name, effect(r.Rule)}, catchCells(r.Hits, e.Currency)...)
		row = append(row, format.Amount(r.GenuineDeclined, e.Currency)+r.Hits.Footnote(), gain, format.Number(r.Changed))
		if r.Skipped() {
			row = append(append(row[:2], "skipped"), slices.Repeat([]any{none}, len(header))...)
		}
		rows = append(rows, row[:len(header)])
	}
	return rows
}

func showComparison(w io.Writer, e *backtest.Evaluation, name string) error {
	c := e.Against
	if c == nil {
		return nil
	}
	if c.Version != 0 {
		name = fmt.Sprint("the live rules, version ", c.Version)
	}
	if len(c.Changes) == 0 {
		return columns(w, nil, []any{"No verdict would change against " + name + "."})
	}
	rows := [][]any{{}, {"WOULD CHANGE", "ORDERS", "FRAUD", "UNKNOWN", "FRAUD MONEY", "GENUINE MONEY", "SUCH AS"}}
	for _, v := range c.Changes {
		rows = append(rows, []any{fmt.Sprint(v.From, " to ", v.To), format.Number(v.Orders), format.Number(v.Fraud), format.Number(v.Unknown),
			format.Amount(v.FraudAmount, e.Currency) + v.Footnote(), format.Amount(v.GenuineAmount, e.Currency) + v.Footnote(),
			shorten(strings.Join(v.Examples, " "), 80)})
	}
	return errors.Join(
		columns(w, nil, []any{"Under " + name + ":"}),
		columns(w, verdictRows(e.Currency, c.Declined, c.Review, c.Flagged)[1:]...),
		columns(w, rows...),
	)
}
