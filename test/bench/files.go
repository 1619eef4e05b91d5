package main

import (
	"bytes"
	"context"
	"encoding/csv"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"github.com/go-json-experiment/json"

	"sluice/app/simulator"
	"sluice/handlers/scoring/rules"
)

// csvFile returns a CSV file of n orders. Its column "attack" is a label only if it is mapped to one.
func (b *bench) csvFile(n int) (string, error) {
	return fixture(b, "export"+commas(n), func() (string, error) {
		rows := [][]string{{
			"id", "created_at", "customer", "product", "quantity", "price",
			"merchant", "card", "email", "ip", "device", "country", "attack",
		}}
		for _, sample := range b.shoppers("a").take(n) {
			o := sample.Order
			rows = append(rows, []string{
				o.ID, o.CreatedAt.Format(time.RFC3339), o.Customer, o.Product, strconv.FormatInt(o.Quantity, 10), o.Price.String(),
				o.Merchant, o.Card, o.Email, o.IP, o.Device, o.Country, strconv.FormatBool(sample.Kind != simulator.Ordinary),
			})
		}
		var text bytes.Buffer
		if err := csv.NewWriter(&text).WriteAll(rows); err != nil {
			return "", err
		}
		path := filepath.Join(b.dir, b.newName()+".csv")
		return path, os.WriteFile(path, text.Bytes(), 0o600)
	})
}

func importFile(ctx context.Context, t *turn) (result, error) {
	file, err := t.csvFile(t.shortBacklog())
	if err != nil {
		return result{}, err
	}
	if err := t.open(ctx); err != nil {
		return result{}, err
	}
	if err := t.serveAPI(ctx, "admin"); err != nil {
		return result{}, err
	}
	clock := t.startClock()
	if _, err := t.command(ctx, "import", file); err != nil {
		return result{}, err
	}
	return t.finish(ctx, clock, 0, t.shortBacklog())
}

func backtest(n int) turnFunc {
	return func(ctx context.Context, t *turn) (result, error) { return t.runOnFile(ctx, n, "backtest") }
}

func train(n int) turnFunc {
	return func(ctx context.Context, t *turn) (result, error) {
		return t.runOnFile(ctx, n, "train", "--out", filepath.Join(t.dir, t.name+".yaml"))
	}
}

// runOnFile times a command that takes a labelled file through the built-in rules.
func (t *turn) runOnFile(ctx context.Context, n int, command ...string) (result, error) {
	file, err := t.csvFile(n)
	if err != nil {
		return result{}, err
	}
	rulesFile := t.sharedRules
	if rulesFile == "" {
		rulesFile, err = t.writeRules(string(rules.Builtin()))
		if err != nil {
			return result{}, err
		}
	}
	command = append(command, file, "--rules", rulesFile, "--map", "fraud=attack", "--label-delay", "1d", "--json")
	clock := t.startClock()
	out, err := t.command(ctx, command...)
	if err != nil {
		return result{}, err
	}
	r := clock.stop(n)
	var report struct {
		Fraud, Genuine int                  // of a training
		All            struct{ Orders int } // of a backtest
	}
	if err := json.Unmarshal(out, &report, json.MatchCaseInsensitiveNames(true)); err != nil {
		return r, err
	}
	if seen := report.Fraud + report.Genuine + report.All.Orders; seen != n {
		return r, fmt.Errorf("%s saw %d of %d orders", command[0], seen, n)
	}
	return r, nil
}
