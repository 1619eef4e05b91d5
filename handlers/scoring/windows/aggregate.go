package windows

import (
	"maps"
	"math/big"
	"slices"

	"sluice/handlers/order"
)

// Input is what an aggregate needs of its feature's Of field.
type Input uint8

// The inputs.
const (
	NoInput Input = iota
	NumberInput
	AnyInput
)

// Aggregate turns the orders of a window into one value. Live scoring, late
// orders and backtests all come through these functions.
type Aggregate struct {
	Name  string
	Input Input
	// Labelled says that it reads labels.
	Labelled bool
	// others says that it always leaves out the order being scored.
	others bool
	value  func(window) order.Value
}

var aggregates = map[string]Aggregate{
	"count":          {value: count},
	"distinct":       {value: distinct, Input: AnyInput},
	"sum":            {value: func(w window) order.Value { return number(w.all().sum()) }, Input: NumberInput},
	"mean":           {value: func(w window) order.Value { return mean(w.all()) }, Input: NumberInput},
	"min":            {value: least, Input: NumberInput},
	"max":            {value: greatest, Input: NumberInput},
	"stddev":         {value: deviation, Input: NumberInput},
	"since_first":    {value: func(w window) order.Value { s := w.all(); return w.secondsSince(s, s.min) }, others: true},
	"since_previous": {value: sincePrevious, others: true},
	"frauds":         {value: func(w window) order.Value { return countOf(w.of(fraud, w.span)) }, others: true, Labelled: true},
	"fraud_rate":     {value: fraudRate, others: true, Labelled: true},
	"genuine_mean":   {value: func(w window) order.Value { return mean(w.genuine()) }, Input: NumberInput, others: true, Labelled: true},
	"fraud_run":      {value: func(w window) order.Value { return countOf(w.fraudRun()) }, others: true, Labelled: true},
	"fraud_run_age":  {value: func(w window) order.Value { s := w.fraudRun(); return w.secondsSince(s, s.min) }, others: true, Labelled: true},
}

// AggregateNamed returns the aggregate that a rules file means by name.
func AggregateNamed(name string) (Aggregate, bool) {
	agg, ok := aggregates[name]
	agg.Name = name
	return agg, ok
}

// AggregateNames lists the aggregates.
func AggregateNames() []string { return slices.Sorted(maps.Keys(aggregates)) }

// window is one feature's view of a log, for an order at one time.
type window struct {
	reader *reader
	query  *query
	at     int64
	span   span
}

func (w window) all() summary { return w.of(anyClass, w.span) }

func (w window) of(classes class, times span) summary {
	p := w.query.probe
	p.classes &= classes
	return w.reader.summarize(p, times)
}

// genuine covers those labelled so, and those that went through and have been silent long enough.
func (w window) genuine() summary {
	s := w.of(genuine, w.span)
	s.merge(w.of(silent, span{w.span.from, min(w.span.to, w.at-w.query.GenuineAfter.Microseconds())}))
	return s
}

// fraudRun covers the known frauds that are later than every known genuine order.
func (w window) fraudRun() summary {
	run := w.span
	if last := w.genuine(); last.count > 0 {
		run.from = last.max
	}
	return w.of(fraud, run)
}

func (w window) secondsSince(s summary, then int64) order.Value {
	if s.count == 0 {
		return order.Value{}
	}
	return fromMillionths(max(0, w.at-then))
}

func count(w window) order.Value { return countOf(w.all()) }

func distinct(w window) order.Value {
	p := w.query.probe
	p.distinct = w.span.to - w.span.from
	return countOf(w.reader.summarize(p, w.span))
}

// sincePrevious takes the nearest order on either side of a late one. The newest
// would always be 0 seconds away, as if the order were part of a burst.
func sincePrevious(w window) order.Value {
	now := w.at + minLookahead.Microseconds()
	before, after := w.of(anyClass, span{w.span.from, now}), w.of(anyClass, span{now, w.span.to})
	if after.count > 0 && (before.count == 0 || after.min-w.at < w.at-before.max) {
		return fromMillionths(after.min - w.at)
	}
	return w.secondsSince(before, before.max)
}

func countOf(s summary) order.Value { return order.NumberValue(order.Int(s.count)) }

func mean(s summary) order.Value {
	mean, err := s.sum().Div64(uint64(s.count))
	if err != nil {
		return order.Value{} // an empty window has no mean
	}
	return number(mean.RoundBank(Decimals))
}

func least(w window) order.Value {
	if s := w.all(); s.count > 0 {
		return fromMillionths(s.min)
	}
	return order.Value{}
}

func greatest(w window) order.Value {
	if s := w.all(); s.count > 0 {
		return fromMillionths(s.max)
	}
	return order.Value{}
}

// deviation is that of a sample, rounded down.
func deviation(w window) order.Value {
	s := w.all()
	if s.count < 2 {
		return order.Value{}
	}
	high, low := w.query.probe, w.query.probe
	high.part, low.part = squareHigh, squareLow
	squares := w.reader.summarize(high, w.span).bigSum()
	squares.Add(squares.Lsh(squares, squareLowBits), w.reader.summarize(low, w.span).bigSum())

	sum := s.bigSum()
	variance := squares.Sub(squares.Mul(squares, big.NewInt(s.count)), sum.Mul(sum, sum))
	root := variance.Sqrt(variance.Quo(variance, big.NewInt(s.count*(s.count-1))))
	if !root.IsInt64() {
		return order.Value{}
	}
	return fromMillionths(root.Int64())
}

// fraudRate counts young orders without a label too. Frauds are reported long before
// silence proves an order genuine, so among known orders alone nearly all are frauds.
func fraudRate(w window) order.Value {
	rate, err := order.Int(w.of(fraud, w.span).count).Div64(uint64(w.of(silent|genuine|fraud, w.span).count))
	if err != nil {
		return order.Value{} // no order went through or is labelled
	}
	return number(rate.RoundBank(Decimals))
}
