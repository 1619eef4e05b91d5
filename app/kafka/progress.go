package kafka

import (
	"cmp"
	"slices"
	"sync"
)

// Bounds on what one partition has in memory, whatever the backlog.
const (
	maxInFlight      = 4096
	maxInFlightBytes = 4 << 20
)

// progress tracks one partition's delivered offsets, which lanes finish in any
// order. Only the unbroken prefix may be committed.
type progress struct {
	mu      sync.Mutex
	pending []delivered // by offset; offsets have gaps
	bytes   int
	// room is signalled when pending shrinks.
	room chan struct{}
}

type delivered struct {
	offset int64
	bytes  int
	done   bool
}

func newProgress() *progress { return &progress{room: make(chan struct{}, 1)} }

// admit records a delivery, unless too much is in flight.
func (p *progress) admit(offset int64, bytes int) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.pending) >= maxInFlight || p.bytes >= maxInFlightBytes {
		return false
	}
	p.pending = append(p.pending, delivered{offset: offset, bytes: bytes})
	p.bytes += bytes
	return true
}

// finish records an acknowledgement. If that lengthens the prefix, it returns
// the offset to commit.
func (p *progress) finish(offset int64) (next int64, moved bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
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
	if moved {
		select {
		case p.room <- struct{}{}:
		default:
		}
	}
	return next, moved
}
