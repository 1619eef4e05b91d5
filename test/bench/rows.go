package main

import (
	"context"
	"fmt"
	"slices"
)

// turnFunc runs and measures one turn of a contender.
type turnFunc func(context.Context, *turn) (result, error)

// contender is one side of a row. Rows of one group that name the same contender share its turns.
type contender struct {
	name string
	run  turnFunc
}

// none is the baseline of a row that has none.
var none contender

type row struct {
	// name is what --only takes. Rows may share one.
	name             string
	path, beside     string
	sluice, baseline contender
	figure           *figure
}

// group is the rows whose contenders take turns with one another.
type group []row

// groups returns the main table. The longest groups come last, in case a run is cut short.
func (o *options) groups() []group {
	return []group{
		o.drainRows(),
		o.handbookRows(),
		httpRows(),
		o.waitRows(),
		behindRows(),
		paymentRows(),
		latencyRows(),
		devRows(),
		{growthRow("backtest", "`backtest`", o.Orders*2/15, backtest), growthRow("train", "`train`", o.Orders*2/15, train)},
		{growthRow("verify", "`verify`", o.Orders/15, verifyStored), growthRow("rebuild", "A Redis rebuild", o.Orders/15, rebuild)},
		{growthRow("replay", "A bulk replay", o.Orders/150, replay)},
		o.storedRows(),
		serviceRows(),
	}
}

func (o *options) drainRows() group {
	sluice := contender{"Sluice, draining", drainSluice(generated, o.Orders)}
	plain := contender{"Plain, draining", drainBaseline("plain", generated)}
	stock := contender{"Stock, draining", drainBaseline("stock", generated)}
	address := contender{"Sluice, one address", drainOneAddress}
	customer := contender{"Sluice, one customer", drainOneCustomer}
	rules := contender{"Sluice, 100 rules", drainManyRules}
	addressPath := "One merchant and IP address, " + commas(o.Window) + " in the window"
	return group{
		{"drain", "Draining a backlog", "stock Watermill", sluice, stock, rate},
		{"drain", "Draining a backlog", "plain", sluice, plain, rate},
		{"one-address", addressPath, "evenly spread orders", address, sluice, rate},
		{"one-customer", "Every order from one customer", "plain", customer, plain, rate},
		{"rules", "100 rules over 30 features", "the built-in rules", rules, sluice, rate},
		{"size", "A worker's peak memory", "", sluice, none, peakMemory},
		{"one-address", "A worker's peak memory, with one IP address", "", address, none, peakMemory},
		{"size", "Redis, for an order in its windows", "", sluice, none, redisBytes},
		{"size", "PostgreSQL, for an order with its indexes", "", sluice, none, postgresBytes},
	}
}

func (o *options) handbookRows() group {
	sluice := contender{"Sluice, handbook", drainSluice(handbook, o.Orders)}
	stock := contender{"Stock, handbook", drainBaseline("stock", handbook)}
	plain := contender{"Plain, handbook", drainBaseline("plain", handbook)}
	return group{
		{"handbook", "Draining the handbook's orders", "stock Watermill", sluice, stock, rate},
		{"handbook", "Draining the handbook's orders", "plain", sluice, plain, rate},
	}
}

func httpRows() group {
	sustained := contender{"Sluice, post to row", sustain(startAllRoles)}
	plain := contender{"Plain, post to row", sustain(startPlain)}
	imports := contender{"Sluice, import", importFile}
	posts := contender{"Sluice, accepting posts", accept(startAPI, singles)}
	bare := contender{"Bare endpoint", accept(startBareEndpoint, singles)}
	batched := contender{"Sluice, accepting batches", accept(startAPI, batches)}
	return group{
		{"sustained", "HTTP in to row stored, sustained", "a bare endpoint and plain", sustained, plain, rate},
		{"import", "`sluice import`, stored", "single posts, stored", imports, sustained, rate},
		{"post", "`POST /orders` on 64 connections", "a bare endpoint", posts, bare, rate},
		{"batch", "`POST /orders/batch`, accepted", "single posts, accepted", batched, posts, rate},
	}
}

func (o *options) waitRows() (rows group) {
	add := func(name, who string, run turnFunc) {
		sluice := contender{"Sluice, waiting, " + who, run}
		path := "`Prefer: wait` from " + who
		rows = append(rows,
			row{name, path + ": verdicts", "", sluice, none, rate},
			row{name, path + ": p50", "", sluice, none, p50},
			row{name, path + ": p99", "", sluice, none, p99})
	}
	for _, n := range o.Callers {
		who := fmt.Sprint(n, " callers")
		if n == 1 {
			who = "1 caller"
		}
		add("wait", who, waitForVerdicts(startAllRoles, n))
	}
	add("wait-split", "16 callers, API and worker apart", waitForVerdicts(startWorkerAndAPI, 16))
	return rows
}

func behindRows() group {
	path := "Another customer's verdict, behind " + commas(ordersAhead) + " orders from one"
	return group{{"behind", path, "", contender{"Sluice, behind one customer", behindOneCustomer}, none, seconds}}
}

func paymentRows() group {
	sluice, stock := contender{"Sluice, chain", sluiceChain}, contender{"Stock, chain", stockChain}
	return group{
		{"chain", "The whole chain, order to notification", "three stock handlers", sluice, stock, rate},
		{"charges", "Charges through the HTTP provider", "", contender{"Sluice, charges", chargeBacklog}, none, rate},
	}
}

func latencyRows() group {
	sluice := contender{"Sluice, 500/s", latencyToRow(startAllRoles)}
	plain := contender{"Plain, 500/s", latencyToRow(startPlain)}
	waiting := contender{"Sluice, 500/s waiting", latencyToAnswer}
	return group{
		{"latency", "p99 from request to stored verdict, at 500/s", "to the row, in plain", sluice, plain, p99},
		{"latency", "p99 of the answer to `Prefer: wait`, at 500/s", "", waiting, none, p99},
	}
}

func devRows() group {
	return group{
		{"dev", "`sluice dev` to ready, in a new folder", "", contender{"dev, new", devInNewFolder}, none, seconds},
		{"dev", "`sluice dev` to ready, in an existing folder", "", contender{"dev, existing", devInExistingFolder}, none, seconds},
	}
}

// growthRow compares the time for an input with that for one a tenth of its size.
func growthRow(name, path string, small int, runOn func(int) turnFunc) row {
	sized := func(n int) contender { return contender{path + ", " + commas(n), runOn(n)} }
	return row{name, path + " of " + commas(10*small), "of " + commas(small), sized(10 * small), sized(small), seconds}
}

func (o *options) storedRows() group {
	large := contender{"Sluice, onto many", drainOnto(o.Stored)}
	small := contender{"Sluice, onto a tenth", drainOnto(o.Stored / 10)}
	path := "Draining onto " + commas(o.Stored) + " stored orders"
	return group{{storedName, path, "onto " + commas(o.Stored/10), large, small, rate}}
}

func serviceRows() group {
	return group{
		{"transfers", "Transfers among ten wallets, on 64 connections", "", contender{"Sluice, transfers", transfers}, none, rate},
		{"ledger", "A backlog of ledger events in RabbitMQ", "", contender{"Sluice, ledger", ledger}, none, rate},
	}
}

const (
	storedName = "stored"
	// These two have tables of their own.
	workersName, pagesName = "workers", "pages"
)

func (o *options) wants(name string) bool {
	if o.Only != nil {
		return slices.Contains(o.Only, name)
	}
	return name != "transfers" && name != "ledger" && (name != "handbook" || o.Handbook != "")
}

// chosenGroups returns the rows that were asked for.
func (o *options) chosenGroups() (chosen []group, err error) {
	names := []string{workersName, pagesName}
	for _, g := range o.groups() {
		for _, r := range g {
			names = append(names, r.name)
		}
		g = slices.DeleteFunc(g, func(r row) bool { return !o.wants(r.name) })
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
