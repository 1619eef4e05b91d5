package payment

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/time/rate"

	"sluice/handlers/order"
	"sluice/middleware/httppost"
	"sluice/middleware/postgres"
	"sluice/middleware/tracing"
)

// HTTPProvider is a provider that is called over HTTP.
type HTTPProvider struct {
	URL, Token string
	Timeout    time.Duration
	// KeyLife is how long the provider is sure to remember an idempotency key.
	KeyLife time.Duration
	Log     *slog.Logger
}

// While the provider is down every call fails alike.
var seldom = rate.Sometimes{Interval: 10 * time.Second}

// claim keeps other processes from asking while this one does. Should one ask
// all the same, the key makes that harmless.
func (r *HTTPProvider) claim(c *Charge, keyUnusedUntil time.Time) {
	c.Asks++
	if c.AskUntil == nil {
		// Less the timeout, as a call may reach the provider that long after it was sent.
		c.AskUntil = new(keyUnusedUntil.Add(r.KeyLife - r.Timeout))
	}
	c.AskAt = new(now().Add(r.claimLength()))
}

func (r *HTTPProvider) claimLength() time.Duration { return r.Timeout + 2*time.Second }

// ask returns the charge with its outcome, or still pending if that is unknown.
func (r *HTTPProvider) ask(ctx context.Context, c Charge) *Charge {
	// The deadline is fixed in time, so a process that was frozen does not wake to send an expired key.
	deadline := now().Add(r.Timeout)
	if c.AskUntil.Before(deadline) {
		deadline = *c.AskUntil
	}
	limited, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	if err := r.call(limited, &c); err != nil && ctx.Err() == nil {
		seldom.Do(func() {
			r.Log.Warn("a charge's outcome is unknown; asking again later", "order", c.OrderID, "error", err)
		})
	}
	return &c
}

func (r *HTTPProvider) call(ctx context.Context, c *Charge) (err error) {
	ctx, step := tracing.Start(tracing.Resume(ctx, c.Trace), "charge", c.OrderID)
	defer func() { step.End(err) }()
	body, err := json.Marshal(struct {
		OrderID  string         `json:"order_id"`
		Customer string         `json:"customer"`
		Amount   string         `json:"amount"`
		Currency string         `json:"currency"`
		Order    jsontext.Value `json:"order"`
	}{c.OrderID, c.Customer, c.Amount.String(), c.Currency, c.OrderJSON})
	if err != nil {
		return err
	}
	// The key depends on the order alone, so it is the same after a restore.
	header := http.Header{"Idempotency-Key": {order.DeriveID("charge", c.OrderID)}}
	if r.Token != "" {
		header.Set("Authorization", "Bearer "+r.Token)
	}
	tracing.Inject(ctx, header)
	status, reply, err := httppost.JSON(ctx, r.URL, header, body)
	step.SetHTTPStatus(status)
	if err != nil {
		return err
	}
	var answer struct {
		Status    order.PaymentStatus `json:"status"`
		Reference string              `json:"reference"`
		Code      string              `json:"code"`
	}
	// A status code alone is no answer: a proxy, or a wrong URL, can give any.
	understood := json.Unmarshal(reply, &answer) == nil
	completed := status/100 == 2 && answer.Status == order.PaymentCompleted
	refused := (status/100 == 2 || status == http.StatusPaymentRequired) && answer.Status == order.PaymentRefused
	if !understood || !completed && !refused {
		return fmt.Errorf(`the provider answered %d, without a "status" of completed or refused`, status)
	}
	c.set(answer.Status, postgres.CleanText(answer.Reference, 256), postgres.CleanText(answer.Code, 256))
	return nil
}
