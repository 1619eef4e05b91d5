package kafka

import (
	"cmp"
	"slices"
)

// Bounds on what one partition has in memory, whatever the backlog.
const (
	maxInFlight      = 8192
	maxInFlightBytes = 4 << 20
)

// progress tracks one partition's delivered offsets, which lanes finish in any
// order. Only the unbroken prefix may be committed.
type progress struct {
	pending []delivered // by offset; offsets have gaps
	bytes   int
}

type delivered struct {
	offset int64
	bytes  int
	done   bool
}

// full reports whether more than the given part of a bound is in use.
func (p *progress) full(part float64) bool {
	return float64(len(p.pending)) >= part*maxInFlight || float64(p.bytes) >= part*maxInFlightBytes
}

func (p *progress) deliver(offset int64, bytes int) {
	p.pending = append(p.pending, delivered{offset: offset, bytes: bytes})
	p.bytes += bytes
}

// finish records an acknowledgement. If that lengthens the prefix, it returns
// the offset to commit.
func (p *progress) finish(offset int64) (next int64, moved bool) {
	i, found := slices.BinarySearchFunc(p.pending, offset, func(d delivered, offset int64) int { return cmp.Compare(d.offset, offset) })
	if !found {
		return 0, false
	}
	p.pending[i].done = true
	for len(p.pending) > 0 && p.pending[0].done {
		next, moved = p.pending[0].offset+1, true
		p.bytes -= p.pending[0].bytes
		p.pending = p.pending[1:]
	}
	return next, moved
}
