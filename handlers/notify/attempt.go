package notify

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strconv"
	"time"

	"github.com/go-json-experiment/json"
	webhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"sluice/middleware/httppost"
	"sluice/middleware/postgres"
	"sluice/middleware/tracing"
)

var errNot2xx = errors.New("the endpoint did not answer with 2xx")

// result is an attempt, and the state in which it leaves its delivery.
type result struct {
	endpoint, delivery int64
	state              string
	nextAt             *time.Time
	attempt            Attempt
}

// deliver makes one attempt. It returns false if a shutdown cut it short, which is not the endpoint's failure.
func (s *Service) deliver(ctx context.Context, to Endpoint, d webhook) (result, bool) {
	r := result{endpoint: to.ID, delivery: d.ID, attempt: s.attempt(ctx, to, d)}
	switch {
	case r.attempt.Status/100 == 2:
		r.state = "delivered"
	case ctx.Err() != nil:
		return result{}, false
	case d.Failures < len(s.Retries):
		wait := s.Retries[d.Failures]
		jitter := rand.N(wait/10 + 1)
		r.state, r.nextAt = "pending", new(time.Now().Add(wait+jitter))
	default:
		r.state = "failed"
	}
	s.attempts.WithLabelValues(r.state).Inc()
	return r, true
}

func (s *Service) attempt(ctx context.Context, to Endpoint, d webhook) Attempt {
	ctx, cancel := context.WithTimeout(ctx, s.Timeout)
	defer cancel()
	ctx, step := tracing.Start(tracing.Resume(ctx, d.Trace), "webhook", d.OrderID)
	step.SetInt("sluice.webhook.endpoint", to.ID)
	a := Attempt{At: time.Now().UTC()}
	header, err := sign(to.Secret, d, a.At)
	if err == nil {
		tracing.Inject(ctx, header)
		a.Status, _, err = httppost.JSON(ctx, to.URL, header, d.Body)
	}
	switch {
	case errors.Is(err, context.DeadlineExceeded):
		a.Error = fmt.Sprintf("no answer within %s", s.Timeout)
	case err != nil:
		a.Error = postgres.CleanText(err.Error(), 300)
	case a.Status/100 == 3:
		a.Error = "redirects are not followed"
	}
	step.SetHTTPStatus(a.Status)
	if err == nil && a.Status/100 != 2 {
		err = errNot2xx
	}
	step.End(err)
	return a
}

func sign(secret string, d webhook, at time.Time) (http.Header, error) {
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

// saveResults stores attempts. It leaves a delivered webhook alone, since a process that was frozen may report late.
func (s *Service) saveResults(ctx context.Context, results []result) error {
	var endpoints, ids []int64
	var states, attempts []string
	var nexts []*time.Time
	for _, r := range results {
		attempt, err := json.Marshal(r.attempt)
		if err != nil {
			return err
		}
		endpoints = append(endpoints, r.endpoint)
		ids = append(ids, r.delivery)
		states = append(states, r.state)
		nexts = append(nexts, r.nextAt)
		attempts = append(attempts, string(attempt))
	}
	_, err := s.DB.ExecContext(ctx, `
		UPDATE notify.deliveries d
		SET state = r.state, next_at = r.next_at, attempts = attempts || r.attempt::jsonb, failures = failures + (r.state <> 'delivered')::int
		FROM unnest($1::bigint[], $2::bigint[], $3::text[], $4::timestamptz[], $5::text[]) AS r (endpoint, id, state, next_at, attempt)
		WHERE (d.endpoint_id, d.id) = (r.endpoint, r.id) AND d.id = ANY($2) AND d.state <> 'delivered'`,
		postgres.Replan, endpoints, ids, states, nexts, attempts)
	return postgres.Classify(err)
}
