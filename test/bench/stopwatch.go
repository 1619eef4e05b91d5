package main

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"time"
)

// stopwatch measures time and CPU from the moment that it was made.
type stopwatch struct {
	turn     *turn
	before   usage
	start    time.Time
	profiled chan struct{}
}

func (t *turn) startClock() stopwatch {
	s := stopwatch{t, t.usage(), time.Now(), make(chan struct{})}
	go func() {
		defer close(s.profiled)
		if err := t.profile(); err != nil {
			fmt.Fprintln(os.Stderr, "no profile:", err)
		}
	}()
	return s
}

func (s stopwatch) stop(count int) result {
	r := result{count: count, elapsed: time.Since(s.start), cpu: s.turn.usage().perOrder(s.before, count), peakMiB: s.turn.peakMiB()}
	<-s.profiled
	return r
}

func (t *turn) profile() error {
	if t.profiler == "" {
		return nil
	}
	resp, err := http.Get(fmt.Sprintf("http://%s/debug/pprof/profile?seconds=%.0f", t.profiler, t.Turn.Seconds()))
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	data, err := io.ReadAll(resp.Body)
	if err != nil {
		return err
	}
	return os.WriteFile(t.Profile, data, 0o600)
}
