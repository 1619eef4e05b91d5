package notify

import (
	"context"
	"slices"
	"sync"
	"time"

	"sluice/middleware/health"
	"sluice/middleware/postgres"
)

const (
	// maxSending is how many requests a process has in flight to one endpoint.
	maxSending   = 64
	pollInterval = time.Second
)

// sender runs one endpoint's queue of deliveries. Each endpoint has its own, so that a slow one delays no other.
type sender struct {
	Endpoint
	queue *postgres.Queue[webhook, result]
	stop  context.CancelFunc
}

// webhook is a delivery that this process has leased.
type webhook struct {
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
	defer s.syncSenders(ctx, nil, &running)
	for ctx.Err() == nil {
		endpoints, err := s.endpointsWithSecrets(ctx)
		if err != nil {
			return err
		}
		s.syncSenders(ctx, endpoints, &running)
		health.Report(ctx, nil)
		select {
		case <-time.After(pollInterval):
		case <-ctx.Done():
		}
	}
	return nil
}

// syncSenders starts a sender for each endpoint that has none, and stops all others.
func (s *Service) syncSenders(ctx context.Context, endpoints []Endpoint, running *sync.WaitGroup) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for id, old := range s.senders {
		// After a restore, another endpoint may have the same id.
		if !slices.ContainsFunc(endpoints, func(e Endpoint) bool { return e.ID == id && e.Secret == old.Secret }) {
			old.stop()
			delete(s.senders, id)
		}
	}
	for _, e := range endpoints {
		if s.senders[e.ID] != nil {
			continue
		}
		ctx, stop := context.WithCancel(ctx)
		queue := s.newQueue(e)
		s.senders[e.ID] = &sender{Endpoint: e, queue: queue, stop: stop}
		running.Go(func() {
			ctx, done := health.Fork(ctx)
			defer done()
			queue.Run(ctx, pollInterval)
		})
	}
}

func (s *Service) wakeSenders() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, to := range s.senders {
		to.queue.Wake()
	}
}

func (s *Service) newQueue(to Endpoint) *postgres.Queue[webhook, result] {
	return postgres.NewQueue(postgres.QueueConfig[webhook, result]{
		MaxRunning: maxSending,
		Lease:      s.lease(),
		Claim:      func(ctx context.Context, limit int) ([]webhook, bool, error) { return s.claimDue(ctx, to.ID, limit) },
		Work:       func(ctx context.Context, w webhook) (result, bool) { return s.deliver(ctx, to, w) },
		Save:       s.saveResults,
	})
}

// lease is long enough for an attempt and the saving of its result.
func (s *Service) lease() time.Duration { return s.Timeout + 5*time.Second }

// claimDue leases an endpoint's due deliveries, by moving their next attempt to the end of the lease.
func (s *Service) claimDue(ctx context.Context, endpoint int64, limit int) (due []webhook, more bool, err error) {
	err = s.DB.SelectContext(ctx, &due, `
		UPDATE notify.deliveries d SET next_at = now() + $2 * interval '1 second'
		WHERE endpoint_id = $1 AND id = ANY(ARRAY(
			SELECT id FROM notify.deliveries WHERE endpoint_id = $1 AND state = 'pending' AND next_at <= now()
				AND (SELECT removed_at IS NULL FROM notify.endpoints WHERE id = $1)
			ORDER BY next_at LIMIT $3 FOR UPDATE SKIP LOCKED))
		RETURNING id, event_id, order_id, failures, (SELECT body FROM notify.events WHERE id = d.event_id),
			coalesce((SELECT trace FROM notify.events WHERE id = d.event_id), '') AS trace`,
		postgres.Replan, endpoint, s.lease().Seconds(), limit)
	return due, len(due) == limit, postgres.Classify(err)
}
