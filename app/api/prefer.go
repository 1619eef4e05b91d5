package api

import (
	"context"
	"strconv"
	"strings"
	"time"

	"sluice/handlers/ingest"
	"sluice/handlers/order"
)

const (
	maxWait     = 60 * time.Second
	defaultWait = 10 * time.Second
	preferDoc   = "wait=SECONDS (at most 60) waits for the verdict."
)

// preferences are those of RFC 7240 that Sluice knows.
type preferences struct {
	wait    time.Duration
	minimal bool
}

func parsePrefer(headers ...string) (p preferences, err error) {
	for preference := range strings.SplitSeq(strings.ToLower(strings.Join(headers, ",")), ",") {
		preference, _, _ = strings.Cut(preference, ";")
		name, value, hasValue := strings.Cut(preference, "=")
		switch name, value = strings.TrimSpace(name), strings.Trim(value, `" `); {
		case name == "return":
			p.minimal = value == "minimal"
		case name == "wait" && !hasValue:
			p.wait = defaultWait
		case name == "wait":
			seconds, err := strconv.ParseFloat(value, 64)
			if err != nil || !(seconds >= 0) {
				return p, invalid(order.FieldError{Field: "Prefer", Message: "must give wait in seconds, such as wait=5"})
			}
			p.wait = time.Duration(min(seconds, maxWait.Seconds()) * float64(time.Second))
		}
	}
	return p, nil
}

// await waits for orders until the deadline, the caller leaves or the process stops.
func (r *router) await(ctx context.Context, deadline time.Time, ids []string) map[string]ingest.Outcome {
	ctx, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	defer context.AfterFunc(r.closing, cancel)()
	return r.Waiter.Wait(ctx, ids)
}
