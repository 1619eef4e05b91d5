package train

import (
	"fmt"
	"math"
	"slices"
	"strconv"

	"sluice/app/internal/backtest"
	"sluice/handlers/order"
)

// pointsPerDoubling is how many points double the odds of fraud.
const pointsPerDoubling = 20

func toPoints(logOdds float64) int64 {
	return int64(math.Round(logOdds * pointsPerDoubling / math.Ln2))
}

// Bin is one range of one feature, and its points.
type Bin struct {
	Feature string `json:"feature"`
	When    string `json:"when"`
	Points  int64  `json:"points"`
	Orders  int    `json:"orders" doc:"The known training orders in it."`
	Frauds  int    `json:"frauds"`

	reason string // the range, for a reason
}

// scorecard is a model in whole points. The largest bin of each feature has
// no points and is left out, so an ordinary order scores zero.
type scorecard struct {
	bins []Bin
	// base is the log-odds of fraud at a score of zero.
	base   float64
	scores []int64 // by order
}

func (m *model) scorecard(grids []*grid, truths []backtest.Truth) *scorecard {
	c := &scorecard{base: m.weights[0], scores: make([]int64, len(truths))}
	for _, g := range grids {
		// In rules, an absent value is in no range, so it always has a bin of its own.
		bounds := slices.Compact(slices.Insert(m.bounds(g), 1, absentCell+1))
		bins, binOf := make([]Bin, len(bounds)-1), make([]int, g.size())
		for i := range bins {
			bins[i] = g.describe(bounds[i], bounds[i+1])
			for cell := bounds[i]; cell < bounds[i+1]; cell++ {
				binOf[cell] = i
			}
		}
		for i, cell := range g.cells {
			bins[binOf[cell]].add(truths[i])
		}
		largest := slices.Index(bins, slices.MaxFunc(bins, func(a, b Bin) int { return a.Orders - b.Orders }))
		usual := m.weightAt(g, bounds[largest])
		c.base += usual
		for i := range bins {
			// A bin without training orders gets no points.
			if points := toPoints(m.weightAt(g, bounds[i]) - usual); points != 0 && bins[i].Orders > 0 {
				bins[i].Points = points
				c.bins = append(c.bins, bins[i])
			}
		}
		for i, cell := range g.cells {
			c.scores[i] += bins[binOf[cell]].Points
		}
	}
	return c
}

func (b *Bin) add(truth backtest.Truth) {
	if truth != backtest.Unknown {
		b.Orders++
	}
	if truth == backtest.Fraud {
		b.Frauds++
	}
}

func (m *model) weightAt(g *grid, cell int) (sum float64) {
	for i, s := range m.steps {
		if s.grid == g && s.covers(uint16(cell)) {
			sum += m.weights[i+1]
		}
	}
	return sum
}

// describe returns the bin for the cells in [from, to), with its condition and reason.
func (g *grid) describe(from, to int) Bin {
	bin := func(when, reason string) Bin {
		return Bin{Feature: g.name, When: when, reason: g.name + " is " + reason}
	}
	start := func(cell int) string { return strconv.FormatFloat(g.cuts[cell-2], 'f', -1, 64) }
	lowest, highest := from == absentCell+1, to == g.size()
	switch {
	case from == absentCell:
		return bin("missing("+g.name+")", "absent")
	case lowest && highest:
		return bin("not missing("+g.name+")", "present")
	case g.holdsOnly(order.Bool):
		truth := strconv.FormatBool(!lowest && g.cuts[from-2] > 0)
		return bin(g.name+" == "+truth, truth)
	case lowest:
		return bin(g.name+" < "+start(to), "below "+start(to))
	case highest:
		return bin(g.name+" >= "+start(from), start(from)+" or more")
	default:
		return bin(fmt.Sprintf("%s <= %s < %s", start(from), g.name, start(to)), fmt.Sprintf("from %s to below %s", start(from), start(to)))
	}
}
