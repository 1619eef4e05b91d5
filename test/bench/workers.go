package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"sluice/app/client"
	"sluice/app/simulator"
	"sluice/handlers/order"
)

const sharedPartitions = 12

// A customer's orders are scored in order, so rules that read only the customer's
// windows give one right result. Concurrent orders of a merchant may be counted
// in any order: there the promise is that each count comes once.
const workersRules = `
features:
  orders_1h: {by: customer, window: 1h, agg: count}
  cards_1h: {by: customer, window: 1h, agg: distinct, of: card}
  usual_amount: {by: customer, window: 30d, agg: mean, of: amount, previous: true}
  amount_ratio: {expr: amount / usual_amount}
  merchant_orders: {by: merchant, window: 1h, agg: count}
rules:
  - {name: many-orders, when: orders_1h > 12, points: 50}
  - {name: many-cards, when: cards_1h > 15, action: decline}
  - {name: unusual-amount, when: amount_ratio > 3, points: 60}
thresholds: {review: 50, decline: 100}
`

// distribution is how a turn's workers divided the work, and what came of it.
type distribution struct {
	partitions, orders []int // of each worker, ascending
	// digest covers each order's verdict, score, reasons and customer's features.
	digest string
	// exact says that each merchant's orders saw the counts 1 to n.
	exact bool
}

func (b *bench) compareWorkers(ctx context.Context, out io.Writer) error {
	// A window reaches 5 seconds past its order. These lie within 4, so they count one another in any order.
	n, customers := b.Orders/5, 0
	orders := b.shoppers("a").paced(firstOrderTime, 4*time.Second/time.Duration(n)).with(func(o *order.Order) {
		customers++
		o.Customer = fmt.Sprint("customer-", customers%(n/20))
	}).take(n)
	var all allSeries
	for _, workers := range []int{1, 2, 4} {
		run := func(ctx context.Context, t *turn) (result, error) { return t.runWorkers(ctx, workers, orders) }
		s := &series{contender: contender{fmt.Sprint(workers, " on ", sharedPartitions, " partitions"), run}, build: b.current}
		b.addOther(s)
		all = append(all, s)
	}
	b.takeTurns(ctx, all)

	printHead(out, "Workers", "Partitions of each", "Orders of each", "Orders a second", "Same results in every run", "Shared windows exact")
	firstDigest := map[*build]string{}
	for _, s := range all.withOthers() {
		if s.err != nil || len(s.turns) == 0 {
			printRow(out, []string{s.name, "not measured", "", "", "", ""})
			continue
		}
		same, exact := true, true
		for _, r := range s.turns {
			firstDigest[s.build] = cmp.Or(firstDigest[s.build], r.distribution.digest)
			same = same && r.distribution.digest == firstDigest[s.build]
			exact = exact && r.distribution.exact
		}
		last := s.turns[len(s.turns)-1].distribution
		printRow(out, []string{s.name, joinNumbers(last.partitions), joinNumbers(last.orders)},
			[]string{s.show(rate, b.Runs), yesOrNo(same), yesOrNo(exact)})
		if !same || !exact {
			s.err = errors.New("the results depend on the number of workers")
		}
	}
	var comparisons []comparison
	for _, s := range all {
		comparisons = append(comparisons, comparison{"Workers, " + s.name, s, rate})
	}
	printAgainst(out, b.options, comparisons)
	return all.err()
}

func joinNumbers(numbers []int) string {
	texts := make([]string, len(numbers))
	for i, n := range numbers {
		texts[i] = commas(n)
	}
	return strings.Join(texts, " / ")
}

func (t *turn) runWorkers(ctx context.Context, workers int, orders []simulator.Sample) (r result, err error) {
	t.partitions = sharedPartitions
	file, err := t.writeRules(workersRules)
	if err != nil {
		return r, err
	}
	if err := t.open(ctx); err != nil {
		return r, err
	}
	for range workers {
		if err := t.serve("--roles=score", "--rules", file); err != nil {
			return r, err
		}
		if err := t.last().AwaitReady(ctx); err != nil {
			return r, err
		}
	}
	partitions, err := t.awaitMembers(ctx, workers)
	if err != nil {
		return r, err
	}
	r, err = t.publishAndTime(ctx, orders)
	if err != nil {
		return r, err
	}
	r.distribution.partitions = partitions
	r.distribution.orders, err = t.scoredByEach(ctx)
	if err != nil {
		return r, err
	}
	err = t.db.QueryRowContext(ctx, `
		SELECT (
			SELECT md5(string_agg(concat_ws(' ', id, verdict, score, reasons, features::jsonb - 'merchant_orders'), ' ' ORDER BY id))
			FROM orders
		), bool_and(exact)
		FROM (
			SELECT count(DISTINCT n) = count(*) AND min(n) = 1 AND max(n) = count(*) AS exact
			FROM orders, CAST(features->>'merchant_orders' AS int) AS n GROUP BY merchant
		) merchants`).Scan(&r.distribution.digest, &r.distribution.exact)
	return r, err
}

// awaitMembers returns how many partitions each worker has, once the group has settled.
func (t *turn) awaitMembers(ctx context.Context, workers int) (partitions []int, err error) {
	scored := t.done
	defer func() { t.done = scored }()
	t.done = func(ctx context.Context) (int, error) {
		groups, err := t.admin.DescribeGroups(ctx, t.name)
		partitions = nil
		if groups[t.name].State != "Stable" {
			return 0, err
		}
		for _, member := range groups[t.name].Members {
			if assigned, ok := member.Assigned.AsConsumer(); ok && len(assigned.Topics) > 0 {
				partitions = append(partitions, len(assigned.Topics[0].Partitions))
			}
		}
		return len(partitions), err
	}
	err = t.await(ctx, workers)
	slices.Sort(partitions)
	return partitions, err
}

var scoredMetric = regexp.MustCompile(`(?m)^sluice_orders_scored_total\{.*\} (\S+)$`)

func (t *turn) scoredByEach(ctx context.Context) ([]int, error) {
	orders := make([]int, len(t.processes))
	for i, process := range t.processes {
		metrics, err := get(ctx, client.Client{URL: process.URL}, "/metrics")
		if err != nil {
			return nil, err
		}
		for _, match := range scoredMetric.FindAllSubmatch(metrics.body, -1) {
			n, _ := strconv.ParseFloat(string(match[1]), 64) // a failure shows as 0
			orders[i] += int(n)
		}
	}
	slices.Sort(orders)
	return orders, nil
}
