package main

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
)

const (
	steadyStep = time.Second / 500
	// coldRequests come first and are not counted: they open connections and prepare statements.
	coldRequests = 250
)

// request is one order of a steady load.
type request struct {
	body           []byte
	sent, answered time.Time
	reply          struct {
		ID      string `json:"id"`
		Verdict string `json:"verdict"`
	}
}

// postSteadily posts 500 orders a second, whether or not earlier ones have been answered.
func (t *turn) postSteadily(ctx context.Context, start startFunc, headers string) ([]request, result, error) {
	bodies, err := t.openPipeline(ctx, start)
	if err != nil {
		return nil, result{}, err
	}
	requests := make([]request, coldRequests+int(t.Turn/steadyStep))
	due := make(chan *request, len(requests))
	clock := t.startClock()
	go func() {
		defer close(due)
		for i := range requests {
			time.Sleep(time.Until(clock.start.Add(time.Duration(i) * steadyStep)))
			requests[i].body, requests[i].sent = bodies[i%len(bodies)], time.Now() // a wait for a connection counts
			due <- &requests[i]
		}
	}()
	err = t.callers(ctx, singles.connections, singles.path, func(_ context.Context, c *caller) error {
		for r := range due {
			if err := c.post(headers, r.body, singles.status); err != nil {
				return err
			}
			r.answered = time.Now()
			if err := json.Unmarshal(c.reply.Bytes(), &r.reply); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return nil, result{}, err
	}
	r, err := t.finish(ctx, clock, 0, len(requests))
	return requests[coldRequests:], r, err
}

// latencyToRow ends each order's time at the commit of its row, as PostgreSQL recorded
// it. That works alike for Sluice and the baseline, and needs no polling.
func latencyToRow(start startFunc) turnFunc {
	return func(ctx context.Context, t *turn) (result, error) {
		requests, r, err := t.postSteadily(ctx, start, "")
		if err != nil {
			return r, err
		}
		ids := make([]string, len(requests))
		for i := range requests {
			ids[i] = requests[i].reply.ID
		}
		var commits []time.Time
		err = t.db.SelectContext(ctx, &commits, `
			SELECT pg_xact_commit_timestamp(orders.xmin) FROM unnest($1::text[]) WITH ORDINALITY AS given (id, n)
			LEFT JOIN orders ON orders.id = given.id ORDER BY n`, ids)
		if err != nil {
			return r, err
		}
		delays := make([]time.Duration, len(requests))
		for i := range requests {
			delays[i] = commits[i].Sub(requests[i].sent)
		}
		r.p99 = percentile(delays, 99)
		return r, nil
	}
}

// latencyToAnswer ends each order's time at the answer with its verdict. No baseline has such an answer.
func latencyToAnswer(ctx context.Context, t *turn) (result, error) {
	requests, r, err := t.postSteadily(ctx, startAllRoles, preferWait)
	if err != nil {
		return r, err
	}
	delays := make([]time.Duration, len(requests))
	for i, request := range requests {
		if request.reply.Verdict == "" {
			return r, fmt.Errorf("the answer for order %s has no verdict", request.reply.ID)
		}
		delays[i] = request.answered.Sub(request.sent)
	}
	r.p99 = percentile(delays, 99)
	return r, nil
}

// percentile returns the least delay that so many percent do not exceed. It sorts delays.
func percentile(delays []time.Duration, percent int) time.Duration {
	slices.Sort(delays)
	return delays[(len(delays)*percent+99)/100-1]
}
