package importer

import (
	"context"
	"errors"
	"strings"
	"time"

	"sluice/app/api"
	"sluice/app/internal/importer/table"
)

// askWhyAfter is how long a batch may make no progress before the server is asked for the reason.
const askWhyAfter = 5 * time.Second

// explainWait returns the server's reason for scoring nothing, or else err. Each new reason is printed.
func (r *run) explainWait(ctx context.Context, err error) error {
	ctx, cancel := context.WithTimeout(ctx, askWhyAfter)
	defer cancel()
	ready, _ := r.client.Ready(ctx) // a proxy may keep /ready to itself
	reason := whyNotScoring(ready)
	if reason == "" {
		return err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if reason != r.lastReason {
		r.lastReason = reason
		r.progress.Println("Waiting for Sluice: " + table.Printable(reason))
	}
	return errors.New(reason)
}

func whyNotScoring(ready api.Readiness) string {
	if ready.Held != "" {
		return ready.Held
	}
	var reasons []string
	if len(ready.Down) > 0 {
		reasons = append(reasons, "it cannot use "+strings.Join(ready.Down, " or "))
	}
	for _, job := range ready.Stuck {
		if job.Scoring {
			reasons = append(reasons, "scoring has stopped ("+job.Job+"): "+job.Reason)
		}
	}
	return strings.Join(reasons, "; ")
}
