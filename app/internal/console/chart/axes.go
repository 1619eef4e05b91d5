package chart

import "math"

// frame draws the axes, and returns the value at their top.
func (s Steps) frame(highest float64) (d drawing, top float64) {
	const labels = 5
	d = drawing{Title: s.Title, Legend: s.Series}
	step, steps := scale(max(highest, s.Reach))
	for i := range steps + 1 {
		d.YTicks = append(d.YTicks, tick{100 - 100*float64(i)/float64(steps), s.Tick(step * float64(i))})
	}
	width, every := 100/float64(len(s.Labels)), (len(s.Labels)+labels-1)/labels
	for i, label := range s.Labels {
		d.Zones = append(d.Zones, box{X: float64(i) * width, W: width, Text: s.Readouts[i]})
		if i%every == every/2 {
			d.XTicks = append(d.XTicks, tick{(float64(i) + 0.5) * width, label})
		}
	}
	return d, step * float64(steps)
}

// scale returns a round, whole step, and how many of them reach the value: at most four.
func scale(highest float64) (step float64, steps int) {
	for power := 1.0; ; power *= 10 {
		for _, factor := range []float64{1, 2, 2.5, 5} {
			step = factor * power
			if step == math.Trunc(step) && 4*step >= highest {
				return step, max(1, int(math.Ceil(highest/step)))
			}
		}
	}
}

func (s Steps) highest() (top float64) {
	for _, series := range s.Series {
		top = max(top, highest(series.Values))
	}
	return top
}

func highest(values []float64) (top float64) {
	for _, v := range values {
		if v > top { // never a NaN
			top = v
		}
	}
	return top
}
