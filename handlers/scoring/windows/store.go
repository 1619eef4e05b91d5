package windows

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"sluice/handlers/order"
	"sluice/middleware/fault"
	"sluice/middleware/groupcommit"
)

// errMoved is a race with an expiry or a trim. The next attempt will not meet it.
var errMoved = fault.Outage(fault.Redis, errors.New("a window changed while it was read"))

// Store counts orders in one keyspace and answers for their windows.
type Store struct {
	keyspace Keyspace
	layout   *Layout
	layoutID string
	history  History
	now      func() time.Time

	appends *groupcommit.Batcher[*request, struct{}]
	late    *groupcommit.Batcher[*request, struct{}]
	gaps    atomic.Pointer[[]gaps] // by shape

	// Only the flush of appends touches these.
	planner   planner
	commands  commands
	cache     *cache
	reader    reader
	short     log // the log being read, when it is not worth remembering
	renewed   renewals
	hours     map[int64]bool
	gapsUntil time.Time
	batches   int64
}

// request is one order on its way through the store.
type request struct {
	Subject
	kind   kind
	shares []share // by shape
	values []order.Value
	full   []string
}

// share is a request's business with one log.
type share struct {
	key     logKey
	entries []byte // none when the order lacks the entity
	missing span   // of the order's windows, what Redis may not hold
}

// Open returns the store of a keyspace that Rebuild has filled, or ErrStale.
func Open(ctx context.Context, keyspace Keyspace, layout *Layout, history History) (*Store, error) {
	s := &Store{keyspace: keyspace, layout: layout, layoutID: layout.String(), history: history, now: time.Now}
	if err := s.Check(ctx); err != nil {
		return nil, err
	}
	s.cache, s.renewed = newCache(), newRenewals()
	s.appends = groupcommit.New(groupcommit.Options{Max: 1024, Timeout: 30 * time.Second}, s.flush)
	s.late = groupcommit.New(groupcommit.Options{Max: 512, Timeout: 5 * time.Minute}, s.flushLate)
	return s, nil
}

// Check returns ErrStale if Redis has lost anything.
func (s *Store) Check(ctx context.Context) error { return s.vouch(ctx, s.keyspace.Redis.Pipeline()) }

// Features are an order's windowed features.
type Features struct {
	// Values are in the order of the layout.
	Values []order.Value
	// Full names the entities with more orders in a window than Redis can hold. Their values leave out the oldest.
	Full []string
}

// Add counts the order, once however often it is called, and returns its features.
func (s *Store) Add(ctx context.Context, subject Subject) (Features, error) {
	r := s.newRequest(subject, added)
	if _, err := s.appends.Do(ctx, r); err != nil {
		return Features{}, err
	}
	if slices.ContainsFunc(r.shares, func(p share) bool { return !p.missing.empty() }) {
		if _, err := s.late.Do(ctx, r); err != nil {
			return Features{}, err
		}
	}
	return Features{r.values, r.full}, nil
}

// Retract stops counting an order that will not be stored. If another order
// holds its id, that one is counted again: the two may have shared an entry.
func (s *Store) Retract(ctx context.Context, subject Subject, holder *Subject) error {
	requests := []*request{s.newRequest(subject, retracted)}
	if holder != nil {
		requests = append(requests, s.newRequest(*holder, added), s.newRequest(*holder, revised))
	}
	_, err := s.appends.DoAll(ctx, requests)
	return err
}

// Revise tells the windows what has become of orders that they count.
func (s *Store) Revise(ctx context.Context, subjects ...Subject) error {
	if !s.layout.Detailed() {
		return nil
	}
	var requests []*request
	for _, subject := range subjects {
		if r := s.newRequest(subject, revised); slices.ContainsFunc(r.shares, func(p share) bool { return len(p.entries) > 0 }) {
			requests = append(requests, r)
		}
	}
	_, err := s.appends.DoAll(ctx, requests)
	return err
}

// Layout is what the store keeps.
func (s *Store) Layout() *Layout { return s.layout }

func (s *Store) newRequest(subject Subject, k kind) *request {
	shapes := s.layout.shapes
	r := &request{Subject: subject, kind: k, shares: make([]share, len(shapes))}
	if k == added {
		r.values = make([]order.Value, s.layout.features)
	}
	size, now := 0, s.now().Unix()
	for _, shape := range shapes {
		size += shape.entryBytes()
	}
	entries := make([]byte, 0, size)
	for i, shape := range shapes {
		if key, ok := shape.key(subject.Facts); ok {
			start := len(entries)
			entries = shape.appendEntries(entries, k, &r.Subject, now)
			r.shares[i] = share{key: key, entries: entries[start:len(entries):len(entries)]}
		}
	}
	return r
}
