package windows

import (
	"maps"
	"math"
	"math/bits"
	"slices"

	"github.com/quagmt/udecimal"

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

// Aggregate turns the orders of a window into one value.
type Aggregate struct {
	Name  string
	Input Input
	value func(summary) order.Value
}

var aggregates = map[string]Aggregate{
	"count":    {Input: NoInput, value: summary.countValue},
	"distinct": {Input: AnyInput, value: summary.countValue}, // its summary holds each value once
	"sum":      {Input: NumberInput, value: summary.sumValue},
	"mean":     {Input: NumberInput, value: summary.meanValue},
	"max":      {Input: NumberInput, value: summary.maxValue},
}

// AggregateNamed returns the aggregate that a rules file means by name.
func AggregateNamed(name string) (Aggregate, bool) {
	agg, ok := aggregates[name]
	agg.Name = name
	return agg, ok
}

// AggregateNames lists the aggregates.
func AggregateNames() []string { return slices.Sorted(maps.Keys(aggregates)) }

// Decimals is the precision of numbers in a window. They are held as whole
// millionths, so sums are exact.
const Decimals = 6

// absent marks a column that the order has no value for.
const absent = math.MinInt64

// millionths packs a number. One too large to pack counts as the largest.
func millionths(v order.Value) int64 {
	if v.Kind != order.Number {
		return absent
	}
	n, err := v.Number.RoundBank(Decimals).Mul64(1e6).Int64()
	if err != nil || n == absent {
		return int64(v.Number.Sign()) * math.MaxInt64
	}
	return n
}

// summary is all that any aggregate needs of a set of numbers. Summaries of
// disjoint sets merge, which lets an index answer for a window in one descent.
type summary struct {
	count int64
	sumHi int64
	sumLo uint64
	min   int64
	max   int64
}

func (s *summary) add(n int64) {
	s.merge(summary{count: 1, sumHi: n >> 63, sumLo: uint64(n), min: n, max: n})
}

func (s *summary) merge(o summary) {
	if o.count == 0 {
		return
	}
	if s.count == 0 {
		*s = o
		return
	}
	s.min, s.max = min(s.min, o.min), max(s.max, o.max)
	var carry uint64
	s.sumLo, carry = bits.Add64(s.sumLo, o.sumLo, 0)
	s.sumHi += o.sumHi + int64(carry)
	s.count += o.count
}

func (s summary) sum() udecimal.Decimal {
	hi, lo, negative := uint64(s.sumHi), s.sumLo, s.sumHi < 0
	if negative {
		var borrow uint64
		lo, borrow = bits.Sub64(0, lo, 0)
		hi, _ = bits.Sub64(0, hi, borrow)
	}
	sum, _ := udecimal.NewFromHiLo(negative, hi, lo, Decimals) // fails only on a precision over 19
	return sum
}

func (s summary) countValue() order.Value { return order.NumberValue(order.Int(s.count)) }

func (s summary) sumValue() order.Value { return number(s.sum()) }

func (s summary) meanValue() order.Value {
	mean, err := s.sum().Div64(uint64(s.count))
	if err != nil {
		return order.Value{} // an empty window has no mean
	}
	return number(mean.RoundBank(Decimals))
}

func (s summary) maxValue() order.Value {
	if s.count == 0 {
		return order.Value{}
	}
	return number(udecimal.MustFromInt64(s.max, Decimals))
}

func number(d udecimal.Decimal) order.Value { return order.NumberValue(order.Decimal{Decimal: d}) }
