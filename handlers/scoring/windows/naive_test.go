package windows

import (
	"fmt"
	"math/big"
	"slices"
	"strconv"
	"strings"
	"time"

	"pgregory.net/rapid"

	"sluice/handlers/order"
)

var epoch = time.Date(2026, 3, 1, 0, 0, 0, 0, time.UTC)

func feature(by string, window time.Duration, agg, of string, previous bool) Feature {
	field, _ := order.FieldNamed(by)
	f := Feature{By: []order.Field{field}, Window: window, Previous: previous, GenuineAfter: window / 2}
	f.Agg, _ = AggregateNamed(agg)
	f.Of, _ = order.FieldNamed(of)
	return f
}

var declined = &Filter{Text: "declined", Holds: func(f order.Facts) bool {
	return f.Lifecycle != nil && f.Lifecycle.Status == order.Declined
}}

// everyAggregate has each aggregate over two windows, with and without the order itself, with a filter, and without frauds.
func everyAggregate(by string, short, long time.Duration) (features []Feature) {
	for _, name := range AggregateNames() {
		of := map[Input]string{NumberInput: "attributes.n", AnyInput: "card"}[aggregates[name].Input]
		filtered := feature(by, long, name, of, false)
		filtered.Where = declined
		honest := feature(by, long, name, of, false)
		honest.SkipFrauds = true
		features = append(features, honest, feature(by, short, name, of, false),
			feature(by, long, name, of, true), feature(by, long, name, of, false), filtered)
	}
	return features
}

// settle gives an order a fate or a label, as a verdict, an analyst or a processor would.
func settle(s Subject, choose func(n int) int, spread time.Duration) Subject {
	if s.Lifecycle != nil && choose(2) == 0 {
		known := s.CreatedAt.Add(spread / 10 * time.Duration(choose(10)))
		s.Labels = append(slices.Clone(s.Labels), order.Label{Fraud: choose(3) > 0, KnownAt: known})
		return s
	}
	s.Revision++
	s.Lifecycle = &order.Lifecycle{Status: []order.Status{order.Confirmed, order.Review, order.Declined}[choose(3)]}
	if s.Revision > 1 {
		s.Lifecycle.Result = []order.Result{"", order.Authorized, order.Refused}[choose(3)]
	}
	return s
}

func subject(id int, at time.Time, change func(*order.Order)) Subject {
	o := &order.Order{ID: strconv.Itoa(id), Customer: "c", IP: "203.0.113.7", Quantity: 1, CreatedAt: at}
	if change != nil {
		change(o)
	}
	return Subject{Facts: order.Facts{Order: o}, Hash: o.Hash()}
}

// drawSubject draws from few times and values, so that ties and window edges are common.
func drawSubject(t *rapid.T, id int, seconds int64) Subject {
	at := epoch.Add(time.Duration(rapid.Int64Range(0, seconds).Draw(t, "second")) * time.Second)
	return subject(id, at.Add(time.Duration(rapid.IntRange(-1, 1).Draw(t, "nudge"))*time.Microsecond), func(o *order.Order) {
		o.History = rapid.IntRange(0, 3).Draw(t, "history") == 0
		o.Card = rapid.SampledFrom([]string{"", "a", "b", "c", "d", "e", "f"}).Draw(t, "card")
		if rapid.IntRange(0, 4).Draw(t, "has n") > 0 {
			n, _ := order.ParseDecimal(fmt.Sprintf("%de-2", rapid.Int64Range(-6e14, 6e14).Draw(t, "n")))
			o.Attributes = order.Values{{Name: "n", Value: order.NumberValue(n)}}
		}
	})
}

// naive works a feature out from its definition, given the orders counted before this one.
func naive(f Feature, before []Subject, this Subject) string {
	if f.By[0].Entity(this.Facts) == "" {
		return ""
	}
	if !f.Previous && !strings.Contains(f.Agg.Name, "since") && !f.Agg.Labelled {
		before = append(slices.Clone(before), this)
	}
	ahead := max(f.Window, 5*time.Second)
	if this.History {
		ahead = 5 * time.Second
	}
	var all, frauds, honest, run, rated []Subject
	for _, s := range before {
		if f.By[0].Entity(s.Facts) != f.By[0].Entity(this.Facts) || f.Where != nil && !f.Where.Holds(s.Facts) ||
			!s.CreatedAt.After(this.CreatedAt.Add(-f.Window)) || s.CreatedAt.After(this.CreatedAt.Add(ahead)) {
			continue
		}
		var label *order.Label
		for _, l := range s.Labels {
			if !l.KnownAt.After(this.CreatedAt) && (label == nil || !l.KnownAt.Before(label.KnownAt)) {
				label = &l
			}
		}
		if f.SkipFrauds && label != nil && label.Fraud {
			continue
		}
		all = append(all, s)
		if label != nil || !s.Stopped() {
			rated = append(rated, s)
		}
		if label != nil && label.Fraud {
			frauds = append(frauds, s)
		} else if label != nil || !s.Stopped() && this.CreatedAt.Sub(s.CreatedAt) >= f.GenuineAfter {
			honest = append(honest, s)
		}
	}
	for _, s := range frauds {
		if !slices.ContainsFunc(honest, func(h Subject) bool { return !h.CreatedAt.Before(s.CreatedAt) }) {
			run = append(run, s)
		}
	}
	numbers := func(of []Subject) (ns []*big.Rat) {
		for _, s := range of {
			if n, ok := new(big.Rat).SetString(f.Of.Read(s.Facts).String()); ok {
				ns = append(ns, n)
			}
		}
		return ns
	}
	ages := func(of []Subject) (ns []*big.Rat) {
		for _, s := range of {
			ns = append(ns, big.NewRat(max(0, this.CreatedAt.Sub(s.CreatedAt).Microseconds()), 1e6))
		}
		return ns
	}
	distances := ages(all)
	for i, s := range all {
		if later := s.CreatedAt.Sub(this.CreatedAt); later > 5*time.Second {
			distances[i] = big.NewRat(later.Microseconds(), 1e6)
		}
	}
	return map[string]func() string{
		"count": func() string { return strconv.Itoa(len(all)) },
		"distinct": func() string {
			seen := map[string]bool{"": true}
			for _, s := range all {
				seen[f.Of.Entity(s.Facts)] = true
			}
			return strconv.Itoa(len(seen) - 1)
		},
		"sum":            func() string { return decimal(total(numbers(all))) },
		"mean":           func() string { return ratio(total(numbers(all)), len(numbers(all))) },
		"min":            func() string { return sortedAt(numbers(all), 0) },
		"max":            func() string { return sortedAt(numbers(all), -1) },
		"stddev":         func() string { return sampleDeviation(numbers(all)) },
		"since_first":    func() string { return sortedAt(ages(all), -1) },
		"since_previous": func() string { return sortedAt(distances, 0) },
		"frauds":         func() string { return strconv.Itoa(len(frauds)) },
		"fraud_rate":     func() string { return ratio(big.NewRat(int64(len(frauds)), 1), len(rated)) },
		"genuine_mean":   func() string { return ratio(total(numbers(honest)), len(numbers(honest))) },
		"fraud_run":      func() string { return strconv.Itoa(len(run)) },
		"fraud_run_age":  func() string { return sortedAt(ages(run), -1) },
	}[f.Agg.Name]()
}

func total(ns []*big.Rat) *big.Rat {
	sum := new(big.Rat)
	for _, n := range ns {
		sum.Add(sum, n)
	}
	return sum
}

func ratio(sum *big.Rat, count int) string {
	if count == 0 {
		return ""
	}
	return decimal(sum.Quo(sum, big.NewRat(int64(count), 1)))
}

func sortedAt(ns []*big.Rat, i int) string {
	slices.SortFunc(ns, (*big.Rat).Cmp)
	if len(ns) == 0 {
		return ""
	}
	return decimal(ns[(i+len(ns))%len(ns)])
}

func sampleDeviation(ns []*big.Rat) string {
	if len(ns) < 2 {
		return ""
	}
	mean, squares := total(ns), new(big.Rat)
	mean.Quo(mean, big.NewRat(int64(len(ns)), 1))
	for _, n := range ns {
		d := new(big.Rat).Sub(n, mean)
		squares.Add(squares, d.Mul(d, d))
	}
	squares.Mul(squares, big.NewRat(1e12, int64(len(ns)-1)))
	root := new(big.Int).Sqrt(new(big.Int).Quo(squares.Num(), squares.Denom()))
	return decimal(new(big.Rat).SetFrac(root, big.NewInt(1e6)))
}

func decimal(r *big.Rat) string {
	d, _ := order.ParseDecimal(r.FloatString(18))
	return d.RoundBank(Decimals).String()
}

func naiveAll(features []Feature, before []Subject, this Subject) []string {
	want := make([]string, len(features))
	for i, f := range features {
		want[i] = naive(f, before, this)
	}
	return want
}

func texts(values []order.Value) []string {
	all := make([]string, len(values))
	for i, v := range values {
		all[i] = v.String()
	}
	return all
}
