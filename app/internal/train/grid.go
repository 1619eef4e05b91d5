package train

import (
	"math"
	"slices"
	"sort"
	"strconv"

	"sluice/app/internal/backtest"
)

const (
	evenCuts  = 32
	fraudCuts = 200
	// cutDigits keeps bounds readable.
	cutDigits = 3
)

// grid is a column cut into fine cells, of which bins are made. Cell 0 is for an
// absent value, cell 1 is below the first cut, and cell i+2 starts at cuts[i].
type grid struct {
	*column
	cuts  []float64
	cells []uint16 // by order
}

const absentCell = 0

func (g *grid) size() int { return len(g.cuts) + 2 }

// newGrid cuts at quantiles of all values, at quantiles of the frauds, and ever more finely
// towards both ends. Even quantiles alone would lump the few frauds into the top cell.
func newGrid(c *column, truths []backtest.Truth) *grid {
	var all, frauds []float64
	for i, v := range c.values {
		if math.IsNaN(v) || truths[i] == backtest.Unknown {
			continue
		}
		all = append(all, v)
		if truths[i] == backtest.Fraud {
			frauds = append(frauds, v)
		}
	}
	slices.Sort(all)
	slices.Sort(frauds)
	g := &grid{column: c, cuts: slices.Concat(quantiles(all, evenCuts), quantiles(frauds, fraudCuts))}
	for tail := len(all) / evenCuts; tail > 0; tail /= 2 {
		g.cuts = append(g.cuts, all[tail], all[len(all)-tail])
	}
	for i, cut := range g.cuts {
		g.cuts[i], _ = strconv.ParseFloat(strconv.FormatFloat(cut, 'e', cutDigits-1, 64), 64) // rounds to cutDigits
	}
	slices.Sort(g.cuts)
	g.cuts = slices.Compact(g.cuts)

	g.cells = make([]uint16, len(c.values))
	for i, v := range c.values {
		if !math.IsNaN(v) {
			g.cells[i] = uint16(1 + sort.Search(len(g.cuts), func(j int) bool { return g.cuts[j] > v }))
		}
	}
	return g
}

func quantiles(sorted []float64, n int) (values []float64) {
	for i := 0; i < n && len(sorted) > 0; i++ {
		values = append(values, sorted[i*(len(sorted)-1)/(n-1)])
	}
	return values
}

// step is one term of the regression. It is 1 from a cell upwards, or, if from is absentCell, for that cell alone.
type step struct {
	grid *grid
	from uint16
}

func (s step) covers(cell uint16) bool {
	if s.from == absentCell {
		return cell == absentCell
	}
	return cell >= s.from
}
