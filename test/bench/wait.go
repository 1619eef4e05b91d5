package main

import (
	"bytes"
	"context"
	"crypto/rand"
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"
	"time"
)

const preferWait = "Prefer: wait=30\r\n"

// waitForVerdicts has each caller post an order, wait for its verdict, and post the next.
func waitForVerdicts(start startFunc, callers int) turnFunc {
	return func(ctx context.Context, t *turn) (result, error) {
		bodies, err := t.openPipeline(ctx, start)
		if err != nil {
			return result{}, err
		}
		var sent atomic.Int64
		nextBody := func() []byte { return bodies[int(sent.Add(1))%len(bodies)] }
		cold, err := t.closedLoop(ctx, callers, nextBody, func() bool { return sent.Load() < coldRequests })
		if err != nil {
			return result{}, err
		}
		t.warmUps += len(cold)

		clock := t.startClock()
		delays, err := t.closedLoop(ctx, callers, nextBody, func() bool { return time.Since(clock.start) < t.Turn })
		if err != nil {
			return result{}, err
		}
		r, err := t.finish(ctx, clock, 0, len(delays))
		r.p50, r.p99 = percentile(delays, 50), percentile(delays, 99)
		return r, err
	}
}

// closedLoop posts orders with new ids while more says so, and returns how long each waited for its verdict.
func (t *turn) closedLoop(ctx context.Context, callers int, nextBody func() []byte, more func() bool) ([]time.Duration, error) {
	var mu sync.Mutex
	var delays []time.Duration
	err := t.callers(ctx, callers, "/orders", func(_ context.Context, c *caller) error {
		var body []byte
		for more() {
			id := rand.Text()
			body = appendWithID(body[:0], id, nextBody())
			start := time.Now()
			if err := c.post(preferWait, body, http.StatusCreated); err != nil {
				return err
			}
			delay := time.Since(start)
			if err := checkVerdict(c.reply.Bytes(), id); err != nil {
				return err
			}
			mu.Lock()
			delays = append(delays, delay)
			mu.Unlock()
		}
		return nil
	})
	return delays, err
}

// appendWithID appends the order's JSON object with an id as its first member.
func appendWithID(dst []byte, id string, order []byte) []byte {
	dst = append(dst, `{"id":"`...)
	dst = append(dst, id...)
	dst = append(dst, `",`...)
	return append(dst, order[1:]...)
}

// checkVerdict fails unless the reply has the order's id and a verdict. It searches the text, which is cheaper than decoding it.
func checkVerdict(reply []byte, id string) error {
	_, verdict, found := bytes.Cut(reply, []byte(`"verdict":"`))
	if !found || bytes.HasPrefix(verdict, []byte(`"`)) || !bytes.Contains(reply, []byte(id)) {
		return fmt.Errorf("the answer has no verdict for order %s: %.300s", id, reply)
	}
	return nil
}
