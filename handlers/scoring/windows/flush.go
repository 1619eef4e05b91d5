package windows

import (
	"context"
	"fmt"
	"time"

	"github.com/redis/go-redis/v9"

	"sluice/middleware"
	"sluice/middleware/batch"
)

type calls = []batch.Call[*request, struct{}]

// visit is one batch's business with one log.
type visit struct {
	shape   int
	key     logKey
	name    string
	entries []byte
	callers []int

	known      *cached
	head, tail *redis.StringCmd // of a known log
	whole      string           // of any other
}

// visits groups a batch by log, so a busy entity costs one command.
func (s *Store) visits(calls calls, wanted func(*share) bool) []visit {
	most := len(calls) * len(s.layout.shapes)
	visits, index := make([]visit, 0, most), make(map[logKey]int, most)
	callers := make([]int, len(calls))
	for caller, call := range calls {
		callers[caller] = caller
		for shape := range call.In.shares {
			p := &call.In.shares[shape]
			if !wanted(p) {
				continue
			}
			if i, seen := index[p.key]; seen {
				v := &visits[i]
				v.entries, v.callers = append(v.entries, p.entries...), append(v.callers, caller)
				continue
			}
			index[p.key] = len(visits)
			visits = append(visits, visit{
				shape: shape, key: p.key, name: s.keyspace.log(p.key),
				entries: p.entries, callers: callers[caller : caller+1 : caller+1],
			})
		}
	}
	return visits
}

// flush appends a batch's entries, reads its logs and answers from them.
func (s *Store) flush(ctx context.Context, calls calls) error {
	now := s.now()
	if err := s.renewGaps(ctx, now); err != nil {
		return err
	}
	visits := s.visits(calls, func(p *share) bool { return len(p.entries) > 0 })
	if err := s.exchange(ctx, calls, visits, now); err != nil {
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
			trims.Eval(ctx, trimScript, []string{v.name}, string(l.at(0)), len(l.data), kept)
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
	unknown := make([]*visit, 0, len(visits))
	for i := range visits {
		v := &visits[i]
		pipe.Do(ctx, "append", &v.name, v.entries)
		if !s.renewed.has(v.key, now) {
			pipe.Expire(ctx, v.name, s.layout.shapes[v.shape].expiry())
		}
		if v.known = s.cache.get(v.key, now); v.known == nil {
			unknown = append(unknown, v)
			continue
		}
		// The head is read second: if it is unchanged, the tail was of the same log.
		v.tail = pipe.GetRange(ctx, v.name, int64(len(v.known.data)), -1)
		v.head = pipe.GetRange(ctx, v.name, 0, int64(v.known.size-1))
	}
	batches := pipe.HIncrBy(ctx, s.keyspace.state(), batchesField, 1)
	if err := s.readWhole(ctx, pipe, unknown); err != nil {
		return err
	}
	if batches.Val() <= s.batches {
		// Only this worker can tell, so it withdraws the voucher for all.
		if err := s.keyspace.Redis.Unlink(ctx, s.keyspace.state()).Err(); err != nil {
			return middleware.Outage(middleware.Redis, err)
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

// readWhole ends a pipeline by reading whole logs, and checks that Redis has lost nothing.
func (s *Store) readWhole(ctx context.Context, pipe redis.Pipeliner, visits []*visit) error {
	args := append(make([]any, 0, 1+len(visits)), "mget")
	for _, v := range visits {
		args = append(args, &v.name)
	}
	logs := redis.NewStringSliceCmd(ctx, args...)
	if len(visits) > 0 {
		_ = pipe.Process(ctx, logs) // only queues
	}
	voucher := s.keyspace.ask(ctx, pipe)
	if err := run(ctx, pipe); err != nil {
		return err
	}
	for i, v := range visits {
		v.whole = logs.Val()[i]
	}
	return voucher.complete(s.layoutID)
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
	return s.readWhole(ctx, s.keyspace.Redis.Pipeline(), moved)
}

// logOf brings the visit's log up to date. A short one is valid until the next call.
func (s *Store) logOf(v *visit) *log {
	if v.known != nil {
		extend(&v.known.log, v.tail.Val())
		return &v.known.log
	}
	shape, l := s.layout.shapes[v.shape], &s.short
	if len(v.whole) >= minCached*shape.entryBytes() {
		v.known = &cached{}
		l = &v.known.log
	}
	l.reset(shape)
	extend(l, v.whole)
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
		own, at := l.find(entry(p.entries).id()), r.time()
		if own == nil {
			calls[caller].Err = errMoved
			continue
		}
		if p.missing = gaps.missing(windowAt(at, l.shape.retention), l.floor()); p.missing.empty() {
			s.reader.answer(l, own, at, r.values)
		}
	}
}

func (s *Store) renewGaps(ctx context.Context, now time.Time) error {
	if now.Before(s.gapsUntil) {
		return nil
	}
	state, err := s.keyspace.Redis.HGetAll(ctx, s.keyspace.state()).Result()
	if err != nil {
		return middleware.Outage(middleware.Redis, err)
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
