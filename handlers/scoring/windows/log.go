package windows

import (
	"math"
	"slices"
)

// log is a worker's copy of one entity's log.
type log struct {
	shape *shape
	size  int // of one entry
	data  []byte
	// owner has, for each entry, one more than the row that it changed, or zero.
	owner  []int32
	rows   []row
	notes  []note
	latest table // by identity, the last row

	scans int
	index *index
}

// row is one order's stay in a log.
type row struct {
	time         int64
	added, until int32 // the positions of its entry and of its retraction
	lastNote     int32 // plus one
	mask         uint32
}

// note is a revision or a label.
type note struct {
	detail   int64
	rank     uint32
	position int32
	previous int32 // the row's note before this one, plus one
	kind     kind
}

const never = math.MaxInt32

// class is what is known of an order's honesty, as a bit.
type class uint8

const (
	silent  class = 1 << iota // it went through, and has no label
	unknown                   // it was stopped, and has no label
	genuine
	fraud
	anyClass = silent | unknown | genuine | fraud
)

// state is how an order counts. The zero state does not.
type state struct {
	mask  uint32
	class class
}

// reset empties the log, keeping its memory.
func (l *log) reset(s *shape) {
	*l = log{shape: s, size: s.entryBytes(), data: l.data[:0], owner: l.owner[:0], rows: l.rows[:0], notes: l.notes[:0], latest: l.latest}
	l.latest.reset(0)
}

func (l *log) len() int { return len(l.owner) }

func (l *log) at(i int) entry { return l.data[i*l.size : (i+1)*l.size] }

// floor is the newest event time that trimming has dropped.
func (l *log) floor() int64 {
	if l.len() > 0 && l.at(0).kind() == trimmed || l.overflowed() {
		return l.at(0).time()
	}
	return math.MinInt64
}

func (l *log) overflowed() bool { return l.len() > 0 && l.at(0).kind() == overflowed }

// extend takes in entries that follow those already held.
func extend[Bytes string | []byte](l *log, entries Bytes) {
	if len(l.data) == 0 {
		// With room to grow, or a long log would be copied several times as it is read, and again for its next entry.
		room := len(entries) / l.size * 9 / 8
		l.data, l.owner, l.rows = slices.Grow(l.data, room*l.size), slices.Grow(l.owner, room), slices.Grow(l.rows, room)
	}
	l.data = append(l.data, entries...)
	total := len(l.data) / l.size
	if most := len(l.rows) + total - l.len(); !l.latest.fits(most) {
		l.latest.reset(most)
		for i, r := range l.rows {
			*l.slot(l.at(int(r.added)).id()) = int32(i) + 1
		}
	}
	for i := l.len(); i < total; i++ {
		l.owner = append(l.owner, l.fold(int32(i), l.at(i)))
	}
}

// fold applies one entry, and returns its owner.
func (l *log) fold(position int32, e entry) int32 {
	slot := l.slot(e.id())
	if *slot == 0 || l.rows[*slot-1].until != never {
		if e.kind() != added {
			return 0
		}
		r := row{time: e.time(), added: position, until: never}
		if l.shape.detailed() {
			r.mask = uint32(e.detail())
		}
		l.rows = append(l.rows, r)
		*slot = int32(len(l.rows))
		return *slot
	}
	r := &l.rows[*slot-1]
	switch e.kind() {
	case retracted:
		if r.time != e.time() {
			return 0
		}
		r.until = position
	case revised, labelled:
		n := note{detail: e.detail(), rank: e.rank(), position: position, previous: r.lastNote, kind: e.kind()}
		if !l.isNews(r, n) {
			return 0
		}
		l.notes = append(l.notes, n)
		r.lastNote = int32(len(l.notes))
	default:
		return 0
	}
	return *slot
}

// isNews is false for a copy of a note, and for a revision that has been overtaken.
func (l *log) isNews(r *row, n note) bool {
	if n.kind == revised && n.rank <= l.at(int(r.added)).rank() {
		return false
	}
	for i := r.lastNote; i != 0; i = l.notes[i-1].previous {
		if old := &l.notes[i-1]; old.kind == n.kind && (n.kind == revised && old.rank >= n.rank || old.rank == n.rank && old.detail == n.detail) {
			return false
		}
	}
	return true
}

// stateOf says how an order counts after the first n entries, by the labels known at the clock.
func (l *log) stateOf(r *row, n int32, clock int64) state {
	if r.added >= n || r.until < n {
		return state{}
	}
	var revision, label *note
	for i := r.lastNote; i != 0; i = l.notes[i-1].previous {
		switch note := &l.notes[i-1]; {
		case note.position >= n:
		case note.kind == revised && revision == nil:
			revision = note
		case note.kind == labelled && note.detail <= clock:
			if label == nil || note.detail > label.detail || note.detail == label.detail && note.rank > label.rank {
				label = note
			}
		}
	}
	s := state{r.mask, silent}
	if revision != nil {
		s.mask = uint32(revision.detail)
	}
	switch {
	case label != nil && label.rank%2 == 1:
		s.class = fraud
	case label != nil:
		s.class = genuine
	case s.mask&stoppedBit != 0:
		s.class = unknown
	}
	return s
}

func (l *log) slot(id uint64) *int32 {
	return l.latest.find(id, func(row int) uint64 { return l.at(int(l.rows[row].added)).id() })
}

// find returns the order's latest row, or nil.
func (l *log) find(id uint64) *row {
	if slot := *l.slot(id); slot != 0 {
		return &l.rows[slot-1]
	}
	return nil
}

// bytes estimates the memory held.
func (l *log) bytes() int {
	n := cap(l.data) + 4*(cap(l.owner)+cap(l.latest)) + 24*(cap(l.rows)+cap(l.notes))
	if l.index != nil {
		n += l.index.bytes()
	}
	return n
}
