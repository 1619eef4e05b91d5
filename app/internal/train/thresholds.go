package train

import (
	"maps"
	"math"
	"slices"
)

// declineOdds are the odds of fraud from which an order is declined without review.
const declineOdds = 9

// Thresholds are suggested scores, with the shares of the training orders that they give.
type Thresholds struct {
	Review      int64   `json:"review"`
	Decline     int64   `json:"decline"`
	ReviewRate  float64 `json:"review_rate"`
	DeclineRate float64 `json:"decline_rate"`
}

// thresholds sends as many orders to review as the rate allows, but never an
// ordinary one. Unknown orders count here, since they too take an analyst's time.
func (c *scorecard) thresholds(reviewRate float64) Thresholds {
	decline := max(1, toPoints(math.Log(declineOdds)-c.base))
	t, all := Thresholds{Review: decline, Decline: decline}, float64(len(c.scores))
	orders := map[int64]int{}
	for _, score := range c.scores {
		orders[score]++
	}
	var declined, reviewed int
	for _, score := range slices.Backward(slices.Sorted(maps.Keys(orders))) {
		if score >= decline {
			declined += orders[score]
			continue
		}
		if score <= 0 || float64(reviewed+orders[score])/all > reviewRate {
			break
		}
		t.Review, reviewed = score, reviewed+orders[score]
	}
	t.ReviewRate, t.DeclineRate = float64(reviewed)/all, float64(declined)/all
	return t
}
