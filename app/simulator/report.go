package simulator

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/bojanz/currency"

	"sluice/app/internal/importer/table"
	"sluice/handlers/order"
)

// topRules is how many rules the text names.
const topRules = 10

// Report is the result of a run.
type Report struct {
	Seed uint64 `json:"seed"`
	// Run is part of every id and entity that the run sent.
	Run string `json:"run"`
	// Orders counts the orders that got a verdict. History counts the past orders among them, which Kinds and Rules omit.
	Orders   int       `json:"orders"`
	History  int       `json:"history"`
	Seconds  float64   `json:"seconds"`
	Currency string    `json:"currency"`
	Kinds    []Outcome `json:"kinds"`
	// Rules are those that fired, the most frequent first.
	Rules []RuleHits `json:"rules"`
}

// Outcome is what became of the orders of one kind.
type Outcome struct {
	Kind      Kind          `json:"kind"`
	Orders    int           `json:"orders"`
	Confirmed int           `json:"confirmed"`
	Review    int           `json:"review"`
	Declined  int           `json:"declined"`
	Money     order.Decimal `json:"money"`
	// MoneyStopped was declined or held for review.
	MoneyStopped order.Decimal `json:"money_stopped"`
}

// RuleHits is how often one rule fired.
type RuleHits struct {
	Rule     string `json:"rule"`
	Attacks  int    `json:"attacks"`
	Ordinary int    `json:"ordinary"`
}

// WriteText writes the report as tables.
func (r Report) WriteText(w io.Writer) error {
	text := fmt.Appendf(nil, "Scored %d simulated orders in %.1f s (seed %d).\n", r.Orders, r.Seconds, r.Seed)
	text = fmt.Appendf(text, "%d were shoppers' earlier orders, sent as history and left out below.\n\n", r.History)
	const row = "%-16s %8v %10v %8v %9v %8v  %s\n"
	text = fmt.Appendf(text, row, "kind", "orders", "confirmed", "review", "declined", "stopped", "money stopped")
	decimals, _ := currency.GetDigits(r.Currency)
	for _, k := range r.Kinds {
		share := fmt.Sprintf("%.1f%%", 100*float64(k.Review+k.Declined)/float64(max(k.Orders, 1)))
		money := strings.TrimSpace(k.MoneyStopped.StringFixed(decimals) + " of " + k.Money.StringFixed(decimals) + " " + r.Currency)
		text = fmt.Appendf(text, row, k.Kind, k.Orders, k.Confirmed, k.Review, k.Declined, share, money)
	}
	if len(r.Rules) > 0 {
		text = fmt.Appendf(text, "\n%-28s %10s %12s\n", "rules that fired most", "on attacks", "on ordinary")
	}
	for _, hits := range r.Rules[:min(len(r.Rules), topRules)] {
		text = fmt.Appendf(text, "%-28s %10d %12d\n", table.Printable(hits.Rule), hits.Attacks, hits.Ordinary)
	}
	_, err := w.Write(text)
	return err
}

// tally accumulates a Report.
type tally struct {
	Report
	rules map[string]RuleHits
}

func newTally(seed uint64, run string) *tally {
	kinds := []Outcome{{Kind: Ordinary}, {Kind: CardTesting}, {Kind: AccountTakeover}}
	return &tally{Report: Report{Seed: seed, Run: run, Kinds: kinds}, rules: map[string]RuleHits{}}
}

func (t *tally) add(sent *Sample, scored *order.Scored) {
	t.Orders++
	t.Currency = scored.Currency
	if sent.Order.History {
		t.History++
		return
	}
	k := &t.Kinds[slices.IndexFunc(t.Kinds, func(k Outcome) bool { return k.Kind == sent.Kind })]
	amount := sent.Order.Amount().Decimal
	k.Orders++
	k.Money.Decimal = k.Money.Add(amount)
	switch scored.Verdict {
	case order.Review:
		k.Review++
	case order.Declined:
		k.Declined++
	default:
		k.Confirmed++
	}
	if scored.Verdict != order.Confirmed {
		k.MoneyStopped.Decimal = k.MoneyStopped.Add(amount)
	}
	for _, reason := range scored.Reasons {
		hits := t.rules[reason.Rule]
		hits.Rule = reason.Rule
		if sent.Kind == Ordinary {
			hits.Ordinary++
		} else {
			hits.Attacks++
		}
		t.rules[reason.Rule] = hits
	}
}

func (t *tally) report(took time.Duration) Report {
	r := t.Report
	r.Seconds = took.Round(time.Millisecond).Seconds()
	for _, hits := range t.rules {
		r.Rules = append(r.Rules, hits)
	}
	slices.SortFunc(r.Rules, func(a, b RuleHits) int {
		return cmp.Or(b.Attacks+b.Ordinary-a.Attacks-a.Ordinary, cmp.Compare(a.Rule, b.Rule))
	})
	return r
}
