package monitor

import (
	"context"
	"slices"
	"sync"
	"time"

	"sluice/app/internal/kafka"
)

// Pause is the time between two samples. The shortest step of a chart gets at least one.
const Pause = 5 * time.Second

const (
	rateWindow  = 30 * time.Second
	keepLag     = 24 * time.Hour
	readTimeout = 5 * time.Second
)

// Watch remembers recent offsets, for rates, and a day of the scoring group's lag.
type Watch struct {
	groups   kafka.Groups
	handlers []Registration
	topics   []string
	scoring  string

	mu     sync.Mutex
	recent []reading
	lags   []lagSample
}

type reading struct {
	kafka.Survey
	at time.Time
}

type lagSample struct {
	at  time.Time
	lag int64
}

// NewWatch watches the handlers, and keeps the lag of the group named scoring.
func NewWatch(groups kafka.Groups, handlers []Registration, scoring string) *Watch {
	w := &Watch{groups: groups, handlers: handlers, scoring: scoring}
	for _, h := range handlers {
		for _, topic := range append([]string{h.Topic}, h.Emits...) {
			if !slices.Contains(w.topics, topic) {
				w.topics = append(w.topics, topic)
			}
		}
	}
	return w
}

func (w *Watch) read(ctx context.Context) (reading, error) {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	reads := map[string]string{}
	for _, h := range w.handlers {
		reads[h.Group] = h.Topic
	}
	survey, err := w.groups.Survey(ctx, w.topics, reads)
	return reading{survey, time.Now()}, err
}

// Sample takes one reading and remembers it.
func (w *Watch) Sample(ctx context.Context) error {
	now, err := w.read(ctx)
	if err == nil {
		w.remember(now)
	}
	return err
}

func (w *Watch) remember(now reading) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.recent = append(slices.DeleteFunc(w.recent, func(r reading) bool { return now.at.Sub(r.at) > rateWindow }), now)
	w.lags = append(w.lagsFrom(now.at.Add(-keepLag)), lagSample{now.at, now.Groups[w.scoring].Lag})
}

// baseline is the oldest reading that a rate may start from, or the zero one.
func (w *Watch) baseline(now time.Time) reading {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, r := range w.recent {
		if now.Sub(r.at) <= rateWindow+Pause {
			return r
		}
	}
	return reading{}
}

func (w *Watch) lagsFrom(start time.Time) []lagSample {
	first, _ := slices.BinarySearchFunc(w.lags, start, func(s lagSample, t time.Time) int { return s.at.Compare(t) })
	return w.lags[first:]
}

// PeakLag is the highest lag seen in a stretch of time, or nil if there is no sample in it.
func (w *Watch) PeakLag(start time.Time, length time.Duration) (peak *int64) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, s := range w.lagsFrom(start) {
		if s.at.Sub(start) >= length {
			break
		}
		if peak == nil || s.lag > *peak {
			peak = new(s.lag)
		}
	}
	return peak
}
