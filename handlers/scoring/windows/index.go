package windows

import "math"

// index answers for any window of a long log in logarithmic time. It reflects
// the first n rows and the labels known at its clock, and steps either way
// to the place that is asked about.
type index struct {
	log     *log
	n       int
	clock   int64
	applied []state // by row: how the tracks hold it
	probes  []probe
	tracks  []track

	labels tree // their rows, by when they became known
	// What the index has taken in of the log, and the rows that have changed since without an entry.
	labelsSeen, entriesSeen int
	changed                 []int
}

func (x *index) seek(n int, clock int64) {
	l := x.log
	for _, label := range l.labels[x.labelsSeen:] {
		x.labels.change(point{label.knownAt, int64(label.row)}, true)
	}
	x.applied = append(x.applied, make([]state, len(l.rows)-len(x.applied))...)

	from := min(x.n, n)
	to := max(x.n, n)
	times := span{min(x.clock, clock), max(x.clock, clock)}
	x.n, x.clock = n, clock
	for row := from; row < to; row++ {
		x.refresh(row)
	}
	for _, owner := range l.owner[x.entriesSeen:] {
		if owner != 0 {
			x.refresh(int(owner - 1))
		}
	}
	for _, row := range x.changed {
		x.refresh(row)
	}
	x.labelsSeen = len(l.labels)
	x.entriesSeen = l.len()
	x.changed = x.changed[:0]
	x.labels.each(point{times.from + 1, 0}, point{times.to, math.MaxInt64}, func(label point) { x.refresh(int(label.value)) })
}

func (x *index) refresh(row int) {
	was, is := x.applied[row], state{}
	if row < x.n {
		is = x.log.stateOf(&x.log.rows[row], x.clock)
	}
	x.applied[row] = is
	for i := range x.probes {
		if taken := x.probes[i].takes(is); taken != x.probes[i].takes(was) {
			x.change(i, row, taken)
		}
	}
}

func (x *index) change(track, row int, add bool) {
	if at, value := x.valueOf(&x.probes[track], row); value != absent {
		x.tracks[track].change(at, value, add)
	}
}

func (x *index) valueOf(p *probe, row int) (at, value int64) {
	r := &x.log.rows[row]
	return r.time, p.read(x.log.at(int(r.added)))
}

// trackOf builds a probe's track the first time that an aggregate asks for it.
func (x *index) trackOf(p probe) track {
	for i := range x.probes {
		if x.probes[i] == p {
			return x.tracks[i]
		}
	}
	var t track = &numbers{}
	if p.distinct != 0 {
		t = &runs{length: p.distinct}
	}
	x.probes = append(x.probes, p)
	x.tracks = append(x.tracks, t)
	values := make([]point, 0, len(x.applied))
	for row, state := range x.applied {
		if at, value := x.valueOf(&p, row); p.takes(state) && value != absent {
			values = append(values, point{at, value})
		}
	}
	t.load(values)
	return t
}

func (x *index) bytes() int {
	points := x.labels.sum.count
	for _, t := range x.tracks {
		points += t.points()
	}
	return int(points)*treeBytesPerPoint + 8*cap(x.applied)
}
