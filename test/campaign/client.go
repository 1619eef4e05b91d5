//go:build unix

package main

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/go-json-experiment/json"
	"github.com/twmb/franz-go/pkg/kgo"

	"sluice/test/campaign/audit"
)

// retryPause is for a failure that came with no Retry-After.
const retryPause = 500 * time.Millisecond

// client sends orders as a careful caller would.
type client struct {
	ingestKey, adminKey string
	apis                []string
	http                *http.Client
	kafka               *kgo.Client
}

func newClient(ingestKey, adminKey string, apis, brokers []string) (*client, error) {
	producer, err := kgo.NewClient(kgo.SeedBrokers(brokers...), kgo.DefaultProduceTopic("orders"), kgo.MetadataMinAge(250*time.Millisecond))
	if err != nil {
		return nil, err
	}
	// Get it now, while all brokers are up: a request to one that is being killed fails the record that needed it.
	_, err = backoff.Retry(context.Background(), func() (int64, error) {
		id, _, err := producer.ProducerID(context.Background())
		return id, err
	}, backoff.WithMaxElapsedTime(time.Minute))
	transport := &http.Transport{MaxIdleConnsPerHost: 64}
	return &client{ingestKey, adminKey, apis, &http.Client{Transport: transport, Timeout: 30 * time.Second}, producer}, err
}

func (c *client) close() {
	c.http.CloseIdleConnections()
	c.kafka.Close()
}

// send returns once each order is answered, or cannot safely be sent again.
func (c *client) send(ctx context.Context, r *request) error {
	ctx, cancel := context.WithTimeout(ctx, runTimeout)
	defer cancel()
	for _, it := range r.items {
		it.entry.SentAt = cmp.Or(it.entry.SentAt, time.Now())
	}
	for pending, attempt := r.items, 0; ; attempt++ {
		results, pause, err := c.post(ctx, c.apis[(r.api+attempt)%len(c.apis)], r, pending)
		var failed []*item
		for i, it := range pending {
			if err != nil || !it.note(results[i], r.key != "") {
				failed = append(failed, it)
			}
		}
		if len(failed) == 0 && r.again {
			failed, r.again = r.items, false
		}
		if r.key == "" {
			// Without an id or a key, a second copy would be a second order.
			pending = slices.DeleteFunc(slices.Clone(failed), func(it *item) bool { return it.ID == "" })
		}
		if len(failed) == 0 || len(pending) == 0 {
			return nil
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return fmt.Errorf("gave up on %s after %d attempts: %w", failed[0].Product, attempt+1, cmp.Or(err, ctx.Err()))
		}
	}
}

// result is what Sluice said of one order.
type result struct {
	Status int           `json:"status"`
	ID     string        `json:"id"`
	Order  audit.Verdict `json:"order"`
	Error  problem       `json:"error"`
}

type problem struct {
	Detail string `json:"detail"`
}

// note logs a result, and reports whether it is final.
func (it *item) note(r result, keyed bool) bool {
	switch r.Status {
	case http.StatusCreated, http.StatusAccepted:
		reply := audit.Reply{ID: r.ID}
		if r.Order.Verdict != "" {
			reply.Verdict = new(r.Order)
		}
		it.entry.Replies = append(it.entry.Replies, reply)
	case http.StatusServiceUnavailable:
		if !keyed {
			it.ID = cmp.Or(it.ID, r.ID) // Sluice names the id to try again with
		}
		return false
	default:
		it.entry.Refusal = fmt.Sprint(r.Status, " ", r.Error.Detail)
	}
	return true
}

// post makes one attempt. Without an error it has a result for each item.
func (c *client) post(ctx context.Context, api string, r *request, items []*item) (_ []result, pause time.Duration, _ error) {
	var lines bytes.Buffer
	for _, it := range items {
		lines.Write(append(it.encode(), '\n'))
	}
	path, mediaType := "/orders", "application/json"
	if r.batch {
		path, mediaType = "/orders/batch", "application/x-ndjson"
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, api+path, &lines)
	if err != nil {
		return nil, retryPause, err
	}
	req.Header.Set("Content-Type", mediaType)
	req.Header.Set("Authorization", "Bearer "+c.ingestKey)
	if r.key != "" {
		req.Header.Set("Idempotency-Key", r.key)
	}
	if r.wait {
		req.Header.Set("Prefer", "wait=2")
	}
	resp, err := c.http.Do(req)
	if err != nil {
		return nil, retryPause, err
	}
	defer resp.Body.Close()
	data, err := io.ReadAll(resp.Body)
	if err != nil {
		return nil, retryPause, err
	}
	seconds, _ := strconv.Atoi(resp.Header.Get("Retry-After")) // absent is zero
	results, err := decodeResults(resp.StatusCode, data, len(items))
	return results, max(retryPause, time.Duration(seconds)*time.Second), err
}

// decodeResults reads a batch's results, an order, or a problem that holds for all orders.
func decodeResults(status int, data []byte, orders int) ([]result, error) {
	var reply struct {
		Results []result `json:"results"`
		ID      string   `json:"id"`
		audit.Verdict
		problem
	}
	if err := json.Unmarshal(data, &reply); err != nil {
		return nil, err
	}
	if status != http.StatusOK {
		return slices.Repeat([]result{{status, reply.ID, reply.Verdict, reply.problem}}, orders), nil
	}
	if len(reply.Results) != orders {
		return nil, fmt.Errorf("%d results for %d orders", len(reply.Results), orders)
	}
	return reply.Results, nil
}
