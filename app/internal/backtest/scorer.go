package backtest

import (
	"container/heap"
	"time"

	"sluice/handlers/order"
	"sluice/handlers/scoring/engine"
	"sluice/handlers/scoring/rules"
	"sluice/handlers/scoring/windows"
)

// scorer is the engine.Windows of a backtest: some or all windows of one set of rules, in memory.
type scorer struct {
	set     *rules.Set
	slots   []int         // of its features, among the rules' Windows
	values  []order.Value // of its features, for the order at hand
	memory  *windows.Memory
	updates updateQueue
	queued  int

	// The batch at hand.
	pasts  []Past
	orders []engine.Order
	wanted func(*Past) bool

	reach    time.Duration // the longest window
	detailed bool          // a feature has a filter, or reads labels
	// Whether a feature needs the verdict of a live order, and of history.
	needsLiveVerdict, needsHistoryVerdict bool
}

func newScorer(set *rules.Set, slots []int) *scorer {
	s := &scorer{set: set, slots: slots, values: make([]order.Value, len(slots))}
	features := make([]windows.Feature, len(slots))
	for i, slot := range slots {
		f := set.Windows()[slot]
		features[i], s.reach = f, max(s.reach, f.Window)
		s.needsLiveVerdict = s.needsLiveVerdict || needsVerdict(f, false)
		s.needsHistoryVerdict = s.needsHistoryVerdict || needsVerdict(f, true)
	}
	layout := windows.NewLayout(features, set.Currency)
	s.memory, s.detailed = windows.NewMemory(layout), layout.Detailed()
	return s
}

// needsVerdict reports whether an order's verdict bears on the feature for later orders.
// History went through whatever its verdict, so there only a filter that names it does.
func needsVerdict(f windows.Feature, history bool) bool {
	if f.Where != nil && f.Where.ReadsVerdict {
		return true
	}
	return !history && (f.Agg.Labelled || f.Where != nil && f.Where.ReadsAccepted)
}

func (s *scorer) verdictCounts(history bool) bool {
	return s.needsHistoryVerdict || s.needsLiveVerdict && !history
}

// earliest is the oldest time that can bear on an order at from. Where verdicts
// feed the windows, each rests on those before it, all the way back.
func (s *scorer) earliest(from time.Time, allHistory bool) time.Time {
	if s.verdictCounts(allHistory) || from.IsZero() {
		return time.Time{}
	}
	return from.Add(-s.reach)
}

// score takes a batch through the engine. Only the orders that are wanted are sure to get their features.
func (s *scorer) score(pasts []Past, orders []engine.Order, wanted func(*Past) bool) {
	s.pasts, s.orders, s.wanted = pasts, orders, wanted
	engine.Score(s.set, s, orders)
}

// Features implements engine.Windows.
func (s *scorer) Features(i int, values []order.Value) (full []string) {
	p := &s.pasts[i]
	for len(s.updates) > 0 && !s.updates[0].at.After(p.CreatedAt) {
		s.apply(heap.Pop(&s.updates).(update))
	}
	if !s.wanted(p) && !s.NeedsVerdict(i) {
		s.memory.Add(&s.orders[i].Subject, nil)
		return nil
	}
	s.memory.Add(&s.orders[i].Subject, s.values)
	for n, slot := range s.slots {
		values[slot] = s.values[n]
	}
	return nil
}

// NeedsVerdict implements engine.Windows.
func (s *scorer) NeedsVerdict(i int) bool { return s.verdictCounts(s.pasts[i].History) }

// SetVerdict implements engine.Windows. The labels go in at once, as the windows hide each until it is known.
func (s *scorer) SetVerdict(i int, verdict order.Status) {
	if !s.detailed {
		return
	}
	p, subject := &s.pasts[i], s.orders[i].Subject
	subject.Revision, subject.Lifecycle, subject.Labels = 1, &order.Lifecycle{Verdict: verdict, Status: verdict}, p.Labels
	s.memory.Revise(&subject)
	if len(p.Outcomes) > 0 || p.Review != nil {
		s.queueUpdates(p, subject)
	}
}

// queueUpdates queues the order's outcomes and review for their own times.
func (s *scorer) queueUpdates(p *Past, subject windows.Subject) {
	subject.Labels = nil
	queue := func(u update) {
		if u.at.Before(p.CreatedAt.Add(s.reach)) {
			s.queued++
			u.subject, u.rank = &subject, s.queued
			heap.Push(&s.updates, u)
		}
	}
	for i := range p.Outcomes {
		queue(update{at: p.Outcomes[i].At, outcome: &p.Outcomes[i]})
	}
	// Nobody would have reviewed an order that these rules confirm or decline.
	if p.Review != nil && subject.Lifecycle.Verdict == order.Review {
		queue(update{at: p.Review.At, status: p.Review.Status()})
	}
}

func (s *scorer) apply(u update) {
	lifecycle := u.subject.Lifecycle
	if u.outcome != nil {
		lifecycle.Result, lifecycle.Code = u.outcome.Result, u.outcome.Code
	} else {
		lifecycle.Status = u.status
	}
	u.subject.Revision++
	s.memory.Revise(u.subject)
}

// update is an outcome or a review that is not applied to the windows yet.
type update struct {
	at      time.Time
	rank    int
	subject *windows.Subject
	outcome *order.Outcome
	status  order.Status
}

// updateQueue is a heap with the earliest on top.
type updateQueue []update

func (q updateQueue) Len() int      { return len(q) }
func (q updateQueue) Swap(i, j int) { q[i], q[j] = q[j], q[i] }
func (q *updateQueue) Push(u any)   { *q = append(*q, u.(update)) }

func (q updateQueue) Less(i, j int) bool {
	return q[i].at.Before(q[j].at) || q[i].at.Equal(q[j].at) && q[i].rank < q[j].rank
}

func (q *updateQueue) Pop() any {
	last := (*q)[len(*q)-1]
	*q = (*q)[:len(*q)-1]
	return last
}
