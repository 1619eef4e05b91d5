// Package train learns points from labelled orders, and writes them as ordinary rules.
package train

import (
	"math"

	"sluice/app/internal/backtest"
	"sluice/handlers/order"
)

// sample is the orders to learn from, by column.
type sample struct {
	columns []column
	truths  []backtest.Truth
}

// column is one feature's values. NaN is absent, and true and false are 1 and 0.
type column struct {
	name   string
	values []float64
	kinds  uint8 // a bit for each order.Kind seen
}

func newSample(features []string) *sample {
	s := &sample{columns: []column{{name: "amount"}}}
	for _, name := range features {
		s.columns = append(s.columns, column{name: name})
	}
	return s
}

func (s *sample) add(t *backtest.Trial) {
	s.truths = append(s.truths, t.Truth)
	var amount order.Value
	if t.Amount != nil {
		amount = order.NumberValue(*t.Amount)
	}
	s.columns[0].add(amount)
	for i := 1; i < len(s.columns); i++ {
		s.columns[i].add(t.Features.Get(s.columns[i].name))
	}
}

// bytes estimates the memory of the values, and of the grids that are made from them.
func (s *sample) bytes() int64 { return int64(len(s.truths)) * int64(len(s.columns)) * 12 }

func (s *sample) count(truth backtest.Truth) (n int) {
	for _, t := range s.truths {
		if t == truth {
			n++
		}
	}
	return n
}

func (c *column) add(v order.Value) {
	number := math.NaN()
	switch {
	case v.Kind == order.Number:
		number = v.Number.InexactFloat64()
	case v.Kind == order.Bool && v.Bool:
		number = 1
	case v.Kind == order.Bool:
		number = 0
	}
	c.values = append(c.values, number)
	if v.Kind != order.Absent {
		c.kinds |= 1 << v.Kind
	}
}

func (c *column) holdsOnly(kind order.Kind) bool { return c.kinds == 1<<kind }
