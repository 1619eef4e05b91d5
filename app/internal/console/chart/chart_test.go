package chart

import (
	"fmt"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func steps(series ...Series) Steps {
	n := len(series[0].Values)
	return Steps{Labels: make([]string, n), Readouts: make([]string, n), Series: series, Tick: func(v float64) string { return fmt.Sprint(v) }}
}

func TestTheAxisHoldsEveryValueAndWastesLittle(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 10_000 {
		value := math.Pow(10, random.Float64()*15)
		step, n := scale(value)
		require.LessOrEqual(t, n, 4, value)
		require.GreaterOrEqual(t, step*float64(n), value)
		require.Less(t, step*float64(n-1), value)
	}
}

func TestBarsStandOnEachOther(t *testing.T) {
	drawn := steps(Series{Tone: "low", Values: []float64{3}}, Series{Tone: "high", Values: []float64{1}}).Stacked()
	assert.Contains(t, drawn, `class="bar low" x="12.00%" y="25.00%" width="76.00%" height="75.00%"`)
	assert.Contains(t, drawn, `class="bar high" x="12.00%" y="0.00%" width="76.00%" height="25.00%"`)
}

func TestALineBreaksWhereThereIsNoValue(t *testing.T) {
	drawn := steps(Series{Values: []float64{0, 4, math.NaN(), 2}}).Lines()
	assert.Contains(t, drawn, `d="M12.50 100.00L12.50 100.00L37.50 0.00M87.50 50.00L87.50 50.00"`)
}

func TestACurveIsNotInterpolated(t *testing.T) {
	assert.Contains(t, Curve("", []Point{{X: 0.5, Y: 1}, {X: 1, Y: 0.25}}), `d="M0 0.00V0.00H50.00V75.00H100.00"`)
}
