package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"runtime/debug"
	"time"

	"sluice/app/api"
	"sluice/app/internal/backtest"
	"sluice/app/internal/importer"
	"sluice/handlers/scoring/rules"
)

// trialFlags pick the rules and the past orders of a backtest or a training.
type trialFlags struct {
	Files  []string `arg:"" optional:"" name:"file" help:"Orders, read as by import. Without any, the stored orders of a running Sluice."`
	Rules  string   `required:"" help:"The rules file." placeholder:"FILE"`
	From   string   `help:"The first day, or a time. Earlier orders only fill the windows." placeholder:"DAY"`
	To     string   `help:"The last day, or a time; it is included." placeholder:"DAY"`
	AsOf   timeFlag `help:"Until when the labels are complete. By default the files' newest order, or else now." placeholder:"TIME"`
	Memory int64    `help:"For files: MiB of windows to hold at once. A larger run takes several passes." default:"512" placeholder:"MIB"`
	labelledFileFlags
	remote
}

func (f *trialFlags) request(source []byte) (r api.TrialRequest, err error) {
	if len(f.Files) == 0 && (f.LabelDelay.given || len(f.Map) > 0) {
		return r, errors.New("--map and --label-delay are for files, and none is named; stored labels have their own times")
	}
	zone, err := time.LoadLocation(f.Timezone)
	if err != nil {
		return r, fmt.Errorf("--timezone: %w", err)
	}
	r.Source, r.AsOf = string(source), f.AsOf.at
	r.From, _, err = period("--from", f.From, zone)
	if err != nil {
		return r, err
	}
	_, r.To, err = period("--to", f.To, zone)
	if err == nil && f.To != "" && !r.To.After(r.From) {
		err = errors.New("--to is before --from")
	}
	return r, err
}

// period parses a day or an instant, and returns its start and the first time after it.
func period(flag, text string, zone *time.Location) (start, after time.Time, err error) {
	if text == "" {
		return start, after, nil
	}
	start, err = time.ParseInLocation(time.DateOnly, text, zone)
	if err == nil {
		return start, start.AddDate(0, 0, 1), nil
	}
	start, err = time.Parse(time.RFC3339Nano, text)
	if err != nil {
		err = fmt.Errorf("%s must be a day (2026-03-01) or a time (2026-03-01T12:00:00Z)", flag)
	}
	return start, start.Add(time.Microsecond), err
}

// onFiles runs work on the files' orders with a progress bar, and reports the rows that it left out.
func (f *trialFlags) onFiles(
	ctx context.Context, r api.TrialRequest, set, against *rules.Set, work func(backtest.Plan) error,
) (*importer.Report, error) {
	if isTerminal(os.Stderr) {
		fmt.Fprint(os.Stderr, "Reading…\r")
	}
	if os.Getenv("GOGC") == "" {
		// The heap is mostly pointer-free bytes, which are cheap to collect, so collect well before it doubles.
		debug.SetGCPercent(30)
	}
	rows, err := importer.Load(ctx, f.options(f.Files))
	if err != nil {
		return nil, err
	}
	plan, err := rows.Plan(set, against)
	if err != nil {
		return nil, err
	}
	plan.From, plan.To = r.From, r.To
	if !r.AsOf.IsZero() {
		plan.AsOf = r.AsOf
	}
	bar := importer.NewProgress(os.Stderr, "Scoring", rows.Len())
	plan.Progress, plan.MemoryLimit = bar.Add, f.Memory<<20
	err = work(plan)
	bar.Clear()
	if errors.Is(err, backtest.ErrMemoryLimit) {
		err = fmt.Errorf("%w; raise --memory, or take a shorter period", err)
	}
	if !f.JSON || err != nil {
		err = errors.Join(err, rows.Report.WriteDetails(os.Stderr))
	}
	return &rows.Report, err
}

// checkNotInput returns an error if out is the same file as one of the inputs.
func checkNotInput(out string, inputs ...string) error {
	target, err := os.Stat(out)
	for i := 0; err == nil && i < len(inputs); i++ {
		if input, err := os.Stat(inputs[i]); err == nil && os.SameFile(input, target) {
			return fmt.Errorf("%s is already used by this command, and would be overwritten; name another file", out)
		}
	}
	return nil
}

// failIfRowsRefused makes a command fail, as import does, if its result leaves out some rows.
func failIfRowsRefused(rows *importer.Report, err error) error {
	if err == nil && rows != nil && rows.Refused > 0 {
		return errReported
	}
	return err
}
