package api

import (
	"context"
	"regexp"
	"strconv"
	"strings"
	"time"

	"sluice/handlers/ingest"
)

const (
	maxWait     = 60 * time.Second
	defaultWait = 10 * time.Second
	preferDoc   = "wait=SECONDS (at most 60) waits for the verdict."
)

// PreferOrdered asks that a batch be scored in its own order, and after all such batches before it.
// The reply names it in Preference-Applied, and sends its headers before any wait, once Kafka has the whole batch.
const PreferOrdered = "ordered"

// preferences are those of RFC 7240 that Sluice knows.
type preferences struct {
	wait    time.Duration
	minimal bool
	ordered bool
}

// preferenceItem runs up to the next comma that is not in quotes.
var preferenceItem = regexp.MustCompile(`(?:"(?:[^"\\]|\\.)*"|[^,])+`)

// parsePrefer follows RFC 7240: what it does not understand is ignored, and of a repeated preference the first counts.
func parsePrefer(headers []string) (p preferences) {
	var hasWait, hasReturn bool
	for _, header := range headers {
		for _, item := range preferenceItem.FindAllString(strings.ToLower(header), -1) {
			item, _, _ = strings.Cut(item, ";")
			name, value, _ := strings.Cut(item, "=")
			name, value = strings.TrimSpace(name), strings.Trim(value, "\" \t")
			switch {
			case name == "return" && !hasReturn:
				p.minimal, hasReturn = value == "minimal", value == "minimal" || value == "representation"
			case name == PreferOrdered:
				p.ordered = true
			case name == "wait" && !hasWait:
				p.wait, hasWait = parseWait(value)
			}
		}
	}
	return p
}

func parseWait(value string) (wait time.Duration, ok bool) {
	if value == "" {
		return defaultWait, true
	}
	seconds, err := strconv.ParseFloat(value, 64)
	if err != nil || !(seconds >= 0) {
		return 0, false
	}
	return time.Duration(min(seconds, maxWait.Seconds()) * float64(time.Second)), true
}

// await waits for orders that were sent before. It returns false at once if the caller is at its limit of open waits.
func (r *router) await(ctx context.Context, waits *allocation, deadline time.Time, ids []string) (map[string]ingest.Outcome, bool) {
	if !waits.take(1) {
		return nil, false
	}
	defer waits.release(1)
	return r.finishWait(ctx, r.Waiter.Watch(ids), deadline, true), true
}

// finishWait waits until the deadline, the caller leaves or the process stops.
func (r *router) finishWait(ctx context.Context, wait *ingest.Wait, deadline time.Time, pollFirst bool) map[string]ingest.Outcome {
	ctx, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	defer context.AfterFunc(r.closing, cancel)()
	wait.Until(ctx, pollFirst)
	return wait.Close()
}
