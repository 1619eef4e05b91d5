package notify

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"sluice/middleware/health"
	"sluice/middleware/postgres"
)

const (
	// maxSending is how many requests a process has under way to one endpoint.
	maxSending   = 64
	pollInterval = time.Second
)

// sender serves one endpoint, with requests of its own, so that a slow one delays no other.
type sender struct {
	Endpoint
	wake chan struct{}
	stop context.CancelFunc

	lastSave atomic.Pointer[save]
}

// save is how the saving of an attempt's result ended.
type save struct {
	at  time.Time
	err error
}

// saveError forgets a failure once its delivery has had time to be sent again, perhaps by another process.
func (s *Service) saveError(to *sender) error {
	last := to.lastSave.Load()
	if last == nil || time.Since(last.at) > 2*s.claimLength() {
		return nil
	}
	return last.err
}

func (s *Service) claimLength() time.Duration { return s.Timeout + 5*time.Second }

// claimed is a delivery that this process is to attempt.
type claimed struct {
	ID       int64
	EventID  string `db:"event_id"`
	OrderID  string `db:"order_id"`
	Failures int
	Body     []byte
	Trace    string
}

// Send keeps a sender running for each endpoint, until ctx ends or the endpoints cannot be read.
func (s *Service) Send(ctx context.Context) error {
	var running sync.WaitGroup
	defer running.Wait()
	defer s.keepSenders(ctx, nil, &running)
	for ctx.Err() == nil {
		endpoints, err := s.withSecrets(ctx)
		if err != nil {
			return err
		}
		s.keepSenders(ctx, endpoints, &running)
		health.Report(ctx, nil)
		pause(ctx, nil)
	}
	return nil
}

func (s *Service) keepSenders(ctx context.Context, endpoints []Endpoint, running *sync.WaitGroup) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for id, old := range s.senders {
		if !slices.ContainsFunc(endpoints, func(e Endpoint) bool { return e.ID == id && e.Secret == old.Secret }) {
			old.stop()
			delete(s.senders, id)
		}
	}
	for _, e := range endpoints {
		if s.senders[e.ID] == nil {
			ctx, stop := context.WithCancel(ctx)
			to := &sender{Endpoint: e, wake: make(chan struct{}, 1), stop: stop}
			s.senders[e.ID] = to
			running.Go(func() { s.serve(ctx, to) })
		}
	}
}

func (s *Service) wakeSenders() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, to := range s.senders {
		select {
		case to.wake <- struct{}{}:
		default:
		}
	}
}

func pause(ctx context.Context, wake <-chan struct{}) {
	select {
	case <-time.After(pollInterval):
	case <-wake:
	case <-ctx.Done():
	}
}

// serve claims only as many deliveries as it can attempt at once, so that no claim runs out in a queue.
func (s *Service) serve(ctx context.Context, to *sender) {
	ctx, done := health.Fork(ctx)
	defer done()
	slots := semaphore.NewWeighted(maxSending)
	defer slots.Acquire(context.WithoutCancel(ctx), maxSending) //nolint:errcheck // waits for the attempts, and cannot fail
	// Waiting for several slots saves a query for each delivery.
	for slots.Acquire(ctx, maxSending/4) == nil {
		free := maxSending / 4
		for slots.TryAcquire(1) {
			free++
		}
		due, err := s.claim(ctx, to.ID, free)
		health.Report(ctx, cmp.Or(err, s.saveError(to)))
		slots.Release(int64(free - len(due)))
		for _, d := range due {
			go func() {
				defer slots.Release(1)
				s.deliver(ctx, to, d)
			}()
		}
		if len(due) < free {
			pause(ctx, to.wake)
		}
	}
}

// claim puts deliveries off for as long as an attempt can take. If this process dies, they fall due again.
func (s *Service) claim(ctx context.Context, endpoint int64, limit int) (due []claimed, err error) {
	err = s.DB.SelectContext(ctx, &due, `
		UPDATE notify.deliveries d SET next_at = now() + $2 * interval '1 second'
		WHERE endpoint_id = $1 AND id = ANY(ARRAY(
			SELECT id FROM notify.deliveries WHERE endpoint_id = $1 AND state = 'pending' AND next_at <= now()
				AND (SELECT removed_at IS NULL FROM notify.endpoints WHERE id = $1)
			ORDER BY next_at LIMIT $3 FOR UPDATE SKIP LOCKED))
		RETURNING id, event_id, order_id, failures, (SELECT body FROM notify.events WHERE id = d.event_id),
			coalesce((SELECT trace FROM notify.events WHERE id = d.event_id), '') AS trace`, postgres.Replan, endpoint, s.claimLength().Seconds(), limit)
	return due, postgres.Classify(err)
}
