package windows

import (
	"math"

	"sluice/handlers/order"
)

// An index costs about as much to build as this many scans, so a log earns one
// by being asked that often. Below minIndexed entries a scan is as fast.
const (
	scansPerIndex = 32
	minIndexed    = 256
)

// log is a worker's copy of one entity's log.
type log struct {
	shape *shape
	size  int // of one entry
	data  []byte
	// link says what each entry did. For an order that counts, it is the position
	// of its retraction, or never. For a retraction that took, it is the negative
	// of one more than the order's position. Zero means that the entry did nothing.
	link   []int32
	latest table // by identity, the last entry that counted

	scans   int
	index   *index
	scratch table
}

const never = math.MaxInt32

// reset empties the log, keeping its memory.
func (l *log) reset(s *shape) {
	*l = log{shape: s, size: s.entryBytes(), data: l.data[:0], link: l.link[:0], latest: l.latest, scratch: l.scratch}
	l.latest.reset(0)
}

func (l *log) len() int { return len(l.link) }

func (l *log) at(i int) entry { return l.data[i*l.size : (i+1)*l.size] }

// floor is the newest event time that trimming has dropped.
func (l *log) floor() int64 {
	if l.len() > 0 && l.at(0).kind() == trimmed {
		return l.at(0).time()
	}
	return math.MinInt64
}

// extend takes in entries that follow those already held.
func (l *log) extend(entries string) {
	l.data = append(l.data, entries...)
	total := len(l.data) / l.size
	if !l.latest.fits(total) {
		l.latest.reset(total)
		for i, link := range l.link {
			if link > 0 {
				*l.slot(l.at(i).id()) = int32(i) + 1
			}
		}
	}
	for i := l.len(); i < total; i++ {
		e, link := l.at(i), int32(0)
		slot := l.slot(e.id())
		counting := *slot != 0 && l.link[*slot-1] == never
		switch {
		case e.kind() == added && !counting:
			*slot, link = int32(i)+1, never
		case e.kind() == retracted && counting && l.at(int(*slot-1)).time() == e.time():
			l.link[*slot-1], link = int32(i), -*slot
		}
		l.link = append(l.link, link)
	}
}

func (l *log) slot(id uint64) *int32 {
	return l.latest.find(id, func(i int) uint64 { return l.at(i).id() })
}

// position returns where the order entered the log.
func (l *log) position(id uint64) (int, bool) {
	if l.len() == 0 {
		return 0, false
	}
	slot := *l.slot(id)
	return int(slot) - 1, slot != 0
}

// answer computes the shape's features for the order at a position, from the
// entries up to that one. Whatever was appended later, the answer stays the same.
func (l *log) answer(position int, at int64, values []order.Value) {
	if l.scans++; l.index == nil && l.scans > scansPerIndex && l.len() >= minIndexed {
		l.index = newIndex(l.shape)
	}
	for own, previous := range [...]bool{true, false} {
		for i := range l.shape.queries {
			if q := &l.shape.queries[i]; q.Previous == previous {
				values[q.slot] = q.Agg.value(l.summarize(i, position+own, windowAt(at, q.Window)))
			}
		}
	}
}

// summarize covers the orders that count after the first n entries.
func (l *log) summarize(queryIndex, n int, window span) summary {
	if l.index != nil {
		l.index.seek(l, n)
		return l.index.tracks[l.index.trackOf[queryIndex]].summarize(window)
	}
	q := &l.shape.queries[queryIndex]
	distinct := q.Agg.Input == AnyInput
	if distinct {
		l.scratch.reset(n)
	}
	var s summary
	for i, link := range l.link[:n] {
		e := l.at(i)
		if int(link) < n || !window.holds(e.time()) {
			continue
		}
		value := e.value(q.column)
		if value == absent {
			continue
		}
		if distinct {
			seen := l.scratch.find(uint64(value), func(i int) uint64 { return uint64(l.at(i).value(q.column)) })
			if *seen != 0 {
				continue
			}
			*seen = int32(i) + 1
		}
		s.add(value)
	}
	return s
}

// bytes estimates the memory held.
func (l *log) bytes() int {
	n := cap(l.data) + 4*(cap(l.link)+cap(l.latest)+cap(l.scratch))
	if l.index != nil {
		n += l.len() * l.index.bytesPerEntry
	}
	return n
}
