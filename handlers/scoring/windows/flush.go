package windows

import (
	"context"
	"fmt"
	"time"

	"github.com/redis/go-redis/v9"

	"sluice/middleware/fault"
)

// flush appends a batch's entries, reads its logs and answers from them.
func (s *Store) flush(ctx context.Context, calls calls) error {
	now := s.now()
	if err := s.renewGaps(ctx, now); err != nil {
		return err
	}
	visits := s.planner.plan(calls, func(p *share) bool { return len(p.entries) > 0 })
	err := s.exchange(ctx, calls, visits, now)
	if isFull(err) {
		if err := s.commands.makeRoom(ctx, s.keyspace.Redis); err != nil {
			return err
		}
		err = s.exchange(ctx, calls, visits, now) // its reads came too early, and a second append is harmless
	}
	if err != nil {
		return err
	}
	if err := s.rereadTrimmed(ctx, visits); err != nil {
		return err
	}
	trims := s.keyspace.Redis.Pipeline()
	for i := range visits {
		v := &visits[i]
		l := s.logOf(v)
		s.answer(calls, v, l)
		if v.known != nil {
			s.cache.put(v.key, v.known, now)
		}
		if v.known != nil && !v.known.dueForTrim(now) {
			continue
		}
		if kept := l.trim(now); kept != nil {
			trims.Eval(ctx, trimScript, []string{s.keyspace.log(v.key)}, string(l.at(0)), len(l.data), kept)
			s.cache.logs.Remove(v.key)
		}
	}
	s.cache.shrink(now)
	return run(ctx, trims)
}

// exchange is the batch's one round trip.
func (s *Store) exchange(ctx context.Context, calls calls, visits []visit, now time.Time) error {
	pipe, newHours := s.keyspace.Redis.Pipeline(), map[int64]bool{}
	for _, call := range calls {
		if hour := hourOf(call.In.time()); !s.hours[hour] && !newHours[hour] {
			newHours[hour] = true
			s.keyspace.noteHour(ctx, pipe, hour, now)
		}
	}
	var unknown wholeReads
	s.commands.reset(len(visits))
	for i := range visits {
		v := &visits[i]
		shape := s.layout.shapes[v.shape]
		var expiry time.Duration
		if !s.renewed.has(v.key, now) {
			expiry = shape.expiry()
		}
		name := s.commands.append(ctx, pipe, s.keyspace, shape, v.key, v.entries, expiry)
		v.known = s.cache.get(v.key, now)
		if v.known != nil {
			// The head is read second: if it is unchanged, the tail was of the same log.
			v.tail = pipe.GetRange(ctx, string(*name), int64(len(v.known.data)), -1)
			v.head = pipe.GetRange(ctx, string(*name), 0, int64(v.known.size-1))
		} else if unknown.add(v, name); len(unknown.visits) == readTogether {
			unknown.queue(ctx, pipe)
		}
	}
	unknown.queue(ctx, pipe)
	batches := pipe.HIncrBy(ctx, s.keyspace.state(), batchesField, 1)
	if err := s.vouch(ctx, pipe); err != nil {
		return err
	}
	if batches.Val() <= s.batches {
		// Only this worker can tell, so it withdraws the voucher for all.
		if err := s.keyspace.Redis.Unlink(ctx, s.keyspace.state()).Err(); err != nil {
			return fault.Outage(fault.Redis, err)
		}
		return fmt.Errorf("%w: Redis was rolled back", ErrStale)
	}
	s.batches = batches.Val()
	for hour := range newHours {
		s.hours[hour] = true
	}
	for i := range visits {
		s.renewed.note(visits[i].key, now)
	}
	return nil
}

// vouch ends a pipeline by checking that Redis has lost nothing.
func (s *Store) vouch(ctx context.Context, pipe redis.Pipeliner) error {
	voucher := s.keyspace.ask(ctx, pipe)
	if err := run(ctx, pipe); err != nil {
		return err
	}
	return voucher.complete(s.layoutID)
}

func (s *Store) readWhole(ctx context.Context, visits []*visit) error {
	var reads wholeReads
	for _, v := range visits {
		reads.add(v, s.keyspace.log(v.key))
	}
	pipe := s.keyspace.Redis.Pipeline()
	reads.queue(ctx, pipe)
	return s.vouch(ctx, pipe)
}

// rereadTrimmed replaces remembered logs that another worker has trimmed.
func (s *Store) rereadTrimmed(ctx context.Context, visits []visit) error {
	var moved []*visit
	for i := range visits {
		if v := &visits[i]; v.known != nil && v.head.Val() != string(v.known.at(0)) {
			s.cache.logs.Remove(v.key)
			v.known, moved = nil, append(moved, v)
		}
	}
	if moved == nil {
		return nil
	}
	return s.readWhole(ctx, moved)
}

// logOf brings the visit's log up to date. A short one is valid until the next call.
func (s *Store) logOf(v *visit) *log {
	if v.known != nil {
		extend(&v.known.log, v.tail.Val())
		return &v.known.log
	}
	shape, l := s.layout.shapes[v.shape], &s.short
	if len(v.whole()) >= minCached*shape.entryBytes() {
		v.known = &cached{}
		l = &v.known.log
	}
	l.reset(shape)
	extend(l, v.whole())
	v.read.Val()[v.place] = "" // a long log is not held twice while its index is built
	return l
}

func (s *Store) answer(calls calls, v *visit, l *log) {
	gaps := (*s.gaps.Load())[v.shape]
	for _, caller := range v.callers {
		r := calls[caller].In
		if r.kind != added {
			continue
		}
		p := &r.shares[v.shape]
		own := l.find(entry(p.entries).id())
		if own == nil {
			calls[caller].Err = errMoved
			continue
		}
		// What did not fit in Redis is far too much to read from PostgreSQL for each order.
		window := r.window(l.shape.retention)
		if l.overflowed() && window.from < l.floor() {
			r.full = append(r.full, l.shape.entity())
		} else {
			p.missing = gaps.missing(window, l.floor())
		}
		if p.missing.empty() {
			s.reader.answer(l, own, &r.Subject, r.values)
		}
	}
}

func (s *Store) renewGaps(ctx context.Context, now time.Time) error {
	if now.Before(s.gapsUntil) {
		return nil
	}
	state, err := s.keyspace.Redis.HGetAll(ctx, s.keyspace.state()).Result()
	if err != nil {
		return fault.Outage(fault.Redis, err)
	}
	all := make([]gaps, len(s.layout.shapes))
	for i, shape := range s.layout.shapes {
		all[i] = shape.gapsOf(state, now)
	}
	s.gaps.Store(&all)
	// Renewed early, so that they still hold when a slow batch ends.
	s.gapsUntil, s.hours = now.Add(renewEvery/4), map[int64]bool{}
	return nil
}
