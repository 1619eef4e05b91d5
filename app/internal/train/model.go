package train

import (
	"cmp"
	"context"
	"slices"

	"sluice/app/internal/backtest"
)

const (
	maxSteps = 40
	// minGain is the least log-likelihood that a step must add. The best of
	// a few hundred useless cuts rarely adds as much by chance.
	minGain = 4
	// minBinOrders keeps a bin from resting on one or two orders.
	minBinOrders = 5
	// triedPerRound is how many of the most promising steps get a full regression.
	triedPerRound = 6
)

// model is a logistic regression on steps. It grows by the step that helps most
// given all the others, so bins follow the labels, and a feature that only
// repeats another gets none.
type model struct {
	steps   []step
	weights []float64 // the intercept, then one for each step
	loss    float64
	groups  []group
	groupOf []int32 // by order; leftOut for an unlabelled one
}

const leftOut = -1

func fit(ctx context.Context, grids []*grid, truths []backtest.Truth) (*model, error) {
	m := &model{weights: []float64{0}, groups: []group{{terms: []int{0}}}, groupOf: make([]int32, len(truths))}
	for i, truth := range truths {
		if truth == backtest.Unknown {
			m.groupOf[i] = leftOut
		} else {
			m.groups[0].add(truth)
		}
	}
	m.loss = regress(m.groups, m.weights)
	for len(m.steps) < maxSteps && ctx.Err() == nil {
		best := m
		for _, s := range m.propose(grids, truths) {
			if next := m.with(s, truths); next.loss < min(best.loss, m.loss-minGain) {
				best = next
			}
		}
		if best == m {
			break
		}
		m = best
	}
	return m, ctx.Err()
}

func (g *group) add(truth backtest.Truth) {
	g.orders++
	if truth == backtest.Fraud {
		g.frauds++
	}
}

// with returns the model refitted with one more step.
func (m *model) with(s step, truths []backtest.Truth) *model {
	next := &model{
		steps:   append(slices.Clip(m.steps), s),
		weights: slices.Concat(m.weights, []float64{0}),
		groupOf: slices.Clone(m.groupOf),
	}
	// The step splits each group in two. halves holds each half's new index plus one, or zero if it is empty.
	halves := make([]int32, 2*len(m.groups))
	for i, old := range m.groupOf {
		if old == leftOut {
			continue
		}
		half, covered := &halves[2*old], s.covers(s.grid.cells[i])
		if covered {
			half = &halves[2*old+1]
		}
		if *half == 0 {
			terms := m.groups[old].terms
			if covered {
				terms = append(slices.Clip(terms), len(m.weights))
			}
			next.groups = append(next.groups, group{terms: terms})
			*half = int32(len(next.groups))
		}
		next.groupOf[i] = *half - 1
		next.groups[*half-1].add(truths[i])
	}
	next.loss = regress(next.groups, next.weights)
	return next
}

// residual sums, over some orders, the actual minus the expected frauds, and the variance.
type residual struct{ orders, excess, variance float64 }

func (r residual) plus(o residual, times float64) residual {
	return residual{r.orders + times*o.orders, r.excess + times*o.excess, r.variance + times*o.variance}
}

// estimatedGain is about how much log-likelihood the orders would gain from a weight of their own.
// Adding 1 damps it for rare frauds, where this second-order estimate is far too high.
func (r residual) estimatedGain() float64 { return r.excess * r.excess / (r.variance + 1) }

type proposal struct {
	step
	gain float64
}

// propose returns the most promising steps, each of which cuts a bin in two.
func (m *model) propose(grids []*grid, truths []backtest.Truth) (steps []step) {
	expected := make([]float64, len(m.groups))
	for i := range m.groups {
		expected[i] = probability(m.groups[i].logOdds(m.weights))
	}
	var all []proposal
	for _, g := range grids {
		cells := make([]residual, g.size())
		for i, group := range m.groupOf {
			if group == leftOut {
				continue
			}
			p, cell := expected[group], &cells[g.cells[i]]
			*cell = cell.plus(residual{1, -p, p * (1 - p)}, 1)
			if truths[i] == backtest.Fraud {
				cell.excess++
			}
		}
		bounds := m.bounds(g)
		for i := 1; i < len(bounds); i++ {
			if p := bestCut(g, cells, bounds[i-1], bounds[i]); p.gain > 0 {
				all = append(all, p)
			}
		}
	}
	slices.SortStableFunc(all, func(a, b proposal) int { return cmp.Compare(b.gain, a.gain) })
	for _, p := range all[:min(len(all), triedPerRound)] {
		steps = append(steps, p.step)
	}
	return steps
}

// bounds returns the first cell of each of a grid's bins, and then its size.
// Absent values share the lowest bin until a step separates them.
func (m *model) bounds(g *grid) []int {
	bounds := []int{absentCell, g.size()}
	for _, s := range m.steps {
		if s.grid == g {
			bounds = append(bounds, max(int(s.from), absentCell+1))
		}
	}
	slices.Sort(bounds)
	return bounds
}

func bestCut(g *grid, cells []residual, from, to int) (best proposal) {
	var whole, below residual
	for _, cell := range cells[from:to] {
		whole = whole.plus(cell, 1)
	}
	for cut := from + 1; cut < to; cut++ {
		below = below.plus(cells[cut-1], 1)
		above := whole.plus(below, -1)
		gain := below.estimatedGain() + above.estimatedGain() - whole.estimatedGain()
		if gain > best.gain && min(below.orders, above.orders) >= minBinOrders {
			best = proposal{step{g, uint16(cut)}, gain}
			if cut == absentCell+1 {
				best.from = absentCell
			}
		}
	}
	return best
}
