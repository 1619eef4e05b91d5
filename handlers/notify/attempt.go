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

	"sluice/middleware/groupcommit"
	"sluice/middleware/httppost"
	"sluice/middleware/postgres"
	"sluice/middleware/tracing"
)

var errNotTaken = errors.New("the endpoint did not take the webhook")

type result struct {
	endpoint, delivery int64
	state              string
	nextAt             *time.Time
	attempt            Attempt
}

func (s *Service) deliver(ctx context.Context, to *sender, d claimed) {
	r := result{endpoint: to.ID, delivery: d.ID, state: "delivered", attempt: s.attempt(ctx, to.Endpoint, d)}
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
	_, err := s.results.Do(saving, r) // if it is lost, the claim runs out and the webhook is sent again
	to.lastSave.Store(&save{time.Now(), err})
}

func (s *Service) attempt(ctx context.Context, to Endpoint, d claimed) Attempt {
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
func (s *Service) saveResults(ctx context.Context, calls []groupcommit.Call[result, struct{}]) error {
	var endpoints, ids []int64
	var states, attempts []string
	var nexts []*time.Time
	for _, r := range groupcommit.Inputs(calls) {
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
		WHERE (d.endpoint_id, d.id) = (r.endpoint, r.id) AND d.id = ANY($2) AND d.state <> 'delivered'`, postgres.Replan, endpoints, ids, states, nexts, attempts)
	return postgres.Classify(err)
}
