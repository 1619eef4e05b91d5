package postgres

import (
	"cmp"
	"context"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"sluice/middleware/fault"
	"sluice/middleware/groupcommit"
	"sluice/middleware/health"
)

const (
	// A claim waits until minClaim jobs could start, which saves a query for each job, and takes up to maxClaim.
	minClaim, maxClaim = 16, 256
	// saveTimeout is how long a job waits for its result to be stored, and so how long it can delay a shutdown.
	saveTimeout = 5 * time.Second
)

// QueueConfig describes a table of jobs, and what is done with each.
type QueueConfig[Job, Result any] struct {
	// MaxRunning is how many jobs this process has claimed at once.
	MaxRunning int
	// Lease is how long Claim keeps a job from other processes.
	Lease time.Duration

	// Claim leases up to limit jobs that are due, usually with FOR UPDATE SKIP LOCKED.
	// It sets more if others may be due too.
	Claim func(ctx context.Context, limit int) (jobs []Job, more bool, err error)
	// Work does one job. It returns false if there is nothing to store.
	Work func(context.Context, Job) (result Result, ok bool)
	// Save stores the results of jobs that ended at about the same time.
	Save func(context.Context, []Result) error
}

// Queue runs the jobs of a table side by side, in any number of processes. Each runs at least once:
// if its process dies, or its result cannot be stored, its lease expires and it is due again.
type Queue[Job, Result any] struct {
	cfg      QueueConfig[Job, Result]
	slots    *semaphore.Weighted
	wake     chan struct{}
	saves    *groupcommit.Batcher[Result, struct{}]
	lastSave atomic.Pointer[saveStatus]
}

type saveStatus struct {
	at  time.Time
	err error
}

// NewQueue returns a Queue, which does nothing until Run or Poll is called.
func NewQueue[Job, Result any](cfg QueueConfig[Job, Result]) *Queue[Job, Result] {
	save := func(ctx context.Context, calls []groupcommit.Call[Result, struct{}]) error {
		return cfg.Save(ctx, groupcommit.Inputs(calls))
	}
	return &Queue[Job, Result]{
		cfg:   cfg,
		slots: semaphore.NewWeighted(int64(cfg.MaxRunning)),
		wake:  make(chan struct{}, 1),
		saves: groupcommit.New(groupcommit.Options{Max: 1024, Timeout: BatchTimeout, Split: fault.NotOutage}, save),
	}
}

// Run polls after each interval and each Wake until ctx ends, and then waits for the jobs that it started.
func (q *Queue[Job, Result]) Run(ctx context.Context, interval time.Duration) {
	defer q.Wait()
	for ctx.Err() == nil {
		health.Report(ctx, q.Poll(ctx))
		select {
		case <-time.After(interval):
		case <-q.wake:
		case <-ctx.Done():
		}
	}
}

// Wake tells Run that a job may be due.
func (q *Queue[Job, Result]) Wake() {
	select {
	case q.wake <- struct{}{}:
	default:
	}
}

// Poll starts all the jobs that are due, and returns without waiting for the last of them.
// Its error is that of a claim, or else of the latest save.
func (q *Queue[Job, Result]) Poll(ctx context.Context) error {
	for {
		more, err := q.startDue(ctx)
		if err != nil || !more {
			return cmp.Or(err, q.saveError())
		}
		health.Report(ctx, q.saveError()) // so that a long backlog does not count as hanging
	}
}

// startDue claims only as many jobs as can start at once, so that no lease expires while its job waits.
func (q *Queue[Job, Result]) startDue(ctx context.Context) (more bool, err error) {
	free := min(minClaim, q.cfg.MaxRunning)
	if err := q.slots.Acquire(ctx, int64(free)); err != nil {
		return false, err
	}
	for free < maxClaim && q.slots.TryAcquire(1) {
		free++
	}
	jobs, more, err := q.cfg.Claim(ctx, free)
	if err != nil {
		q.slots.Release(int64(free))
		return false, err
	}
	q.slots.Release(int64(free - len(jobs)))
	for _, job := range jobs {
		go func() {
			defer q.slots.Release(1)
			if result, ok := q.cfg.Work(ctx, job); ok {
				q.Save(ctx, result)
			}
		}()
	}
	return more, nil
}

// Wait blocks until no job is running.
func (q *Queue[Job, Result]) Wait() {
	_ = q.slots.Acquire(context.Background(), int64(q.cfg.MaxRunning)) // fails only if its context ends
	q.slots.Release(int64(q.cfg.MaxRunning))
}

// Save stores a result, even if ctx has ended. It is exported for a job that was leased outside
// the queue. A failure is returned by the next Poll.
func (q *Queue[Job, Result]) Save(ctx context.Context, result Result) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), saveTimeout)
	defer cancel()
	_, err := q.saves.Do(ctx, result)
	q.lastSave.Store(&saveStatus{time.Now(), err})
}

// saveError is the latest save's error, until its job has had time to run again, perhaps in another process.
func (q *Queue[Job, Result]) saveError() error {
	last := q.lastSave.Load()
	if last == nil || time.Since(last.at) > 2*q.cfg.Lease {
		return nil
	}
	return last.err
}
