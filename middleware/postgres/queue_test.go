package postgres

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jmoiron/sqlx"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sluice/test/servers"
)

// jobTable is a queue's table, in which runs counts the results that were saved.
type jobTable struct{ *sqlx.DB }

func newJobTable(t *testing.T, jobs int) jobTable {
	db := sqlx.MustOpen("pgx", servers.Postgres(t))
	t.Cleanup(func() { _ = db.Close() })
	db.MustExec(`CREATE TABLE jobs (id int PRIMARY KEY, due_at timestamptz DEFAULT now(), runs int NOT NULL DEFAULT 0)`)
	db.MustExec(`INSERT INTO jobs (id) SELECT generate_series(1, $1)`, jobs)
	return jobTable{db}
}

func (j jobTable) config() QueueConfig[int, int] {
	return QueueConfig[int, int]{
		MaxRunning: 32,
		Lease:      time.Hour,
		Claim: func(ctx context.Context, limit int) (ids []int, more bool, err error) {
			err = j.SelectContext(ctx, &ids, `UPDATE jobs SET due_at = now() + interval '1 hour' WHERE id = ANY(ARRAY(
				SELECT id FROM jobs WHERE due_at <= now() ORDER BY id LIMIT $1 FOR UPDATE SKIP LOCKED)) RETURNING id`, limit)
			return ids, len(ids) == limit, err
		},
		Work: func(_ context.Context, id int) (int, bool) { return id, true },
		Save: func(ctx context.Context, ids []int) error {
			_, err := j.ExecContext(ctx, `UPDATE jobs SET due_at = NULL, runs = runs + 1 WHERE id = ANY($1)`, ids)
			return err
		},
	}
}

func (j jobTable) count(t *testing.T, where string) (n int) {
	assert.NoError(t, j.Get(&n, `SELECT count(*) FROM jobs WHERE `+where))
	return n
}

func (j jobTable) await(t *testing.T, want int, where string) {
	t.Helper()
	require.Eventually(t, func() bool { return j.count(t, where) == want }, 30*time.Second, 10*time.Millisecond, where)
}

func TestQueuesOnOneTableRunEachJobOnce(t *testing.T) {
	t.Parallel()
	jobs := newJobTable(t, 500)
	var processes sync.WaitGroup
	for range 3 {
		processes.Go(func() {
			q := NewQueue(jobs.config())
			assert.NoError(t, q.Poll(t.Context()))
			q.Wait()
		})
	}
	processes.Wait()
	assert.Equal(t, 500, jobs.count(t, "runs = 1"))
}

func TestAQueueLeasesNoMoreJobsThanItCanRun(t *testing.T) {
	t.Parallel()
	jobs := newJobTable(t, 100)
	cfg := jobs.config()
	ctx, stop := context.WithCancel(t.Context())
	var running atomic.Int64
	cfg.Work = func(ctx context.Context, id int) (int, bool) {
		if running.Add(1) == int64(cfg.MaxRunning) {
			stop()
		}
		<-ctx.Done()
		return id, id%2 == 0
	}
	NewQueue(cfg).Run(ctx, time.Hour)
	assert.Equal(t, 100-cfg.MaxRunning, jobs.count(t, "due_at <= now()"))
	assert.Equal(t, cfg.MaxRunning/2, jobs.count(t, "runs = 1"), "results are saved during a shutdown, and Run waits for that")
}

func TestAHangingJobDelaysNoOtherAndWakeStartsNewOnes(t *testing.T) {
	t.Parallel()
	jobs := newJobTable(t, 100)
	cfg := jobs.config()
	cfg.Work = func(ctx context.Context, id int) (int, bool) {
		if id == 1 {
			<-ctx.Done()
		}
		return id, id != 1
	}
	q := NewQueue(cfg)
	var running sync.WaitGroup
	running.Go(func() { q.Run(t.Context(), time.Hour) })
	t.Cleanup(running.Wait)
	jobs.await(t, 99, "runs = 1")

	jobs.MustExec(`INSERT INTO jobs (id) VALUES (101)`)
	q.Wake()
	jobs.await(t, 100, "runs = 1")
}

func TestAResultThatCannotBeSavedIsReportedAndItsJobRunsAgain(t *testing.T) {
	t.Parallel()
	jobs := newJobTable(t, 1)
	cfg := jobs.config()
	save, errFull := cfg.Save, errors.New("disk full")
	failure := errFull
	cfg.Save = func(ctx context.Context, ids []int) error {
		if failure != nil {
			return failure
		}
		return save(ctx, ids)
	}
	q := NewQueue(cfg)
	pollAndWait := func() error {
		defer q.Wait()
		return q.Poll(t.Context())
	}
	_ = pollAndWait() // it may or may not see the failure yet
	require.ErrorIs(t, pollAndWait(), errFull)

	failure = nil
	jobs.MustExec(`UPDATE jobs SET due_at = now()`) // the lease expires
	_ = pollAndWait()
	require.NoError(t, pollAndWait())
	assert.Equal(t, 1, jobs.count(t, "runs = 1"))
}
