package kafka

import "time"

// Records that trickle in are handled one by one, and each then pays for its own round trips. So a
// partition that is busy, but has no backlog, takes its records on a beat, and they travel together.
const (
	beat = 12 * time.Millisecond
	// busyGap is the mean time between a busy partition's records. A quieter one waits for
	// nothing, and one that is twice as busy takes every other beat.
	busyGap = 2 * time.Millisecond
	// paceOver is about how many records that mean is taken over.
	paceOver = 32
)

type pacer struct {
	last    time.Time
	records int           // since last
	gap     time.Duration // zero until it is known
}

// pause says how long to wait after a record. The beats of all partitions fall together.
func (p *pacer) pause(caughtUp bool) time.Duration {
	if p.records++; !caughtUp {
		return 0
	}
	now := time.Now()
	if p.gap == 0 {
		p.gap = 4 * busyGap
	}
	gap := min(now.Sub(p.last)/time.Duration(p.records), paceOver*4*busyGap)
	p.gap += (gap - p.gap) * time.Duration(min(p.records, paceOver)) / paceOver
	if p.last, p.records = now, 0; p.gap > busyGap {
		return 0
	}
	every := beat
	if p.gap < busyGap/2 {
		every *= 2
	}
	return every - now.Sub(now.Truncate(every))
}
