package notify

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	webhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
	"golang.org/x/sync/semaphore"

	"sluice/middleware"
	"sluice/middleware/batch"
	"sluice/middleware/post"
)

const (
	// maxSending is how many requests a process has under way to one endpoint.
	maxSending   = 64
	pollInterval = time.Second
)

var errNotTaken = errors.New("the endpoint did not take the webhook")

// sender serves one endpoint, with requests of its own, so that a slow one delays no other.
type sender struct {
	Endpoint
	wake chan struct{}
	stop context.CancelFunc
}

// claimed is a delivery that this process is to attempt.
type claimed struct {
	ID       int64
	EventID  string `db:"event_id"`
	OrderID  string `db:"order_id"`
	Failures int
	Body     []byte
	Trace    string
}

type result struct {
	endpoint, delivery int64
	state              string
	nextAt             *time.Time
	attempt            Attempt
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
			to := &sender{e, make(chan struct{}, 1), stop}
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
	slots := semaphore.NewWeighted(maxSending)
	defer slots.Acquire(context.WithoutCancel(ctx), maxSending) //nolint:errcheck // waits for the attempts, and cannot fail
	// Waiting for several slots saves a query for each delivery.
	for slots.Acquire(ctx, maxSending/4) == nil {
		free := maxSending / 4
		for slots.TryAcquire(1) {
			free++
		}
		due, err := s.claim(ctx, to.ID, free)
		if err != nil && ctx.Err() == nil {
			s.Log.Warn("cannot look for webhooks to send", "endpoint", to.ID, "error", err)
		}
		slots.Release(int64(free - len(due)))
		for _, d := range due {
			go func() {
				defer slots.Release(1)
				s.deliver(ctx, to.Endpoint, d)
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
			coalesce((SELECT trace FROM notify.events WHERE id = d.event_id), '') AS trace`, middleware.Replan, endpoint, s.Timeout.Seconds()+5, limit)
	return due, middleware.FromPostgres(err)
}

func (s *Service) deliver(ctx context.Context, to Endpoint, d claimed) {
	r := result{endpoint: to.ID, delivery: d.ID, state: "delivered", attempt: s.attempt(ctx, to, d)}
	switch {
	case r.attempt.Status/100 == 2:
	case ctx.Err() != nil:
		return // a shutdown is not the endpoint's failure
	case d.Failures < len(s.Retries):
		wait := s.Retries[d.Failures]
		r.state, r.nextAt = "pending", new(time.Now().Add(wait+rand.N(wait/10+1)))
	default:
		r.state = "failed"
	}
	s.attempts.WithLabelValues(r.state).Inc()
	saving, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second)
	defer cancel()
	_, _ = s.results.Do(saving, r) // if it is lost, the claim runs out and the webhook is sent again
}

func (s *Service) attempt(ctx context.Context, to Endpoint, d claimed) Attempt {
	ctx, cancel := context.WithTimeout(ctx, s.Timeout)
	defer cancel()
	ctx, step := middleware.StartStep(middleware.ResumeTrace(ctx, d.Trace), "webhook", d.OrderID)
	step.Note("sluice.webhook.endpoint", to.ID)
	a := Attempt{At: time.Now().UTC()}
	header, err := sign(to.Secret, d, a.At)
	if err == nil {
		middleware.TraceCall(ctx, header)
		a.Status, _, err = post.JSON(ctx, to.URL, header, d.Body)
	}
	switch {
	case errors.Is(err, context.DeadlineExceeded):
		a.Error = fmt.Sprintf("no answer within %s", s.Timeout)
	case err != nil:
		a.Error = middleware.Storable(err.Error(), 300)
	case a.Status/100 == 3:
		a.Error = "redirects are not followed"
	}
	if step.NoteStatus(a.Status); err == nil && a.Status/100 != 2 {
		err = errNotTaken
	}
	step.End(err)
	return a
}

func sign(secret string, d claimed, at time.Time) (http.Header, error) {
	signer, err := webhooks.NewWebhook(secret)
	if err != nil {
		return nil, err
	}
	signature, err := signer.Sign(d.EventID, at, d.Body)
	header := http.Header{}
	header.Set(webhooks.HeaderWebhookID, d.EventID)
	header.Set(webhooks.HeaderWebhookTimestamp, strconv.FormatInt(at.Unix(), 10))
	header.Set(webhooks.HeaderWebhookSignature, signature)
	return header, err
}

// saveResults leaves a delivered webhook alone: a process that was frozen may report on it late.
func (s *Service) saveResults(ctx context.Context, calls []batch.Call[result, struct{}]) error {
	var endpoints, ids []int64
	var states, attempts []string
	var nexts []*time.Time
	for _, r := range batch.Inputs(calls) {
		attempt, err := json.Marshal(r.attempt)
		if err != nil {
			return err
		}
		endpoints, ids, states = append(endpoints, r.endpoint), append(ids, r.delivery), append(states, r.state)
		nexts, attempts = append(nexts, r.nextAt), append(attempts, string(attempt))
	}
	_, err := s.DB.ExecContext(ctx, `
		UPDATE notify.deliveries d
		SET state = r.state, next_at = r.next_at, attempts = attempts || r.attempt::jsonb, failures = failures + (r.state <> 'delivered')::int
		FROM unnest($1::bigint[], $2::bigint[], $3::text[], $4::timestamptz[], $5::text[]) AS r (endpoint, id, state, next_at, attempt)
		WHERE (d.endpoint_id, d.id) = (r.endpoint, r.id) AND d.id = ANY($2) AND d.state <> 'delivered'`, middleware.Replan, endpoints, ids, states, nexts, attempts)
	return middleware.FromPostgres(err)
}
