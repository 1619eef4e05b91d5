package cli

import (
	"context"
	"errors"
	"io"
	"net/http"
	"os"
	"strconv"
	"strings"
	"time"

	"sluice/app/api"
	"sluice/app/internal/backtest"
	"sluice/app/internal/config"
	"sluice/app/internal/format"
	"sluice/app/internal/importer"
	"sluice/app/internal/train"
)

type trainCommand struct {
	trialFlags
	Out        string       `required:"" help:"Where to write the new rules file." placeholder:"FILE"`
	ReviewRate fractionFlag `help:"The share of orders that analysts can review, as 1% or 0.01." default:"1%"`
}

// fractionFlag is a flag that takes a fraction or a percentage.
type fractionFlag float64

func (f *fractionFlag) UnmarshalText(text []byte) error {
	number, isPercent := strings.CutSuffix(string(text), "%")
	if isPercent {
		number += "e-2"
	}
	value, err := strconv.ParseFloat(number, 64)
	*f = fractionFlag(value)
	if err == nil && value >= 0 && value < 1 {
		return nil
	}
	return errors.New("must be a share below the whole, such as 1% or 0.01")
}

type trainResult struct {
	*train.Trained
	Rows *importer.Report `json:"rows,omitempty"`
}

func (c *trainCommand) Run(ctx context.Context) error {
	source, set, err := config.ReadRules(c.Rules)
	if err != nil {
		return err
	}
	request := api.TrainRequest{ReviewRate: (*float64)(&c.ReviewRate)}
	request.TrialRequest, err = c.request(source)
	if err != nil {
		return err
	}
	if err := checkNotInput(c.Out, c.Files...); err != nil {
		return err
	}
	var result trainResult
	if len(c.Files) == 0 {
		err = c.client().Call(ctx, http.MethodPost, "/rules/train", request, &result.Trained)
	} else {
		result.Rows, err = c.onFiles(ctx, request.TrialRequest, set, nil, func(plan backtest.Plan) (err error) {
			result.Trained, err = train.Train(ctx, plan, source, *request.ReviewRate)
			return err
		})
	}
	if err != nil {
		return err
	}
	if err := os.WriteFile(c.Out, []byte(result.Source), 0o666); err != nil {
		return err
	}
	return failIfRowsRefused(result.Rows, c.print(result, func(w io.Writer) error { return c.show(w, result.Trained) }))
}

func (c *trainCommand) show(w io.Writer, t *train.Trained) error {
	rows := [][]any{{}, {"WHEN", "POINTS", "ORDERS", "FRAUD"}}
	for _, b := range t.Bins {
		rows = append(rows, []any{b.When, b.Points, format.Number(b.Orders), format.Number(b.Frauds)})
	}
	rows = append(rows, nil)
	if len(t.Unused) > 0 {
		rows = append(rows, []any{"No points for: " + strings.Join(t.Unused, ", ")})
	}
	if len(t.Skipped) > 0 {
		rows = append(rows, []any{"Skipped, since training calls no signals: " + strings.Join(t.Skipped, ", ")})
	}
	if len(t.Replaced) > 0 {
		rows = append(rows, []any{"Replaces the points of: " + strings.Join(t.Replaced, ", ")})
	}
	return errors.Join(
		printLine(w, "Learnt from %d frauds and %d genuine orders, %s to %s; left out %d unknown.",
			t.Fraud, t.Genuine, t.First.Format(time.DateOnly), t.Last.Format(time.DateOnly), t.Unknown),
		columns(w, rows...),
		printLine(w, "Thresholds: review at %d (%.2f%% of these orders), decline at %d (%.2f%%).",
			t.Thresholds.Review, 100*t.Thresholds.ReviewRate, t.Thresholds.Decline, 100*t.Thresholds.DeclineRate),
		printLine(w, "Wrote %s. Backtest it on later days before you apply it.", c.Out),
	)
}
