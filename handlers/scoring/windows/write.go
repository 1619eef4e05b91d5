package windows

import (
	"context"
	"fmt"
	"slices"
	"time"

	"sluice/middleware/fault"
)

// write appends a plan's entries in one round trip, and with read also reads each log after its append.
func (s *Store) write(ctx context.Context, p *plan, now time.Time, read bool) error {
	err := s.roundTrip(ctx, p, now, read)
	if !isFull(err) {
		return err
	}
	if err := p.makeRoom(ctx, s.keyspace.Redis); err != nil {
		return err
	}
	return s.roundTrip(ctx, p, now, read) // its reads came too early, and a second append is harmless
}

func (s *Store) roundTrip(ctx context.Context, p *plan, now time.Time, read bool) error {
	newHours, writesBefore := s.prepare(p, now, read)
	pipe := s.keyspace.Redis.Pipeline()
	for _, hour := range newHours {
		s.keyspace.noteHour(ctx, pipe, hour, now)
	}
	reads := readQueue{pipe: pipe}
	for i := range p.ops {
		p.queueAppend(ctx, pipe, s.keyspace, &p.ops[i])
		if read {
			reads.add(ctx, &p.ops[i])
		}
	}
	reads.flush(ctx)
	writes := pipe.HIncrBy(ctx, s.keyspace.state(), writesField, 1)
	var err error
	if read {
		err = s.runChecked(ctx, pipe)
	} else {
		err = run(ctx, pipe) // a loss shows at the next read, and the rebuild takes what this wrote from PostgreSQL
	}
	if err != nil {
		return err
	}
	if writes.Val() <= writesBefore {
		// Only this worker can tell, so it marks the keyspace as stale for all.
		if err := s.keyspace.Redis.Unlink(ctx, s.keyspace.state()).Err(); err != nil {
			return fault.Outage(fault.Redis, err)
		}
		return fmt.Errorf("%w: Redis was rolled back", ErrStale)
	}
	s.noteWritten(p, newHours, writes.Val(), now)
	return nil
}

// prepare finds which logs need a new expiry and which are cached, and which hours are not recorded in Redis yet.
func (s *Store) prepare(p *plan, now time.Time, read bool) (newHours []int64, writes int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for i := range p.ops {
		op := &p.ops[i]
		if !s.renewed.has(op.key, now) {
			op.expirySeconds = int64(op.shape.expiry().Seconds())
		}
		if !read {
			continue
		}
		op.logRead = logRead{cached: s.cache.get(op.key, now)}
		if op.cached != nil {
			op.cachedHead, op.cachedLen = string(op.cached.at(0)), len(op.cached.data)
		}
	}
	for _, hour := range p.hours {
		if !s.hours[hour] {
			newHours = append(newHours, hour)
		}
	}
	slices.Sort(newHours)
	return slices.Compact(newHours), s.writes
}

func (s *Store) noteWritten(p *plan, hours []int64, writes int64, now time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.writes = max(s.writes, writes)
	for _, hour := range hours {
		s.hours[hour] = true
	}
	for i := range p.ops {
		if p.ops[i].expirySeconds != 0 {
			s.renewed.note(p.ops[i].key, now)
		}
	}
}
