package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"sluice/app/api"
)

// viewsInRun is how many requests make one run's figure for a page, as their median.
const viewsInRun = 5

// comparePages times each route and console page on two Sluices, in turns.
func (b *bench) comparePages(ctx context.Context, out io.Writer) error {
	var sides [2]*turn
	var paths [2]map[string]string
	sizes := b.pageSizes()
	for i, n := range sizes {
		sides[i] = b.newResident()
		err := sides[i].serveStored(ctx, n)
		if err == nil {
			paths[i], err = sides[i].findPages(ctx)
		}
		if err != nil {
			return fmt.Errorf("pages at %s orders: %w%s", commas(n), err, sides[i].logs())
		}
	}
	printHead(out, "Page or route", "At "+commas(sizes[1])+" orders", "At "+commas(sizes[0]), "Ratio", "Target", "Met")
	var all records
	for _, name := range slices.Sorted(maps.Keys(paths[1])) {
		if paths[0][name] == "" || ctx.Err() != nil {
			continue // a link that only one side's orders gave
		}
		both := records{{contender: contender{name: name}}, {contender: contender{name: name}}}
		for range b.Runs {
			for i, r := range both {
				if r.err == nil {
					var elapsed time.Duration
					elapsed, r.err = sides[i].view(ctx, paths[i][name])
					r.turns = append(r.turns, result{elapsed: elapsed})
				}
			}
		}
		printCells(out, append([]string{name}, compare(both[1], both[0], milliseconds, atMost(2), b.Runs)...)...)
		all = append(all, both...)
	}
	return all.err()
}

// serveStored starts Sluice on n stored orders, and adds what else the pages
// show: today's orders, a dead letter and a wallet.
func (t *turn) serveStored(ctx context.Context, n int) (err error) {
	t.site, err = t.storedSite(ctx, n)
	if err != nil {
		return err
	}
	if err := t.open(ctx); err != nil {
		return err
	}
	if err := t.serveAPI(ctx, "admin"); err != nil {
		return err
	}
	const recent = 500
	return errors.Join(
		t.producer.ProduceSync(ctx, &kgo.Record{Topic: t.ordersTopic, Value: []byte("not an order")}).FirstErr(),
		t.api.Call(ctx, http.MethodPost, "/wallets", api.NewWallet{ID: "wallet-1", Currency: "USD"}, &struct{}{}),
		t.warmUp(ctx, t.shoppers("a").paced(time.Now().Add(-recent*time.Second), time.Second).take(recent)))
}

func (t *turn) view(ctx context.Context, path string) (time.Duration, error) {
	delays := make([]time.Duration, viewsInRun)
	for i := range delays {
		start := time.Now()
		if _, err := get(ctx, t.api, path); err != nil {
			return 0, err
		}
		delays[i] = time.Since(start)
	}
	slices.Sort(delays)
	return delays[viewsInRun/2], nil
}
