// Package health finds the background jobs that keep failing or hang, in any process of an installation.
package health

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/google/uuid"
)

// Stuck is a job that keeps failing, hangs, or has a backlog that does not move.
type Stuck struct {
	Job     string    `json:"job" doc:"A handler's or a chore's name."`
	Reason  string    `json:"reason" doc:"It holds no personal data and no secret."`
	Since   time.Time `json:"since"`
	Scoring bool      `json:"scoring,omitempty" doc:"Orders get no verdict because of it."`
	Process string    `json:"process,omitempty" doc:"The host and process id in which it failed. Shown only with a key."`
	Error   string    `json:"error,omitempty" doc:"The error's own text, if the reason is not all of it. Shown only with a key."`
}

// Public leaves out what only the holder of a key may read.
func (s Stuck) Public() Stuck {
	s.Process, s.Error = "", ""
	return s
}

// Detail is all that is known of the cause.
func (s Stuck) Detail() string {
	detail := s.Reason
	if s.Error != "" {
		detail += ": " + s.Error
	}
	if s.Process != "" {
		detail += " (in " + s.Process + ")"
	}
	return detail
}

// Monitor knows the tasks of its own process, and what the other processes last shared.
type Monitor struct {
	id       uuid.UUID
	describe func(job string, err error) Stuck
	tasks    sync.Map // of *Task
	others   atomic.Pointer[[]Stuck]
}

// NewMonitor returns a Monitor that calls describe to put a job's error into words.
func NewMonitor(describe func(job string, err error) Stuck) *Monitor {
	m := &Monitor{id: uuid.New(), describe: describe}
	m.others.Store(new([]Stuck))
	return m
}

type monitorKey struct{}

// Context returns a context in which Watch adds tasks to the monitor.
func (m *Monitor) Context(ctx context.Context) context.Context {
	return context.WithValue(ctx, monitorKey{}, m)
}

// Stuck lists each stuck job of the installation once, scoring first. It asks no server.
func (m *Monitor) Stuck() []Stuck { return Merge(m.Own(), *m.others.Load()) }

// Own is Stuck for this process alone.
func (m *Monitor) Own() []Stuck {
	var all []Stuck
	for key := range m.tasks.Range {
		task := key.(*Task)
		since, err := task.stuck()
		if err != nil {
			s := m.describe(task.job, err)
			s.Job, s.Since = task.job, since.UTC()
			all = append(all, s)
		}
	}
	return Merge(all)
}

// Merge keeps one entry for each job: the oldest. It prefers one that a process reported of
// itself, which has the cause, to one that was only seen in Kafka's offsets.
func Merge(lists ...[]Stuck) []Stuck {
	all := slices.Concat(lists...)
	slices.SortFunc(all, func(a, b Stuck) int {
		return cmp.Or(trueFirst(a.Scoring, b.Scoring), cmp.Compare(a.Job, b.Job),
			trueFirst(a.Process != "", b.Process != ""), a.Since.Compare(b.Since))
	})
	return slices.CompactFunc(all, func(a, b Stuck) bool { return a.Job == b.Job })
}

func trueFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	}
	return 1
}
