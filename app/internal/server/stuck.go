package server

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"sluice/handlers/scoring/state"
	"sluice/middleware/health"
	"sluice/middleware/postgres"
)

// describeFailure puts a stuck job's error into words.
func describeFailure(job string, err error) health.Stuck {
	s := health.Stuck{Reason: publicReason(err), Scoring: job == string(RoleScore) || job == windowsChore}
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

// shareStuck returns a chore that tells the other processes what is stuck here, and logs each change.
func (a *App) shareStuck() func(context.Context) error {
	var before []health.Stuck
	return func(ctx context.Context) error {
		now := a.health.Own()
		for _, s := range missingFrom(before, now) {
			a.log.Warn("a job is stuck", "job", s.Job, "reason", s.Reason, "error", s.Error)
		}
		for _, s := range missingFrom(now, before) {
			a.log.Info("a job is working again", "job", s.Job)
		}
		before = now
		return postgres.Classify(a.health.Share(ctx, a.db))
	}
}

// missingFrom returns those of jobs that are not in list.
func missingFrom(list, jobs []health.Stuck) []health.Stuck {
	return slices.DeleteFunc(slices.Clone(jobs), func(s health.Stuck) bool {
		return slices.ContainsFunc(list, func(other health.Stuck) bool { return other.Job == s.Job })
	})
}

// stuckNow is for verify. Reports take a few seconds to lapse, so it returns only what outlasts them.
// Without running jobs of its own, it also looks for backlogs that have no worker.
func (a *App) stuckNow(ctx context.Context, repair bool) ([]health.Stuck, error) {
	for deadline := time.Now().Add(health.Expiry + retryPause); ; {
		stuck, err := health.Shared(ctx, a.db)
		if err != nil {
			return nil, postgres.Classify(err)
		}
		var idle []health.Stuck
		if a.listener == nil && !repair { // workers may be stopped for a repair
			idle, err = a.unattended(ctx)
			if err != nil {
				return nil, err
			}
		}
		stuck = slices.DeleteFunc(health.Merge(stuck, idle, a.health.Stuck()), func(s health.Stuck) bool {
			return s.Reason == state.HeldAdvice // verify reports a hold by itself
		})
		if len(stuck) == 0 || time.Now().After(deadline) {
			return stuck, nil
		}
		select {
		case <-time.After(health.SharePause):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

var jobStuck = describe("sluice_job_stuck_seconds", "How long a job has been stuck, in any process.", "name", "reason", "scoring")

// stuckCollector always has a series for scoring, so that a dashboard can tell "well" from "no data".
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
	if !slices.ContainsFunc(stuck, func(s health.Stuck) bool { return s.Job == string(RoleScore) }) {
		gauge(health.Stuck{Job: string(RoleScore), Scoring: true}, 0)
	}
}
