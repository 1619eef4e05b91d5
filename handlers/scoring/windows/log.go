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
	labels []label
	latest table // by identity, the last row

	scans int
	index *index
}

// row is one order in a log, with all that later entries have said of it.
type row struct {
	time      int64
	added     int32 // the position of its entry
	lastLabel int32 // plus one
	mask      uint32
	revision  uint32 // of the mask, or gone
}

// gone is the revision of an order that has been retracted.
const gone = math.MaxUint32

const noRow = -1

// label is one labelled entry.
type label struct {
	knownAt  int64
	rank     uint32
	row      int32
	previous int32 // the row's label before this one, plus one
}

// class says whether an order is known to be genuine or a fraud, as a bit.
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
	*l = log{shape: s, size: s.entryBytes(), data: l.data[:0], owner: l.owner[:0], rows: l.rows[:0], labels: l.labels[:0], latest: l.latest}
	l.latest.reset(0)
}

func (l *log) len() int { return len(l.owner) }

func (l *log) at(i int) entry { return l.data[i*l.size : (i+1)*l.size] }

// head returns the first entry, or nothing if the log is empty.
func (l *log) head() []byte { return l.data[:min(len(l.data), l.size)] }

func (l *log) floor() int64 { return floorOf(l.head()) }

func (l *log) overflowed() bool { return l.len() > 0 && l.at(0).kind() == overflowed }

// floorOf returns, from a log's first entry, the newest event time that trimming has dropped.
func floorOf[Bytes string | []byte](head Bytes) int64 {
	if len(head) == 0 || kind(head[kindOffset]) != trimmed && kind(head[kindOffset]) != overflowed {
		return math.MinInt64
	}
	return entry(head).time()
}

// overflowedIn reports whether a log with this first entry has lost orders of the window for lack of room.
func overflowedIn(head string, window span) bool {
	return len(head) > 0 && kind(head[kindOffset]) == overflowed && window.from < floorOf(head)
}

// extend takes in entries that follow those already held.
func extend[Bytes string | []byte](l *log, entries Bytes) {
	if len(l.data) == 0 {
		// With room to grow, or a long log would be copied several times as it is read, and again for its next entry.
		room := len(entries) / l.size * 9 / 8
		l.data = slices.Grow(l.data, room*l.size)
		l.owner = slices.Grow(l.owner, room)
		l.rows = slices.Grow(l.rows, room)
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
	if *slot == 0 || l.rows[*slot-1].revision == gone {
		if e.kind() != added {
			return 0
		}
		r := row{time: e.time(), added: position}
		if l.shape.detailed() {
			r.mask, r.revision = uint32(e.detail()), e.rank()
		}
		l.rows = append(l.rows, r)
		*slot = int32(len(l.rows))
		return *slot
	}
	r := &l.rows[*slot-1]
	switch {
	case e.kind() == retracted && e.time() == r.time:
		r.revision = gone
	case e.kind() == revised && e.rank() > r.revision:
		r.mask, r.revision = uint32(e.detail()), e.rank()
	case e.kind() == labelled && !l.hasLabel(r, e):
		l.addLabel(int(*slot-1), e.detail(), e.rank())
	default:
		return 0 // a copy, or older than what is known
	}
	return *slot
}

func (l *log) addLabel(row int, knownAt int64, rank uint32) {
	l.labels = append(l.labels, label{knownAt: knownAt, rank: rank, row: int32(row), previous: l.rows[row].lastLabel})
	l.rows[row].lastLabel = int32(len(l.labels))
}

func (l *log) hasLabel(r *row, e entry) bool {
	for i := r.lastLabel; i != 0; i = l.labels[i-1].previous {
		if l.labels[i-1].rank == e.rank() && l.labels[i-1].knownAt == e.detail() {
			return true
		}
	}
	return false
}

// setMask changes a row without an entry.
func (l *log) setMask(row int, mask uint32) {
	l.rows[row].mask = mask
	if l.index != nil {
		l.index.changed = append(l.index.changed, row)
	}
}

// stateOf says how an order counts, by the labels known at the clock.
func (l *log) stateOf(r *row, clock int64) state {
	if r.revision == gone {
		return state{}
	}
	var last *label
	for i := r.lastLabel; i != 0; i = l.labels[i-1].previous {
		this := &l.labels[i-1]
		if this.knownAt <= clock && (last == nil || this.knownAt > last.knownAt || this.knownAt == last.knownAt && this.rank > last.rank) {
			last = this
		}
	}
	switch {
	case last != nil && last.rank%2 == 1:
		return state{r.mask, fraud}
	case last != nil:
		return state{r.mask, genuine}
	case r.mask&stoppedBit != 0:
		return state{r.mask, unknown}
	}
	return state{r.mask, silent}
}

func (l *log) slot(id uint64) *int32 {
	return l.latest.find(id, func(row int) uint64 { return l.at(int(l.rows[row].added)).id() })
}

// find returns the row in which an order counts, or noRow.
func (l *log) find(id uint64) int {
	row := int(*l.slot(id)) - 1
	if row == noRow || l.rows[row].revision == gone {
		return noRow
	}
	return row
}

// has reports whether an order was ever added, even if it has been retracted.
func (l *log) has(id uint64) bool { return *l.slot(id) != 0 }

// bytes estimates the memory held.
func (l *log) bytes() int {
	n := cap(l.data) + 4*(cap(l.owner)+cap(l.latest)) + 24*(cap(l.rows)+cap(l.labels))
	if l.index != nil {
		n += l.index.bytes()
	}
	return n
}
