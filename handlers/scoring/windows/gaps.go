package windows

import (
	"cmp"
	"context"
	"slices"
	"sort"
	"strconv"
	"time"

	"sluice/handlers/order"
	"sluice/middleware/fault"
)

// renewEvery is how often a worker renews a busy log's expiry, and its own
// idea of what may have expired.
const renewEvery = 10 * time.Minute

// minTTL is the least time for which a log outlasts its last append.
func (s *shape) minTTL() time.Duration { return s.keep() + order.MaxAhead + renewEvery }

// expiry leaves room for the appends that do not renew it.
func (s *shape) expiry() time.Duration { return s.minTTL() + renewEvery }

// gaps are the event times, in order, for which one shape's logs may be missing
// orders: those that the rebuild left out, and those whose logs may have expired.
type gaps []span

// gapsOf reads a keyspace's state. The answer holds until renewEvery from now.
func (s *shape) gapsOf(state map[string]string, now time.Time) gaps {
	var all gaps
	if newest, err := strconv.ParseInt(state[newestField], 10, 64); err == nil {
		oldest, _ := strconv.ParseInt(state[oldestField], 10, 64)
		all = append(all, span{oldest - 1, newest - s.keep().Microseconds()})
	}
	// Only what was appended before this can expire in time, and no order
	// appended by then is dated later than MaxAhead after it.
	expiring := now.Add(renewEvery - s.minTTL())
	for field, value := range state {
		hour, err := strconv.ParseInt(field, 10, 64)
		if firstAppend, _ := strconv.ParseInt(value, 10, 64); err == nil && firstAppend <= expiring.Unix() {
			all = append(all, span{hour - 1, min(hour+time.Hour.Microseconds(), expiring.Add(order.MaxAhead).UnixMicro())})
		}
	}
	all = slices.DeleteFunc(all, span.empty)
	slices.SortFunc(all, func(a, b span) int { return cmp.Compare(a.from, b.from) })

	var merged gaps
	for _, gap := range all {
		if last := len(merged) - 1; last >= 0 && gap.from <= merged[last].to {
			merged[last] = merged[last].hull(gap)
		} else {
			merged = append(merged, gap)
		}
	}
	return merged
}

// missing covers the part of a window that a log with this floor may lack.
func (g gaps) missing(window span, floor int64) span {
	missing := span{window.from, min(window.to, floor)}
	first := sort.Search(len(g), func(i int) bool { return g[i].to > window.from })
	for _, gap := range g[first:] {
		if gap.from >= window.to {
			break
		}
		missing = missing.hull(gap.overlap(window))
	}
	return missing
}

// currentGaps returns each shape's gaps, and reads them from Redis now and then.
func (s *Store) currentGaps(ctx context.Context, now time.Time) ([]gaps, error) {
	s.mu.Lock()
	all, until := s.gaps, s.gapsUntil
	s.mu.Unlock()
	if now.Before(until) {
		return all, nil
	}
	state, err := s.keyspace.Redis.HGetAll(ctx, s.keyspace.state()).Result()
	if err != nil {
		return nil, fault.Outage(fault.Redis, err)
	}
	all = make([]gaps, len(s.layout.shapes))
	for i, shape := range s.layout.shapes {
		all[i] = shape.gapsOf(state, now)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	// They are read again early, so that they still hold when a slow batch ends.
	s.gaps = all
	s.gapsUntil = now.Add(renewEvery / 4)
	s.hours = map[int64]bool{}
	return all, nil
}
