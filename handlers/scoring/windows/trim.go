package windows

import (
	"context"
	"math"
	"math/rand/v2"
	"time"
)

const (
	minTrimmed = 16
	// inFlightFor is how long after its append an order is taken to be unfinished.
	// Such orders hold the trim back, so that batches and partitions may drift apart
	// by any amount of event time, as they do in an import.
	inFlightFor = 10 * time.Second
)

// trimScript replaces the part of a log that was read and keeps what has been
// appended since, unless another worker trimmed it first.
const trimScript = `
if redis.call('GETRANGE', KEYS[1], 0, #ARGV[1] - 1) ~= ARGV[1] then return 0 end
redis.call('SET', KEYS[1], ARGV[3] .. redis.call('GETRANGE', KEYS[1], ARGV[2], -1), 'KEEPTTL')
return 1`

// trimPoint is when a cached log is next worth a look.
type trimPoint struct {
	length int
	at     time.Time
}

func (l *cachedLog) dueForTrim(now time.Time) bool {
	if l.len() < l.trimAfter.length && now.Before(l.trimAfter.at) {
		return false
	}
	l.trimAfter = trimPoint{l.len() + l.len()/4, now.Add(inFlightFor)}
	return true
}

// trim returns the log without what no window needs any more, or nil to leave it.
func (l *log) trim(now time.Time) []byte {
	if l.len() < minTrimmed {
		return nil
	}
	recent, oldestInFlight := now.Add(-inFlightFor).Unix(), int64(math.MaxInt64)
	for i := range l.len() {
		if e := l.at(i); e.kind() == added && e.arrival() >= recent {
			oldestInFlight = min(oldestInFlight, e.time())
		}
	}
	if oldestInFlight == math.MaxInt64 {
		return nil
	}
	return l.after(oldestInFlight - l.shape.keep().Microseconds())
}

// after returns the log without the orders up to the horizon, or nil while
// those are under a third of it. So each entry is rewritten a few times at most.
func (l *log) after(horizon int64) []byte {
	kept := 0
	for i := range l.len() {
		if l.isAfter(i, horizon) {
			kept++
		}
	}
	if 3*kept > 2*l.len() {
		return nil
	}
	if l.overflowed() && horizon < l.floor() {
		return l.rewrite(overflowed, horizon, kept)
	}
	return l.rewrite(trimmed, horizon, kept)
}

// isAfter reports whether an entry counts, and is about an order later than the horizon.
func (l *log) isAfter(i int, horizon int64) bool {
	return l.owner[i] != 0 && l.rows[l.owner[i]-1].time > horizon
}

// rewrite returns the entries after the horizon, of which there are about so many, behind a head of the given kind.
func (l *log) rewrite(head kind, horizon int64, entries int) []byte {
	floor := l.floor()
	for _, r := range l.rows {
		if r.time <= horizon {
			floor = max(floor, r.time)
		}
	}
	data := appendHeader(make([]byte, 0, (entries+1)*l.size), head, rand.Uint64(), floor, 0)[:l.size]
	for i := range l.len() {
		if l.isAfter(i, horizon) {
			data = append(data, l.at(i)...)
		}
	}
	return data
}

// pendingTrim is the arguments of trimScript for one log.
type pendingTrim struct {
	key       logKey
	head      string
	bytesRead int
	kept      []byte
}

// planTrim reports whether the log is worth trimming. That is done once the batch has its features.
func (b *Batch) planTrim(op *logOp, l *log) bool {
	kept := l.trim(b.now)
	if kept != nil {
		b.trims = append(b.trims, pendingTrim{op.key, string(l.at(0)), len(l.data), kept})
	}
	return kept != nil
}

func (s *Store) trim(ctx context.Context, trims []pendingTrim) error {
	if len(trims) == 0 {
		return nil
	}
	pipe := s.keyspace.Redis.Pipeline()
	for _, t := range trims {
		pipe.Eval(ctx, trimScript, []string{s.keyspace.log(t.key)}, t.head, t.bytesRead, t.kept)
	}
	return run(ctx, pipe)
}
