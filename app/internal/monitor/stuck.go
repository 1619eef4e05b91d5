package monitor

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/jmoiron/sqlx"
	"github.com/prometheus/client_golang/prometheus"

	"sluice/app/internal/chore"
	"sluice/handlers/scoring/state"
	"sluice/middleware/health"
	"sluice/middleware/postgres"
)

// The jobs without which no order gets a verdict.
const (
	// ScoreJob is the scoring handler.
	ScoreJob = "score"
	// WindowsJob is the chore that notices that Redis has lost the windows, and rebuilds them.
	WindowsJob = "check and rebuild the windows"
)

// NewHealth returns the monitor of a process's jobs, and exports the stuck ones as a metric.
func NewHealth(metrics prometheus.Registerer) *health.Monitor {
	jobs := health.NewMonitor(describeFailure)
	metrics.MustRegister(stuckCollector{jobs.Stuck})
	return jobs
}

// describeFailure puts a stuck job's error into words.
func describeFailure(job string, err error) health.Stuck {
	s := health.Stuck{Reason: publicReason(err), Scoring: job == ScoreJob || job == WindowsJob}
	if is[backlogProblem](err) {
		return s // it was seen in Kafka, and is no fault of this process
	}
	host, _ := os.Hostname() // the process id alone will do
	s.Process = fmt.Sprintf("%s:%d", host, os.Getpid())
	if !is[health.Problem](err) {
		text, _, _ := strings.Cut(err.Error(), "\ngoroutine ") // a panic's stack is in the log
		s.Error = postgres.CleanText(strings.Join(strings.Fields(text), " "), 500)
	}
	return s
}

// ShareStuck returns a chore that tells the other processes what is stuck here, and logs each change.
func ShareStuck(jobs *health.Monitor, db *sqlx.DB, log *slog.Logger) func(context.Context) error {
	var before []health.Stuck
	return func(ctx context.Context) error {
		now := jobs.Own()
		for _, s := range missingFrom(before, now) {
			log.Warn("a job is stuck", "job", s.Job, "reason", s.Reason, "error", s.Error)
		}
		for _, s := range missingFrom(now, before) {
			log.Info("a job is working again", "job", s.Job)
		}
		before = now
		return postgres.Classify(jobs.Share(ctx, db))
	}
}

// missingFrom returns those of jobs that are not in list.
func missingFrom(list, jobs []health.Stuck) []health.Stuck {
	return slices.DeleteFunc(slices.Clone(jobs), func(s health.Stuck) bool {
		return slices.ContainsFunc(list, func(other health.Stuck) bool { return other.Job == s.Job })
	})
}

// StuckJobs finds the stuck jobs of an installation for sluice verify.
type StuckJobs struct {
	DB     *sqlx.DB
	Health *health.Monitor
	// Backlogs is set in a process that runs no chores, and so has to look for backlogs without a worker itself.
	Backlogs *Backlogs
}

// List returns the jobs that stay stuck for longer than an old report takes to expire.
// It leaves out a hold and lost records, which verify finds by itself.
func (j StuckJobs) List(ctx context.Context, repair bool) ([]health.Stuck, error) {
	deadline := time.Now().Add(health.Expiry + chore.RetryPause)
	for {
		stuck, err := health.Shared(ctx, j.DB)
		if err != nil {
			return nil, postgres.Classify(err)
		}
		var backlogs []health.Stuck
		if j.Backlogs != nil && !repair { // workers may be stopped for a repair
			backlogs, err = j.Backlogs.withoutWorker(ctx)
			if err != nil {
				return nil, err
			}
		}
		stuck = slices.DeleteFunc(health.Merge(stuck, backlogs, j.Health.Stuck()), func(s health.Stuck) bool {
			return s.Reason == state.HeldAdvice
		})
		if len(stuck) == 0 || time.Now().After(deadline) {
			return slices.DeleteFunc(stuck, func(s health.Stuck) bool { return s.Job == LossesJob }), nil
		}
		select {
		case <-time.After(health.SharePause):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

var jobStuck = newDesc("sluice_job_stuck_seconds", "How long a job has been stuck, in any process.", "name", "reason", "scoring")

// stuckCollector always has a series for scoring, so that a dashboard can tell "healthy" from "no data".
type stuckCollector struct{ list func() []health.Stuck }

func (stuckCollector) Describe(to chan<- *prometheus.Desc) { to <- jobStuck }

func (c stuckCollector) Collect(to chan<- prometheus.Metric) {
	gauge := func(s health.Stuck, age time.Duration) {
		labels := []string{strings.ToValidUTF8(s.Job, "?"), strings.ToValidUTF8(s.Reason, "?"), strconv.FormatBool(s.Scoring)}
		to <- prometheus.MustNewConstMetric(jobStuck, prometheus.GaugeValue, age.Seconds(), labels...)
	}
	stuck := c.list()
	for _, s := range stuck {
		gauge(s, time.Since(s.Since))
	}
	if !slices.ContainsFunc(stuck, func(s health.Stuck) bool { return s.Job == ScoreJob }) {
		gauge(health.Stuck{Job: ScoreJob, Scoring: true}, 0)
	}
}
