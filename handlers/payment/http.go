package payment

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	"golang.org/x/time/rate"

	"sluice/handlers/order"
	"sluice/middleware/httppost"
	"sluice/middleware/postgres"
	"sluice/middleware/tracing"
)

// HTTPProvider is a payment service that is called over HTTP.
type HTTPProvider struct {
	URL, Token string
	Timeout    time.Duration
	// KeyLife is how long the provider is sure to remember an idempotency key.
	KeyLife time.Duration
	Log     *slog.Logger
}

// logLimit keeps the log short while the provider is down and every call fails alike.
var logLimit = rate.Sometimes{Interval: 10 * time.Second}

// lease marks a charge as this process's for one call. Should another call overlap it, the idempotency key
// makes that harmless. firstUse is the earliest time at which the key may have been sent.
func (p *HTTPProvider) lease(c *Charge, firstUse time.Time) {
	c.Attempts++
	if c.KeyExpiresAt == nil {
		// Less the timeout, as a call may reach the provider that long after it was sent.
		c.KeyExpiresAt = new(firstUse.Add(p.KeyLife - p.Timeout))
	}
	c.DueAt = new(now().Add(p.leaseLength()))
}

// leaseLength covers the wait for the call, the call, and the saving of its result.
func (p *HTTPProvider) leaseLength() time.Duration { return maxStartDelay + p.Timeout + time.Second }

// charge calls the provider about a leased charge, and sets its outcome. It stays pending if that is unknown.
func (p *HTTPProvider) charge(ctx context.Context, c *Charge) {
	deadline := now().Add(p.Timeout)
	if c.DueAt.Before(deadline) {
		return // it has waited so long that the call could outlast the lease
	}
	// The deadline is fixed in time, so a process that was frozen does not wake to send an expired key.
	if c.KeyExpiresAt.Before(deadline) {
		deadline = *c.KeyExpiresAt
	}
	limited, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	if err := p.post(limited, c); err != nil && ctx.Err() == nil {
		logLimit.Do(func() {
			p.Log.Warn("a charge's outcome is unknown; it will be retried", "order", c.OrderID, "error", err)
		})
	}
}

// requestBody adds the order's JSON as it is, since it was validated when its verdict was read.
func requestBody(c *Charge) ([]byte, error) {
	head, err := json.Marshal(&struct {
		OrderID  string `json:"order_id"`
		Customer string `json:"customer"`
		Amount   string `json:"amount"`
		Currency string `json:"currency"`
	}{c.OrderID, c.Customer, c.Amount.String(), c.Currency})
	if err != nil {
		return nil, err
	}
	return slices.Concat(head[:len(head)-1], []byte(`,"order":`), c.OrderJSON, []byte("}")), nil
}

func (p *HTTPProvider) post(ctx context.Context, c *Charge) (err error) {
	ctx, span := tracing.Start(tracing.Resume(ctx, c.Trace), "charge", c.OrderID)
	defer func() { span.End(err) }()
	body, err := requestBody(c)
	if err != nil {
		return err
	}
	// The key depends on the order alone, so it is the same after a restore.
	header := http.Header{"Idempotency-Key": {order.DeriveID("charge", c.OrderID)}}
	if p.Token != "" {
		header.Set("Authorization", "Bearer "+p.Token)
	}
	tracing.Inject(ctx, header)
	status, reply, err := httppost.JSON(ctx, p.URL, header, body)
	span.SetHTTPStatus(status)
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
