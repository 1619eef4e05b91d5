package cli

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"net/http"
	"os"
	"slices"

	"github.com/alecthomas/kong"

	"sluice/app"
	"sluice/app/internal/config"
	"sluice/app/internal/format"
	"sluice/app/internal/server"
	"sluice/app/verify"
)

type verifyCommand struct {
	Repair bool   `help:"Bring back what PostgreSQL lacks from Kafka, mend what else can be, and let scoring resume."`
	Limit  int    `help:"Most differences of each kind to name; all are counted. 0 names all." default:"1000"`
	Rules  string `help:"With --repair: the rules file, applied as at a start." placeholder:"FILE"`
	config.Servers
	config.Topics
	remote
}

func (c *verifyCommand) Run(ctx context.Context, parsed *kong.Context) (err error) {
	options, report := verify.Options{Repair: c.Repair, Limit: c.Limit}, &verify.Report{}
	if len(c.Kafka.Brokers) == 0 || c.DatabaseURL == "" || c.RedisURL == "" || hasURLFlag(parsed) {
		err = c.client().Call(ctx, http.MethodPost, "/verify", options, report)
	} else {
		log := slog.New(slog.DiscardHandler)
		if isTerminal(os.Stderr) {
			log = textLog(os.Stderr, slog.LevelInfo, true)
		}
		cfg := app.Config{Servers: c.Servers, Options: config.Options{Rules: c.Rules, Topics: c.Topics}, Log: log}
		report, err = server.Verify(ctx, cfg, options)
	}
	if err == nil {
		err = c.print(report, func(w io.Writer) error { return showReport(w, report) })
	}
	if err == nil && !report.OK {
		return errReported
	}
	return err
}

func showReport(w io.Writer, r *verify.Report) error {
	var rows [][]any
	for _, d := range r.Differences {
		if d.Repaired {
			d.Detail += " (repaired)"
		}
		rows = append(rows, []any{d.Kind, d.Subject, d.Detail})
	}
	addLine := func(text string, args ...any) { rows = append(rows, []any{fmt.Sprintf(text, args...)}) }
	addLine("Checked %s, %s, %s, %s and %s in the windows. Records not yet handled: %d.",
		format.Count(r.Checked.Records, "order record"), format.Count(r.Checked.Verdicts, "verdict"),
		format.Count(r.Checked.DeadLetters, "dead-letter record"),
		format.Count(r.Checked.Rows, "row"), format.Count(r.Checked.WindowEntries, "place"), r.Checked.InFlight)
	for _, note := range r.Notes {
		addLine("Note: %s.", note)
	}
	for _, kind := range slices.Sorted(maps.Keys(r.Counts)) {
		if count := r.Counts[kind]; count.Repaired == count.Found {
			addLine("%s: %d found and repaired.", kind, count.Found)
		} else {
			addLine("%s: %d found, %d repaired; %s.", kind, count.Found, count.Repaired, kind.Remedy())
		}
	}
	if len(r.Counts) == 0 {
		addLine("No differences.")
	}
	return columns(w, rows...)
}
