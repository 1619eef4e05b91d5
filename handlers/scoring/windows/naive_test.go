package windows

import (
	"fmt"
	"math/big"
	"slices"
	"strconv"
	"time"

	"pgregory.net/rapid"

	"sluice/handlers/order"
)

var epoch = time.Date(2026, 3, 1, 0, 0, 0, 0, time.UTC)

func feature(by string, window time.Duration, agg, of string, previous bool) Feature {
	field, _ := order.FieldNamed(by)
	f := Feature{By: []order.Field{field}, Window: window, Previous: previous}
	f.Agg, _ = AggregateNamed(agg)
	f.Of, _ = order.FieldNamed(of)
	return f
}

// everyAggregate has each aggregate over two windows, with and without the order itself.
func everyAggregate(by string, short, long time.Duration) (features []Feature) {
	for _, name := range AggregateNames() {
		of := map[Input]string{NumberInput: "attributes.n", AnyInput: "card"}[aggregates[name].Input]
		features = append(features, feature(by, short, name, of, false), feature(by, long, name, of, true), feature(by, long, name, of, false))
	}
	return features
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
		o.Card = rapid.SampledFrom([]string{"", "a", "b", "c", "d", "e", "f"}).Draw(t, "card")
		if rapid.IntRange(0, 4).Draw(t, "has n") > 0 {
			n, _ := order.ParseDecimal(fmt.Sprintf("%de-2", rapid.Int64Range(-9e14, 9e14).Draw(t, "n")))
			o.Attributes = order.Values{{Name: "n", Value: order.NumberValue(n)}}
		}
	})
}

// naive works a feature out from its definition, given the orders counted before this one.
func naive(f Feature, before []Subject, this Subject) string {
	if f.By[0].Entity(this.Facts) == "" {
		return ""
	}
	if !f.Previous {
		before = append(slices.Clone(before), this)
	}
	count, texts, numbers, sum := 0, map[string]bool{}, []*big.Rat{}, new(big.Rat)
	for _, s := range before {
		if f.By[0].Entity(s.Facts) != f.By[0].Entity(this.Facts) ||
			!s.CreatedAt.After(this.CreatedAt.Add(-f.Window)) || s.CreatedAt.After(this.CreatedAt.Add(5*time.Second)) {
			continue
		}
		if count++; f.Agg.Input == NoInput {
			continue
		}
		if text := f.Of.Read(s.Facts).String(); text != "" {
			texts[text] = true
			if n, ok := new(big.Rat).SetString(text); ok {
				numbers, sum = append(numbers, n), sum.Add(sum, n)
			}
		}
	}
	switch f.Agg.Name {
	case "count":
		return strconv.Itoa(count)
	case "distinct":
		return strconv.Itoa(len(texts))
	case "sum":
		return decimal(sum)
	}
	if len(numbers) == 0 {
		return ""
	}
	if f.Agg.Name == "mean" {
		return decimal(sum.Quo(sum, big.NewRat(int64(len(numbers)), 1)))
	}
	return decimal(slices.MaxFunc(numbers, (*big.Rat).Cmp))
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
