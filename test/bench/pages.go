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

// pageServer is a running Sluice on a large database, with the path of each page by its name.
type pageServer struct {
	*turn
	paths map[string]string
}

func (b *bench) startPageServer(ctx context.Context, build *build, orders int) (s pageServer, err error) {
	s.turn = b.newGroupTurn(build)
	err = s.serveStored(ctx, orders)
	if err == nil {
		s.paths, err = s.findPages(ctx)
	}
	if err != nil {
		return s, fmt.Errorf("pages at %s orders: %w%s", commas(orders), err, s.logs())
	}
	return s, nil
}

// comparePages times each route and console page on a small and a large database, in turns.
func (b *bench) comparePages(ctx context.Context, out io.Writer) error {
	smallSize, largeSize := b.pageSizes()
	small, err := b.startPageServer(ctx, b.current, smallSize)
	if err != nil {
		return err
	}
	large, err := b.startPageServer(ctx, b.current, largeSize)
	if err != nil {
		return err
	}
	var other pageServer
	if b.other != nil {
		other, err = b.startPageServer(ctx, b.other, largeSize)
		if err != nil {
			return err
		}
	}

	printHead(out, "Page or route", "At "+commas(largeSize)+" orders", "At "+commas(smallSize), "Ratio")
	var all allSeries
	var comparisons []comparison
	for _, name := range slices.Sorted(maps.Keys(large.paths)) {
		if small.paths[name] == "" || ctx.Err() != nil {
			continue // only the large database's orders gave this link
		}
		onSmall, onLarge := &series{contender: contender{name: name}}, &series{contender: contender{name: name}}
		if other.paths[name] != "" {
			b.addOther(onLarge)
			comparisons = append(comparisons, comparison{name, onLarge, milliseconds})
		}
		for range b.Runs {
			small.addRun(ctx, name, onSmall)
			large.addRun(ctx, name, onLarge)
			if onLarge.other != nil {
				other.addRun(ctx, name, onLarge.other)
			}
		}
		printRow(out, []string{name}, compare(onLarge, onSmall, milliseconds, b.Runs))
		all = append(all, onSmall, onLarge)
	}
	printAgainst(out, b.options, comparisons)
	return all.err()
}

// addRun adds the median time of a few requests for the page to the series.
func (s pageServer) addRun(ctx context.Context, page string, to *series) {
	if to.err != nil {
		return
	}
	delays := make([]time.Duration, viewsInRun)
	for i := range delays {
		start := time.Now()
		_, to.err = get(ctx, s.api, s.paths[page])
		if to.err != nil {
			return
		}
		delays[i] = time.Since(start)
	}
	to.turns = append(to.turns, result{elapsed: percentile(delays, 50)})
}

// serveStored starts Sluice on n stored orders, and adds what else the pages
// show: today's orders, a dead letter and a wallet.
func (t *turn) serveStored(ctx context.Context, n int) (err error) {
	t.storage, err = t.largeStorage(ctx, n)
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
