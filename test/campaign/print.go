//go:build unix

package main

import (
	"fmt"
	"os"
	"slices"
	"sort"
	"text/tabwriter"
	"time"

	"sluice/test/campaign/audit"
)

func (c *campaign) print(report audit.Report, e audit.Evidence) {
	w := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	defer w.Flush()

	fmt.Fprint(w, "\nFault\tStruck\tOrders in flight\tWhile scoring\tReplies cut\tCaught up, median\tWorst\n")
	orders := newTimeline(c.shop.log.Orders, e.Rows)
	for _, k := range kinds {
		var recoveries []time.Duration
		var inFlight, scoring, dropped int64
		for _, f := range c.faults {
			if f.kind != k {
				continue
			}
			if orders.allScored(f.struck).After(f.struck) {
				inFlight++
			}
			if slices.ContainsFunc(e.Rows, f.justAfter) {
				scoring++
			}
			dropped += f.dropped
			recoveries = append(recoveries, max(0, orders.allScored(f.mended).Sub(f.struck)))
		}
		slices.Sort(recoveries)
		if len(recoveries) > 0 {
			fmt.Fprintf(w, "%s\t%d\t%d\t%d\t%d\t%.1f s\t%.1f s\n", k.name, len(recoveries), inFlight, scoring, dropped,
				recoveries[len(recoveries)/2].Seconds(), slices.Max(recoveries).Seconds())
		}
	}

	fmt.Fprintf(w, "\nSeed %d: %d orders accepted, %d of them probes; %d unanswered; %d verdicts in replies.\n",
		c.Seed, report.Accepted, report.Probes, report.Unanswered, report.Verdicts)
	fmt.Fprintf(w, "%d rows, %d events, %d dead letters; rebuilds excuse %d skipped counts.\n",
		len(e.Rows), len(e.Events), len(e.Letters), report.Excused)
	fmt.Fprintf(w, "%d labels, %d list changes, %d blocked orders.\n", len(e.Labels), len(c.shop.log.ListChanges), report.Blocked)
	fmt.Fprintf(w, "%d charges by %s, %d webhook requests.\n\n", len(e.Charges), c.Provider, len(e.Webhooks))
	for _, kind := range audit.Kinds {
		found, example := report.Findings[kind], ""
		if len(found) > 0 {
			example = "\t" + found[0]
		}
		fmt.Fprintf(w, "%s\t%d%s\n", kind, len(found), example)
	}
	fmt.Fprintln(w)
}

func (f *fault) justAfter(row *audit.Row) bool {
	return row.ScoredAt.Before(f.struck) && f.struck.Sub(row.ScoredAt) < 250*time.Millisecond
}

// timeline has the stored orders as they were sent. Each scored is the latest so far.
type timeline []moment

type moment struct{ sent, scored time.Time }

func newTimeline(orders []*audit.Order, rows []*audit.Row) (t timeline) {
	sent := make(map[string]time.Time, len(orders))
	for _, o := range orders {
		sent[o.Product] = o.SentAt
	}
	for _, row := range rows {
		t = append(t, moment{sent[row.Product], row.ScoredAt})
	}
	slices.SortFunc(t, func(a, b moment) int { return a.sent.Compare(b.sent) })
	for i := 1; i < len(t); i++ {
		if t[i].scored.Before(t[i-1].scored) {
			t[i].scored = t[i-1].scored
		}
	}
	return t
}

// allScored returns when the orders sent by a given time all had a verdict.
func (t timeline) allScored(sentBy time.Time) time.Time {
	if n := sort.Search(len(t), func(i int) bool { return t[i].sent.After(sentBy) }); n > 0 {
		return t[n-1].scored
	}
	return time.Time{}
}
