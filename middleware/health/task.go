package health

import (
	"context"
	"errors"
	"sync"
	"time"
)

// Grace is how long a job may fail before it is stuck.
const Grace = 10 * time.Second

// Problem is a fault that a job has found, as opposed to an attempt that failed. It is
// listed at once, and its text is shown to anyone, so it must hold no personal data or secret.
type Problem string

func (p Problem) Error() string { return string(p) }

// Task is one line of work within a job: a chore's loop, or a message that is being retried.
// A job is stuck while any of its tasks is.
type Task struct {
	monitor  *Monitor
	job      string
	patience time.Duration

	mu           sync.Mutex
	err          error
	failingSince time.Time
	busySince    time.Time // zero unless an attempt is under way that is expected to end
	waitingSince time.Time // zero unless the task is blocked on purpose
}

type taskKey struct{}

// Watch adds a task to the monitor of ctx, until it is closed. An attempt that lasts longer
// than patience counts as hanging; zero allows any length. Without a monitor nobody reads the task.
func Watch(ctx context.Context, job string, patience time.Duration) *Task {
	t := &Task{job: job, patience: patience}
	t.monitor, _ = ctx.Value(monitorKey{}).(*Monitor)
	if t.monitor != nil {
		t.monitor.tasks.Store(t, nil)
	}
	return t
}

// Close forgets the task, and so its failure.
func (t *Task) Close() {
	if t.monitor != nil {
		t.monitor.tasks.Delete(t)
	}
}

// Context returns a context in which Report, Waiting and Fork refer to the task.
func (t *Task) Context(ctx context.Context) context.Context {
	return context.WithValue(ctx, taskKey{}, t)
}

// taskOf returns a task that nobody reads if ctx has none.
func taskOf(ctx context.Context) *Task {
	t, ok := ctx.Value(taskKey{}).(*Task)
	if !ok {
		return &Task{}
	}
	return t
}

// Begin notes that an attempt is under way.
func (t *Task) Begin() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.busySince = time.Now()
}

// End notes how an attempt ended.
func (t *Task) End(err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if !t.failing() {
		t.failingSince = time.Now()
	}
	t.err, t.busySince, t.waitingSince = err, time.Time{}, time.Time{}
}

// Report is for a chore that loops by itself: it notes how one round ended, and that the next has begun.
func Report(ctx context.Context, err error) {
	t := taskOf(ctx)
	t.End(err)
	t.Begin()
}

// Waiting is for a chore that is about to block for as long as all is well. Until it
// reports or returns it does not count as hanging, and an earlier failure soon expires.
func Waiting(ctx context.Context) {
	t := taskOf(ctx)
	t.mu.Lock()
	defer t.mu.Unlock()
	t.busySince, t.waitingSince = time.Time{}, time.Now()
}

// Fork gives one of a chore's goroutines a task of its own, so that the success of
// another does not hide its failure. Call done when the goroutine ends.
func Fork(ctx context.Context) (_ context.Context, done func()) {
	t := Watch(ctx, taskOf(ctx).job, 0)
	return t.Context(ctx), t.Close
}

func (t *Task) failing() bool {
	return t.err != nil && (t.waitingSince.IsZero() || time.Since(t.waitingSince) < Grace/2)
}

// stuck returns since when and why, or a nil error.
func (t *Task) stuck() (time.Time, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	_, found := errors.AsType[Problem](t.err)
	switch {
	case t.failing() && (found || time.Since(t.failingSince) >= Grace):
		return t.failingSince, t.err
	case t.patience > 0 && !t.busySince.IsZero() && time.Since(t.busySince) >= t.patience:
		return t.busySince, Problem("it has not finished within " + t.patience.String())
	}
	return time.Time{}, nil
}
