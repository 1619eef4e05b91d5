package monitor

import (
	"context"
	"errors"
	"fmt"
	"time"

	"sluice/app/internal/kafka"
	"sluice/middleware/health"
)

const (
	// noWorkerAfter is how old a record must be before the lack of a worker is more than a restart.
	noWorkerAfter = 30 * time.Second
	// noProgressAfter is how long a partition with a worker and a backlog may stand still.
	noProgressAfter = time.Minute
)

// backlogProblem says why a handler's records are not being finished. Anyone may read its text.
type backlogProblem string

func (p backlogProblem) Error() string { return string(p) }

// Backlogs finds from Kafka's offsets what no handler can report of itself: that nothing runs it, or that it hangs.
type Backlogs struct {
	Pipeline *Watch
	Admin    *kafka.Admin
	// ExpectsWorker tells a handler that has lost its workers from one that the installation does not use.
	ExpectsWorker func(context.Context, Handler) (bool, error)
}

// Check returns a chore that lists each such handler as a stuck job.
func (b *Backlogs) Check() func(context.Context) error {
	tasks, progress := map[string]*health.Task{}, progress{}
	return func(ctx context.Context) error {
		ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
		defer cancel()
		now, err := b.Pipeline.Look(ctx)
		if err != nil {
			clear(progress)
			for _, task := range tasks {
				task.End(nil) // what cannot be read is left out, not left stale
			}
			return err
		}
		var errs []error
		for _, h := range now.Handlers {
			problem := progress.check(h, time.Now())
			if problem == nil {
				var err error
				problem, _, err = b.lacksWorker(ctx, h)
				errs = append(errs, err)
			}
			if tasks[h.Name] == nil {
				tasks[h.Name] = health.Watch(ctx, h.Name, 0)
			}
			tasks[h.Name].End(problem)
		}
		return errors.Join(errs...)
	}
}

// progress has, for each handler's partitions with a backlog, the offset and since when it has stood there.
type progress map[string]map[int32]position

type position struct {
	offset int64
	since  time.Time
}

// check returns a problem if one of the handler's partitions has a worker, and has stood still for too long.
func (p progress) check(h Handler, now time.Time) (problem error) {
	before := p[h.Name]
	p[h.Name] = map[int32]position{}
	for _, partition := range h.Consumer.Partitions {
		if partition.Lag == 0 || h.State != Running {
			continue
		}
		last, known := before[partition.Partition]
		if !known || last.offset != partition.Next {
			last = position{partition.Next, now}
		}
		p[h.Name][partition.Partition] = last
		if problem == nil && now.Sub(last.since) >= noProgressAfter {
			problem = backlogProblem(fmt.Sprintf("its worker does not get past offset %d of %s/%d; the worker's log may say why",
				partition.Next, h.Topic, partition.Partition))
		}
	}
	return problem
}

// lacksWorker returns a problem, and the time of the oldest record, if records have waited long and nothing runs their handler.
func (b *Backlogs) lacksWorker(ctx context.Context, h Handler) (problem error, since time.Time, err error) {
	if h.State == Running {
		return nil, since, nil
	}
	expected, err := b.ExpectsWorker(ctx, h)
	if err != nil || !expected {
		return nil, since, err
	}
	backlog, err := b.Admin.Backlog(ctx, h.Group, h.Topic)
	if err != nil || backlog.Records == 0 || time.Since(backlog.Oldest) < noWorkerAfter {
		return nil, since, err
	}
	problem = backlogProblem(fmt.Sprintf("records wait in %s, and no process with the role %s is running", h.Topic, h.Role))
	return problem, backlog.Oldest, nil
}

// withoutWorker lists the handlers whose records wait with no worker.
func (b *Backlogs) withoutWorker(ctx context.Context) (stuck []health.Stuck, err error) {
	now, err := b.Pipeline.Look(ctx)
	if err != nil {
		return nil, err
	}
	for _, h := range now.Handlers {
		problem, since, err := b.lacksWorker(ctx, h)
		if err != nil {
			return nil, err
		}
		if problem != nil {
			s := describeFailure(h.Name, problem)
			s.Job, s.Since = h.Name, since
			stuck = append(stuck, s)
		}
	}
	return stuck, nil
}
