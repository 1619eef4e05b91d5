//go:build unix

package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/go-json-experiment/json"

	"sluice/test/campaign/audit"
)

// feedback is what an analyst does beside one fault, step by step.
type feedback struct {
	outcome audit.Outcome
	labels  []audit.Label
	changes []*audit.ListChange
	// orders follow the changes, from the customers that they name.
	orders *request
}

// feedback labels orders, corrects an earlier label, and changes the lists.
func (s *shop) feedback() feedback {
	turn := len(s.log.Outcomes)
	f := feedback{orders: &request{batch: true}}
	disputed, early := s.anyOrder(), s.anyOrder()
	f.orders.items = []*item{disputed, early}
	f.outcome = audit.Outcome{OrderID: disputed.Product, Reference: "ch-" + disputed.Product}
	f.labels = []audit.Label{
		{Reference: fmt.Sprint("ch-unknown-", turn), Fraud: true},
		{ID: fmt.Sprint("never-sent-", turn), Fraud: true},
		{Reference: f.outcome.Reference, Fraud: true},
		{ID: early.Product, Fraud: true}, // before its order
	}
	if len(s.labels) > 0 {
		earlier := &s.labels[s.random.IntN(len(s.labels))]
		earlier.Fraud = !earlier.Fraud
		f.labels = append(f.labels, *earlier)
	}
	for _, id := range s.unlabelled[:min(len(s.unlabelled), 20)] {
		f.labels = append(f.labels, audit.Label{ID: id, Fraud: !s.oneIn(3)})
		s.labels = append(s.labels, f.labels[len(f.labels)-1])
	}
	s.unlabelled = nil

	// The busy address is allowed every other turn, and blocked customers order from it.
	entries := []audit.Entry{{List: []string{"allow", ""}[turn%2], Field: "ip", Value: address(0) + "/32"}}
	if len(s.blocked) > 0 && s.oneIn(2) {
		entries = append(entries, audit.Entry{Field: "customer", Value: s.blocked[0]})
		s.blocked = s.blocked[1:]
	}
	s.blocked = append(s.blocked, customer(s.random.IntN(customerCount)))
	entries = append(entries, audit.Entry{List: "block", Field: "customer", Value: s.blocked[len(s.blocked)-1]})
	for _, entry := range entries {
		f.changes = append(f.changes, &audit.ListChange{Entry: entry})
		if entry.Field == "customer" {
			f.orders.items = append(f.orders.items, s.order(entry.Value, address(0)))
		}
	}
	f.orders.giveIDs()

	s.log.Outcomes = append(s.log.Outcomes, f.outcome)
	s.log.Labels = append(s.log.Labels, f.labels...)
	s.log.ListChanges = append(s.log.ListChanges, f.changes...)
	return f
}

// sendFeedback returns once every step is acknowledged.
func (c *client) sendFeedback(ctx context.Context, f feedback) error {
	if err := c.postMember(ctx, "/labels", "labels", f.labels); err != nil {
		return err
	}
	outcome := fmt.Sprintf(`{"result":"authorized","reference":%q}`, f.outcome.Reference)
	if err := c.postUntilAcknowledged(ctx, "/orders/"+f.outcome.OrderID+"/outcome", outcome); err != nil {
		return err
	}
	for _, change := range f.changes {
		path := "/lists"
		if change.List == "" {
			path = "/lists/remove"
		}
		change.SentAt = time.Now()
		if err := c.postMember(ctx, path, "entries", []audit.Entry{change.Entry}); err != nil {
			return err
		}
		change.AcknowledgedAt = time.Now()
	}
	return c.send(ctx, f.orders)
}

// postMember posts an object with one member, until it is acknowledged.
func (c *client) postMember(ctx context.Context, path, member string, value any) error {
	data, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return c.postUntilAcknowledged(ctx, path, fmt.Sprintf(`{%q:%s}`, member, data))
}

// postUntilAcknowledged tries each API in turn after a 503 or a lost reply. Any other refusal ends the campaign.
func (c *client) postUntilAcknowledged(ctx context.Context, path, body string) error {
	attempt := 0
	_, err := backoff.Retry(ctx, func() (none struct{}, _ error) {
		attempt++
		req, err := http.NewRequestWithContext(ctx, http.MethodPost, c.apis[attempt%len(c.apis)]+path, strings.NewReader(body))
		if err != nil {
			return none, backoff.Permanent(err)
		}
		req.Header.Set("Content-Type", "application/json")
		req.Header.Set("Authorization", "Bearer "+c.adminKey)
		resp, err := c.http.Do(req)
		if err != nil {
			return none, err
		}
		defer resp.Body.Close()
		reply, err := io.ReadAll(resp.Body)
		refusal := fmt.Errorf("POST %s: %s: %s", path, resp.Status, reply)
		switch {
		case err != nil || resp.StatusCode == http.StatusServiceUnavailable:
			return none, cmp.Or(err, refusal)
		case resp.StatusCode != http.StatusOK:
			return none, backoff.Permanent(refusal)
		}
		return none, nil
	}, backoff.WithBackOff(backoff.NewConstantBackOff(retryPause)), backoff.WithMaxElapsedTime(runTimeout))
	return err
}
