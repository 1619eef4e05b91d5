package main

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"sync"
	"time"
)

// stopwatch measures time and CPU from the moment that it was made. With --profile it also takes the profiles.
type stopwatch struct {
	turn     *turn
	before   usage
	start    time.Time
	profiles *sync.WaitGroup
}

func (t *turn) startClock() stopwatch {
	s := stopwatch{t, t.usage(), time.Now(), new(sync.WaitGroup)}
	for i, addr := range t.profilers {
		file := t.Profile
		if i < len(t.profilers)-1 {
			file = fmt.Sprint(file, ".", i+1)
		}
		s.profiles.Go(func() {
			if err := saveProfile(addr, t.Turn, file); err != nil {
				fmt.Fprintln(os.Stderr, "profiling failed:", err)
			}
		})
	}
	return s
}

func (s stopwatch) stop(count int) result {
	r := result{count: count, elapsed: time.Since(s.start)}
	r.cpu, r.peakMiB = s.turn.usage().perOrder(s.before, count), s.turn.peakMiB()
	s.profiles.Wait()
	return r
}

func saveProfile(addr string, length time.Duration, file string) error {
	resp, err := http.Get(fmt.Sprintf("http://%s/debug/pprof/profile?seconds=%.0f", addr, length.Seconds()))
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	data, err := io.ReadAll(resp.Body)
	if err != nil {
		return err
	}
	return os.WriteFile(file, data, 0o600)
}
