package windows

import "math"

// track holds one probe's values by event time.
type track interface {
	// load fills an empty track with values by their times. It may overwrite them.
	load(values []point)
	// change adds a value, or removes it again.
	change(at, value int64, add bool)
	summarize(window span) summary
	points() int64
}

// numbers serves every aggregate whose summaries merge.
type numbers struct{ byTime tree }

func (t *numbers) load(values []point) { t.byTime = treeOf(values) }

func (t *numbers) change(at, value int64, add bool) { t.byTime.change(point{at, value}, add) }

func (t *numbers) summarize(window span) summary {
	return t.byTime.summarize(point{window.from + 1, math.MinInt64}, point{window.to, math.MaxInt64})
}

// runs counts distinct values in windows of one length. A run is a series of
// sightings of one value, each less than that length after the last. A window
// can neither fall between two sightings of a run nor touch two runs of a value,
// so its distinct values are the runs begun by its end less those over by its start.
type runs struct {
	length       int64
	sightings    tree // by value, then time
	starts, ends tree
}

func (t *runs) load(values []point) {
	for i, p := range values {
		values[i] = point{p.value, p.key}
	}
	t.sightings = treeOf(values)
	apart := func(a, b point) bool { return a.key != b.key || b.value-a.value >= t.length }
	var starts, ends []point
	for i, p := range values {
		if i == 0 || apart(values[i-1], p) {
			starts = append(starts, point{key: p.value})
		}
		if i == len(values)-1 || apart(p, values[i+1]) {
			ends = append(ends, point{key: p.value})
		}
	}
	t.starts, t.ends = treeOf(starts), treeOf(ends)
}

func (t *runs) change(at, value int64, add bool) {
	if !add {
		t.sightings.change(point{value, at}, false)
	}
	before := t.sightings.summarize(point{value, at - t.length + 1}, point{value, at})
	after := t.sightings.summarize(point{value, at + 1}, point{value, at + t.length - 1})
	if add {
		t.sightings.change(point{value, at}, true)
	}
	if before.count > 0 && after.count > 0 && after.min-before.max < t.length {
		return // inside a run that holds together without it
	}
	if before.count > 0 {
		t.ends.change(point{key: before.max}, !add)
	} else {
		t.starts.change(point{key: at}, add)
	}
	if after.count > 0 {
		t.starts.change(point{key: after.min}, !add)
	} else {
		t.ends.change(point{key: at}, add)
	}
}

func (t *runs) summarize(window span) summary {
	first := point{key: math.MinInt64}
	begun := t.starts.summarize(first, point{key: window.to})
	over := t.ends.summarize(first, point{key: window.from})
	return summary{count: begun.count - over.count}
}

func (t *numbers) points() int64 { return t.byTime.sum.count }

func (t *runs) points() int64 { return t.sightings.sum.count + t.starts.sum.count + t.ends.sum.count }
