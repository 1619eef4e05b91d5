package main

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
)

// rebuild times the rebuild of the windows after a flush. The time is from Sluice's log,
// which leaves out the wait until the flush is noticed.
func rebuild(n int) turnFunc {
	return func(ctx context.Context, t *turn) (result, error) {
		t, err := t.running(ctx, n)
		if err != nil {
			return result{}, err
		}
		before := len(t.rebuilds())
		t.done = func(ctx context.Context) (int, error) { return len(t.rebuilds()), ctx.Err() }
		if err := t.redisDB.FlushDB(ctx).Err(); err != nil {
			return result{}, err
		}
		clock := t.startClock()
		if err := t.await(ctx, before+1); err != nil {
			return result{}, err
		}
		r, built := clock.stop(n), t.rebuilds()[before]
		if built.Orders != n {
			return r, fmt.Errorf("the rebuild took %d of %d orders", built.Orders, n)
		}
		r.elapsed = time.Duration(built.Seconds * float64(time.Second))
		return r, nil
	}
}

type logEntry struct {
	Msg     string  `json:"msg"`
	Orders  int     `json:"orders"`
	Seconds float64 `json:"seconds"`
}

func (t *turn) rebuilds() (all []logEntry) {
	for line := range strings.Lines(t.last().Log()) {
		var entry logEntry
		if json.Unmarshal([]byte(line), &entry) == nil && entry.Msg == "built the windows" {
			all = append(all, entry)
		}
	}
	return all
}
