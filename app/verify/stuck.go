package verify

import (
	"context"
	"time"

	"sluice/middleware/health"
)

// StuckJob is a handler or a chore that keeps failing or hangs, in any process.
const StuckJob Kind = "stuck_job"

// StuckJobs lists them. It is told whether the run is a repair.
type StuckJobs func(ctx context.Context, repair bool) ([]health.Stuck, error)

// checkJobs comes last, so that the jobs which a repair has unblocked have had time to recover.
func (r *run) checkJobs(ctx context.Context) error {
	stuck, err := r.Stuck(ctx, r.Repair)
	for _, job := range stuck {
		detail := "stuck since " + job.Since.UTC().Format(time.RFC3339) + ": " + job.Detail()
		r.add(Difference{Kind: StuckJob, Subject: job.Job, Detail: detail})
	}
	return err
}
