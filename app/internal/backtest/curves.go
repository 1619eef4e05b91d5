package backtest

import (
	"maps"
	"slices"
)

const (
	maxCurvePoints = 200
	maxBands       = 40
)

// CurvePoint is what a threshold would catch.
type CurvePoint struct {
	Threshold int64 `json:"threshold" doc:"It catches this score and all above."`
	Counts
	Precision float64 `json:"precision"`
	Recall    float64 `json:"recall"`

	PrecisionRange Range `json:"precision_range"`
	RecallRange    Range `json:"recall_range"`
}

// ScoreBand counts the orders with a score from From to To, both included.
type ScoreBand struct {
	From int64 `json:"from"`
	To   int64 `json:"to"`
	Counts
}

// histogram counts orders by score.
type histogram map[int64]Counts

func (h histogram) add(t *Trial) {
	c := h[t.Score]
	c.add(t.Truth)
	h[t.Score] = c
}

// moved returns the histogram with some of its orders given more points.
func (h histogram) moved(some histogram, points int64) histogram {
	h = maps.Clone(h)
	for score, c := range some {
		h[score] = h[score].plus(c, -1)
		h[score+points] = h[score+points].plus(c, 1)
	}
	return h
}

// curve has a point for each score of a known order, and none without a fraud.
func (h histogram) curve() []CurvePoint {
	points := []CurvePoint{}
	var above Counts
	for _, score := range slices.Backward(slices.Sorted(maps.Keys(h))) {
		above = above.plus(h[score], 1)
		if h[score].Fraud+h[score].Genuine > 0 {
			points = append(points, CurvePoint{Threshold: score, Counts: above, Precision: *ratio(above.Fraud, above.Fraud+above.Genuine)})
		}
	}
	if above.Fraud == 0 {
		return points[:0]
	}
	for i := range points {
		p := &points[i]
		p.Recall = *ratio(p.Fraud, above.Fraud)
		p.PrecisionRange = *p.precisionRange()
		p.RecallRange = *p.recallRange(above)
	}
	return points
}

// averagePrecision is not interpolated, and equal scores form one threshold.
func averagePrecision(curve []CurvePoint) (sum float64) {
	recall := 0.0
	for _, p := range curve {
		sum, recall = sum+(p.Recall-recall)*p.Precision, p.Recall
	}
	return sum
}

// thin keeps points at even steps along the curve, and both its ends.
func thin(curve []CurvePoint) []CurvePoint {
	if len(curve) <= maxCurvePoints {
		return curve
	}
	along := make([]float64, len(curve))
	for i := 1; i < len(curve); i++ {
		drop := curve[i-1].Precision - curve[i].Precision
		along[i] = along[i-1] + curve[i].Recall - curve[i-1].Recall + max(drop, -drop)
	}
	last := len(curve) - 1
	kept := []CurvePoint{curve[0]}
	step := along[last] / (maxCurvePoints - 2)
	at := 0.0
	for i := 1; i < last; i++ {
		if along[i] > at+step {
			kept = append(kept, curve[i])
			at = along[i]
		}
	}
	return append(kept, curve[last])
}

func (h histogram) bands() []ScoreBand {
	scores := slices.Sorted(maps.Keys(h))
	if len(scores) == 0 {
		return []ScoreBand{}
	}
	low, spread := scores[0], scores[len(scores)-1]-scores[0]
	width := spread/maxBands + 1
	bands := make([]ScoreBand, spread/width+1)
	for i := range bands {
		bands[i].From, bands[i].To = low+int64(i)*width, low+int64(i+1)*width-1
	}
	for score, c := range h {
		band := &bands[(score-low)/width]
		band.Counts = band.plus(c, 1)
	}
	return bands
}
