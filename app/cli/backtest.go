package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"

	"github.com/alecthomas/kong"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"sluice/app/api"
	"sluice/app/internal/backtest"
	"sluice/app/internal/config"
	"sluice/app/internal/console"
	"sluice/app/internal/importer"
	"sluice/handlers/scoring/rules"
	"sluice/handlers/scoring/state"
)

type backtestCommand struct {
	trialFlags
	Against  string `help:"Rules to compare with. By default the live ones; on files, only if --url is typed." placeholder:"FILE"`
	Scores   string `help:"Write id,score as CSV." placeholder:"FILE"`
	Features string `help:"Write each order's result and features as CSV." placeholder:"FILE"`
	Report   string `help:"Write the result, with charts, as one HTML file." placeholder:"FILE"`
}

type backtestResult struct {
	*backtest.Evaluation
	Rows *importer.Report `json:"rows,omitempty"`
}

func (c *backtestCommand) Run(ctx context.Context, parsed *kong.Context) error {
	source, set, err := config.ReadRules(c.Rules)
	if err != nil {
		return err
	}
	var request api.BacktestStreamRequest
	request.TrialRequest, err = c.request(source)
	if err != nil {
		return err
	}
	other, against, err := c.rulesToCompare(ctx, len(c.Files) > 0 && hasURLFlag(parsed))
	if err != nil {
		return err
	}
	var result backtestResult
	if err := c.checkReportPath(); err != nil {
		return err
	}
	if len(c.Files) == 0 {
		request.Against, request.Trials = other.Source, c.Scores+c.Features != ""
		err = c.withCSVOutput(set, func(each func(*backtest.Trial) error) (err error) {
			result.Evaluation, err = c.onStored(ctx, request, each)
			return err
		})
	} else {
		result.Rows, err = c.onFiles(ctx, request.TrialRequest, set, against, func(plan backtest.Plan) error {
			return c.withCSVOutput(set, func(each func(*backtest.Trial) error) (err error) {
				result.Evaluation, err = plan.Evaluate(ctx, each)
				return err
			})
		})
	}
	if err != nil {
		return err
	}
	if result.All.Orders == 0 {
		return errors.New("there are no orders in this period")
	}
	if other.Version != 0 {
		result.Against.Version = other.Version
	}
	printed := c.print(result, func(w io.Writer) error { return showEvaluation(w, result.Evaluation, c.Against) })
	return failIfRowsRefused(result.Rows, errors.Join(printed, c.writeReport(result.Evaluation)))
}

func (c *backtestCommand) checkReportPath() error {
	return checkNotInput(c.Report, slices.Concat(c.Files, []string{c.Rules, c.Against, c.Scores, c.Features})...)
}

func (c *backtestCommand) writeReport(e *backtest.Evaluation) error {
	if c.Report == "" {
		return nil
	}
	page, err := console.Report(e, c.Rules, c.Against)
	// Check again: the CSV files did not exist at the first check.
	if err := cmp.Or(err, c.checkReportPath()); err != nil {
		return err
	}
	return os.WriteFile(c.Report, page, 0o666)
}

// rulesToCompare loads the --against file, or else the live rules if live is set. Otherwise it returns none.
func (c *backtestCommand) rulesToCompare(ctx context.Context, live bool) (v state.Version, set *rules.Set, err error) {
	switch {
	case c.Against != "":
		var source []byte
		source, set, err = config.ReadRules(c.Against)
		v.Source = string(source)
	case live:
		err = c.client().Call(ctx, http.MethodGet, "/rules/live", nil, &v)
		if err == nil {
			set, err = rules.Parse([]byte(v.Source))
		}
	}
	return v, set, err
}

// withCSVOutput opens the --scores and --features files, and gives work a function that writes one order to them.
func (c *backtestCommand) withCSVOutput(set *rules.Set, work func(each func(*backtest.Trial) error) error) (err error) {
	var sheets []*backtest.Sheet
	taken := slices.Concat(c.Files, []string{c.Rules, c.Against})
	for _, out := range []struct {
		path  string
		start func(io.Writer) *backtest.Sheet
	}{
		{c.Scores, backtest.NewScoreSheet},
		{c.Features, func(w io.Writer) *backtest.Sheet { return backtest.NewFeatureSheet(w, set.FeatureNames()) }},
	} {
		if out.path == "" {
			continue
		}
		if err := checkNotInput(out.path, taken...); err != nil {
			return err
		}
		file, failed := os.Create(out.path)
		if failed != nil {
			return failed
		}
		sheet := out.start(file)
		sheets, taken = append(sheets, sheet), append(taken, out.path)
		defer func() { err = cmp.Or(err, sheet.Flush(), file.Close()) }()
	}
	return work(func(t *backtest.Trial) error {
		for _, sheet := range sheets {
			if err := sheet.Write(t); err != nil {
				return err
			}
		}
		return nil
	})
}

// onStored has a running Sluice backtest its stored orders, and shows the progress.
func (c *backtestCommand) onStored(
	ctx context.Context, request api.BacktestStreamRequest, each func(*backtest.Trial) error,
) (result *backtest.Evaluation, err error) {
	var bar importer.Progress
	defer func() { bar.Clear() }()
	err = c.client().Stream(ctx, "/rules/backtest/stream", request, func(answer io.Reader) error {
		for lines := jsontext.NewDecoder(answer); result == nil; {
			var line api.BacktestLine
			err := json.UnmarshalDecode(lines, &line)
			switch {
			case err != nil:
				return fmt.Errorf("the backtest was cut short: %w", err)
			case line.Error != nil:
				return line.Error
			case line.Total > 0:
				bar = importer.NewProgress(os.Stderr, "Scoring", int(line.Total))
			case line.Done > 0:
				bar.Add(line.Done)
			case line.Trial != nil:
				if err := each(line.Trial); err != nil {
					return err
				}
			}
			result = line.Evaluation
		}
		return nil
	})
	return result, err
}
