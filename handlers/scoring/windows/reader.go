package windows

import "sluice/handlers/order"

// An index costs about as much to build as this many scans, so a log gets one
// once it has been scanned that often. Below minIndexed orders a scan is about as fast.
// A log that is long enough to be pinned is sure to be asked again.
const (
	scansPerIndex = 8
	minIndexed    = 384
)

// reader computes the features of one order at a time, and reuses its buffers.
type reader struct {
	log *log
	// For a log without an index: the orders within reach, and the answers so far.
	near    []nearby
	answers []answer
	seen    table
}

type nearby struct {
	time     int64
	position int32
	state    state
}

type answer struct {
	probe probe
	times span
	summary
}

// answer computes a shape's features for one order, from the orders that were added before
// it, with all that is known of them by now. So concurrent orders see each count once.
func (r *reader) answer(l *log, own int, subject *Subject, values []order.Value) {
	at := subject.time()
	l.scans++
	if l.index == nil && (l.scans > scansPerIndex && len(l.rows) >= minIndexed || len(l.rows) >= minPinned) {
		l.index = &index{log: l}
	}
	r.log = l
	if l.index != nil {
		l.index.seek(own, at)
	} else {
		r.gather(own, subject)
	}
	r.fill(true, subject, values)
	if l.index != nil {
		l.index.seek(own+1, at)
	} else {
		row := &l.rows[own]
		r.near = append(r.near, nearby{row.time, row.added, l.stateOf(row, at)})
	}
	r.fill(false, subject, values)
}

func (r *reader) gather(n int, subject *Subject) {
	at, reach := subject.time(), subject.window(r.log.shape.retention)
	r.near = r.near[:0]
	for i := range n {
		if row := &r.log.rows[i]; reach.holds(row.time) {
			r.near = append(r.near, nearby{row.time, row.added, r.log.stateOf(row, at)})
		}
	}
}

func (r *reader) fill(previous bool, subject *Subject, values []order.Value) {
	r.answers = r.answers[:0]
	for i := range r.log.shape.queries {
		if q := &r.log.shape.queries[i]; q.Previous == previous {
			values[q.slot] = q.Agg.value(window{r, q, subject.time(), subject.window(q.Window)})
		}
	}
}

func (r *reader) summarize(p probe, times span) summary {
	if times.empty() {
		return summary{}
	}
	if r.log.index != nil {
		return r.log.index.trackOf(p).summarize(times)
	}
	// A count, a mean and a maximum of one window share a scan.
	for i := range r.answers {
		if a := &r.answers[i]; a.times == times && a.probe == p {
			return a.summary
		}
	}
	r.answers = append(r.answers, answer{p, times, r.scan(&p, times)})
	return r.answers[len(r.answers)-1].summary
}

func (r *reader) scan(p *probe, times span) (s summary) {
	if p.distinct != 0 {
		r.seen.reset(len(r.near))
	}
	for i := range r.near {
		n := &r.near[i]
		if !times.holds(n.time) || !p.takes(n.state) {
			continue
		}
		value := p.read(r.log.at(int(n.position)))
		if value != absent && (p.distinct == 0 || r.firstSight(p, n.position, value)) {
			s.add(value)
		}
	}
	return s
}

func (r *reader) firstSight(p *probe, position int32, value int64) bool {
	slot := r.seen.find(uint64(value), func(position int) uint64 { return uint64(p.read(r.log.at(position))) })
	first := *slot == 0
	*slot = position + 1
	return first
}
