package main

import (
	"context"
	"fmt"
	"slices"
)

// play is what a contender does in one turn.
type play func(context.Context, *turn) (result, error)

// contender is one side of a row. Rows of one group that name the same contender share its turns.
type contender struct {
	name string
	play play
}

type row struct {
	// name is what --only takes. Rows may share one.
	name             string
	path, beside     string
	sluice, baseline contender // the baseline may be left out
	figure           figure
	target           target
}

// group is the rows whose contenders take turns with one another.
type group []row

// table is the main table. The longest groups come last, in case a run is cut short.
func (o *options) table() []group {
	var (
		sluice     = contender{"Sluice, draining", drainSluice(generated, o.Orders)}
		plain      = contender{"Plain, draining", drainBaseline("plain", generated)}
		stock      = contender{"Stock, draining", drainBaseline("stock", generated)}
		busy       = contender{"Sluice, one address", drainBusy}
		sluiceBook = contender{"Sluice, handbook", drainSluice(handbook, o.Orders)}
		posts      = contender{"Sluice, accepting posts", accept(sluiceAPI, singles)}
		sustained  = contender{"Sluice, post to row", sustain(wholeSluice)}
		none       contender
	)
	tenfold := func(name, path string, small int, on func(int) play) row {
		of := func(n int) contender { return contender{fmt.Sprintf("%s, %s", path, commas(n)), on(n)} }
		return row{name, fmt.Sprintf("%s of %s", path, commas(10*small)), "of " + commas(small), of(10 * small), of(small), seconds, atMost(12)}
	}
	return []group{{
		{"drain", "Draining a backlog", "stock Watermill", sluice, stock, rate, atLeast(6)},
		{"drain", "Draining a backlog", "plain", sluice, plain, rate, atLeast(10)},
		{"one-address", "One merchant and IP address, " + commas(o.Window) + " in the window", "evenly spread orders", busy, sluice, rate, atLeast(0.5)},
		{"one-customer", "Every order from one customer", "plain", contender{"Sluice, one customer", drainOneCustomer}, plain, rate, atLeast(0.5)},
		{"rules", "100 rules over 30 features", "the built-in pack", contender{"Sluice, 100 rules", drainManyRules}, sluice, rate, atLeast(0.5)},
		{"size", "A worker's peak memory", "", sluice, none, peakMemory, atMost(300)},
		{"one-address", "A worker's peak memory, with one IP address", "", busy, none, peakMemory, atMost(300)},
		{"size", "Redis, for an order in its windows", "", sluice, none, redisBytes, target{}},
		{"size", "PostgreSQL, for an order with its indexes", "", sluice, none, postgresBytes, target{}},
	}, {
		{"handbook", "Draining the handbook's orders", "stock Watermill", sluiceBook, contender{"Stock, handbook", drainBaseline("stock", handbook)}, rate, atLeast(6)},
		{"handbook", "Draining the handbook's orders", "plain", sluiceBook, contender{"Plain, handbook", drainBaseline("plain", handbook)}, rate, atLeast(10)},
	}, {
		{"sustained", "HTTP in to row stored, sustained", "a bare endpoint and plain", sustained, contender{"Plain, post to row", sustain(plainDesign)}, rate, atLeast(4)},
		{"import", "`sluice import`, stored", "single posts, stored", contender{"Sluice, import", importFile}, sustained, rate, atLeast(3)},
		{"post", "`POST /orders` on 64 connections", "a bare endpoint", posts, contender{"Bare endpoint", accept(bareEndpoint, singles)}, rate, atLeast(0.9)},
		{"batch", "`POST /orders/batch`, accepted", "single posts, accepted", contender{"Sluice, accepting batches", accept(sluiceAPI, batches)}, posts, rate, atLeast(3)},
	}, {
		{"chain", "The whole chain, order to notification", "three stock handlers", contender{"Sluice, chain", sluiceChain}, contender{"Stock, chain", stockChain}, rate, atLeast(2)},
	}, {
		{"latency", "p99 from request to stored verdict, at 500/s", "to the row, in plain", contender{"Sluice, 500/s", toRow(wholeSluice)}, contender{"Plain, 500/s", toRow(plainDesign)}, p99, atMost(2)},
		{"latency", "p99 of the answer to `Prefer: wait`, at 500/s", "", contender{"Sluice, 500/s waiting", toAnswer}, none, p99, target{}},
	}, {
		{"dev", "`sluice dev` to ready, in a new folder", "", contender{"dev, new", devInNewFolder}, none, seconds, target{}},
		{"dev", "`sluice dev` to ready, in an existing folder", "", contender{"dev, existing", devInOldFolder}, none, seconds, target{}},
	}, {
		tenfold("backtest", "`backtest`", o.Orders*2/15, backtest),
		tenfold("train", "`train`", o.Orders*2/15, train),
	}, {
		tenfold("verify", "`verify`", o.Orders/15, verifyStored),
		tenfold("rebuild", "A Redis rebuild", o.Orders/15, rebuild),
	}, {
		tenfold("replay", "A bulk replay", o.Orders/150, replay),
	}, {
		{
			"stored", "Draining onto " + commas(o.Stored) + " stored orders", "onto " + commas(o.Stored/10),
			contender{"Sluice, onto many", drainOnto(o.Stored)}, contender{"Sluice, onto a tenth", drainOnto(o.Stored / 10)}, rate, atLeast(0.7),
		},
	}, {
		{"transfers", "Transfers among ten wallets, on 64 connections", "", contender{"Sluice, transfers", transfers}, none, rate, target{}},
		{"ledger", "A backlog of ledger events in RabbitMQ", "", contender{"Sluice, ledger", ledger}, none, rate, target{}},
	}}
}

// These have tables of their own.
const workersName, pagesName = "workers", "pages"

func (o *options) wants(name string) bool {
	if o.Only != nil {
		return slices.Contains(o.Only, name)
	}
	return name != "transfers" && name != "ledger" && (name != "handbook" || o.Handbook != "")
}

// choose leaves the rows that were asked for.
func (o *options) choose(table []group) (chosen []group, err error) {
	names := []string{workersName, pagesName}
	for _, g := range table {
		for _, r := range g {
			names = append(names, r.name)
		}
		g = slices.DeleteFunc(slices.Clone(g), func(r row) bool { return !o.wants(r.name) })
		if len(g) > 0 {
			chosen = append(chosen, g)
		}
	}
	slices.Sort(names)
	for _, name := range o.Only {
		if !slices.Contains(names, name) {
			return nil, fmt.Errorf("there is no row %q; the names are %v", name, slices.Compact(names))
		}
		if name == "handbook" && o.Handbook == "" {
			return nil, fmt.Errorf("the row %q needs --handbook", name)
		}
	}
	return chosen, nil
}
