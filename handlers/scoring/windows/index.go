package windows

import (
	"math"
	"time"
)

// index answers for any window of a long log in logarithmic time. It reflects
// the first n entries, and steps either way to the prefix that is asked about.
type index struct {
	n             int
	tracks        []track
	columns       []int // of each track
	trackOf       []int // of each query
	bytesPerEntry int
}

// track holds one column's values by event time.
type track interface {
	// change adds a value, or removes it again.
	change(at, value int64, add bool)
	summarize(window span) summary
}

func newIndex(s *shape) *index {
	type purpose struct {
		column int
		window time.Duration
	}
	x, shared := &index{}, map[purpose]int{}
	for _, q := range s.queries {
		p, t, trees := purpose{column: q.column}, track(&numbers{}), 1
		if q.Agg.Input == AnyInput {
			p.window, t, trees = q.Window, &runs{length: (q.Window + Lookahead).Microseconds()}, 3
		}
		if _, ok := shared[p]; !ok {
			shared[p] = len(x.tracks)
			x.tracks, x.columns = append(x.tracks, t), append(x.columns, q.column)
			x.bytesPerEntry += trees * treeBytesPerPoint
		}
		x.trackOf = append(x.trackOf, shared[p])
	}
	return x
}

func (x *index) seek(l *log, n int) {
	for ; x.n < n; x.n++ {
		x.step(l, x.n, true)
	}
	for ; x.n > n; x.n-- {
		x.step(l, x.n-1, false)
	}
}

func (x *index) step(l *log, position int, forward bool) {
	link := l.link[position]
	if link == 0 {
		return
	}
	if link < 0 {
		position, forward = int(-link-1), !forward
	}
	e := l.at(position)
	for i, t := range x.tracks {
		if value := e.value(x.columns[i]); value != absent {
			t.change(e.time(), value, forward)
		}
	}
}

// numbers serves every aggregate whose summaries merge.
type numbers struct{ byTime tree }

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
