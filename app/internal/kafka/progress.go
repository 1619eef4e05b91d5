package kafka

// Bounds on what one partition has in memory, whatever the backlog.
const (
	maxInFlight      = 8192
	maxInFlightBytes = 4 << 20
)

// position is a record's place in the partition that it was read from. A replay's Origin is that of the original record.
type position struct {
	partition *partition
	offset    int64
	bytes     int
	finished  bool
}

// progress tracks one partition's delivered records, which finish in any
// order. Only the unbroken prefix may be committed.
type progress struct {
	pending []*position // by offset; offsets have gaps
	bytes   int
}

func (p *progress) full() bool { return len(p.pending) >= maxInFlight || p.bytes >= maxInFlightBytes }

func (p *progress) deliver(r *position) {
	p.pending = append(p.pending, r)
	p.bytes += r.bytes
}

// advance drops the finished prefix. If there was one, it returns the offset to commit.
func (p *progress) advance() (next int64, moved bool) {
	for len(p.pending) > 0 && p.pending[0].finished {
		next, moved = p.pending[0].offset+1, true
		p.bytes -= p.pending[0].bytes
		p.pending[0] = nil
		p.pending = p.pending[1:]
	}
	return next, moved
}
