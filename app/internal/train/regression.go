package train

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
)

const (
	// ridge is the precision of a normal prior on each weight but the intercept.
	ridge     = 0.25
	maxNewton = 50
	tolerance = 1e-6
)

// group is the known orders for which the same terms hold, so that the
// regression cannot tell them apart. Term 0 is the intercept.
type group struct {
	terms          []int
	orders, frauds float64
}

func (g *group) logOdds(weights []float64) (sum float64) {
	for _, term := range g.terms {
		sum += weights[term]
	}
	return sum
}

func probability(logOdds float64) float64 { return 1 / (1 + math.Exp(-logOdds)) }

// loss is the negative log-likelihood plus the penalty.
func loss(groups []group, weights []float64) float64 {
	sum := ridge / 2 * floats.Dot(weights[1:], weights[1:])
	for i := range groups {
		z := groups[i].logOdds(weights)
		sum += groups[i].orders*(max(z, 0)+math.Log1p(math.Exp(-math.Abs(z)))) - groups[i].frauds*z
	}
	return sum
}

// regress improves the weights in place by Newton's method, and returns their loss.
func regress(groups []group, weights []float64) float64 {
	least := loss(groups, weights)
	for range maxNewton {
		direction, ok := newtonStep(groups, weights)
		if !ok {
			break
		}
		// A full step overshoots where a bin holds only frauds.
		before, next := least, slices.Clone(weights)
		for size := 1.0; size > tolerance && least == before; size /= 2 {
			if l := loss(groups, floats.AddScaledTo(next, weights, size, direction)); l < least {
				least = l
				copy(weights, next)
			}
		}
		if before-least < tolerance {
			break
		}
	}
	return least
}

func newtonStep(groups []group, weights []float64) ([]float64, bool) {
	n := len(weights)
	gradient, hessian := make([]float64, n), make([]float64, n*n)
	for term := 1; term < n; term++ {
		gradient[term], hessian[term*n+term] = -ridge*weights[term], ridge
	}
	for i := range groups {
		g := &groups[i]
		p := probability(g.logOdds(weights))
		for j, a := range g.terms {
			gradient[a] += g.frauds - g.orders*p
			for _, b := range g.terms[j:] {
				hessian[a*n+b] += g.orders * p * (1 - p)
			}
		}
	}
	var factors mat.Cholesky
	direction := mat.NewVecDense(n, nil)
	ok := factors.Factorize(mat.NewSymDense(n, hessian)) && factors.SolveVecTo(direction, mat.NewVecDense(n, gradient)) == nil
	return direction.RawVector().Data, ok
}
