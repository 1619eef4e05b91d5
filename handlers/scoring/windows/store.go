package windows

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"
	"golang.org/x/sync/semaphore"

	"sluice/middleware/fault"
)

// errLogChanged is a race with an expiry, a trim or a retraction. The next attempt will not meet it.
var errLogChanged = fault.Outage(fault.Redis, errors.New("a window changed while it was read"))

// Store counts orders in one keyspace and computes their windowed features. Several batches may use it at once.
type Store struct {
	keyspace Keyspace
	layout   *Layout
	layoutID string
	history  History
	now      func() time.Time
	batches  sync.Pool
	// reading limits the batches that have read logs and not yet cached them, or all might read the same long log.
	reading *semaphore.Weighted
	// loadingLate limits those that read history, each of which takes two connections to PostgreSQL.
	loadingLate *semaphore.Weighted

	// mu guards the rest. It is never held during a round trip.
	mu        sync.Mutex
	cache     *cache
	renewed   renewals
	hours     map[int64]bool // the hours of event time that this worker has recorded in Redis
	gaps      []gaps         // by shape
	gapsUntil time.Time
	writes    int64 // the highest count of writes that Redis has answered with
}

// Open returns the store of a keyspace that a Builder has filled, or ErrStale.
func Open(ctx context.Context, keyspace Keyspace, layout *Layout, history History) (*Store, error) {
	s := &Store{keyspace: keyspace, layout: layout, layoutID: layout.String(), history: history, now: time.Now}
	if err := s.Check(ctx); err != nil {
		return nil, err
	}
	s.reading, s.loadingLate = semaphore.NewWeighted(2), semaphore.NewWeighted(2)
	s.cache = newCache()
	s.renewed = newRenewals()
	s.hours = map[int64]bool{}
	return s, nil
}

// Layout is what the store keeps.
func (s *Store) Layout() *Layout { return s.layout }

// Check returns ErrStale if Redis has lost anything.
func (s *Store) Check(ctx context.Context) error {
	return s.runChecked(ctx, s.keyspace.Redis.Pipeline())
}

// runChecked ends a pipeline by checking that Redis has lost nothing.
func (s *Store) runChecked(ctx context.Context, pipe redis.Pipeliner) error {
	check := s.keyspace.queueCheck(ctx, pipe)
	if err := run(ctx, pipe); err != nil {
		return err
	}
	return check.complete(s.layoutID)
}

// Count adds the orders to their windows, once however often it is called, and gives those
// to use. That is one round trip. Other batches wait while use runs, so it must not block.
//
// An order is late if its windows reach back beyond what Redis holds. The rest is then read from PostgreSQL, which
// can take long. So Count first gives the late orders' indexes to postpone, and returns ErrLate if that takes them.
func (s *Store) Count(ctx context.Context, subjects []*Subject, postpone func(late []int) bool, use func(*Batch)) error {
	b := s.newBatch()
	defer s.recycle(b)
	if err := b.prepare(ctx, subjects); err != nil {
		return err
	}
	if err := s.reading.Acquire(ctx, 1); err != nil {
		return err
	}
	doneReading := sync.OnceFunc(func() { s.reading.Release(1) })
	defer doneReading()
	if err := b.appendAndRead(ctx); err != nil {
		return err
	}
	if late := b.findLate(); late != nil {
		doneReading()
		if postpone(late) {
			return ErrLate
		}
		if err := b.loadLate(ctx); err != nil {
			return err
		}
	}
	b.useLocked(use)
	doneReading()
	if b.err != nil {
		return b.err
	}
	return s.trim(ctx, b.trims)
}

// Revise tells the windows what has become of orders that they count.
func (s *Store) Revise(ctx context.Context, subjects ...Subject) error {
	return s.append(ctx, func(add func(kind, *Subject)) {
		for i := range subjects {
			add(revised, &subjects[i])
		}
	})
}

// Retraction takes an order out of the windows.
type Retraction struct {
	Subject
	// Holder is the stored order with the same id and content, if any. It is counted again: the two may have shared an entry.
	Holder *Subject
}

// Retract stops counting orders that are erased, or will not be stored.
func (s *Store) Retract(ctx context.Context, retractions ...Retraction) error {
	return s.append(ctx, func(add func(kind, *Subject)) {
		for i := range retractions {
			r := &retractions[i]
			add(retracted, &r.Subject)
			if r.Holder != nil {
				add(added, r.Holder)
				add(revised, r.Holder)
			}
		}
	})
}

// append writes the entries that fill adds, and reads nothing.
func (s *Store) append(ctx context.Context, fill func(add func(kind, *Subject))) error {
	b := s.newBatch()
	defer s.recycle(b)
	fill(func(k kind, subject *Subject) {
		b.noteHour(subject)
		for _, shape := range s.layout.shapes {
			b.add(shape, k, subject, b.now.Unix())
		}
	})
	if len(b.ops) == 0 {
		return nil
	}
	return s.write(ctx, &b.plan, b.now, false)
}

func (s *Store) newBatch() *Batch {
	b, ok := s.batches.Get().(*Batch)
	if !ok {
		b = &Batch{store: s}
	}
	b.now = s.now()
	return b
}

func (s *Store) recycle(b *Batch) {
	b.reset()
	s.batches.Put(b)
}
