package backtest

import (
	"container/heap"
	"time"

	"sluice/handlers/order"
	"sluice/handlers/scoring/rules"
	"sluice/handlers/scoring/windows"
)

// scorer takes orders through some or all windows of one set of rules, in the steps of live scoring.
type scorer struct {
	set    *rules.Set
	slots  []int         // of its features, among the rules' Windows
	values []order.Value // of its features, for the order at hand
	memory *windows.Memory
	news   newsQueue
	queued int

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

// attempt is one order under one set of rules.
type attempt struct {
	facts    order.Facts
	values   []order.Value
	decision order.Decision
	decided  bool
}

func (a *attempt) start(set *rules.Set, p *Past) {
	a.facts, a.decided = set.Facts(p.Order), false
}

// decide is put off where the windows do not need the verdict, so that another core can do it.
func (a *attempt) decide(set *rules.Set) order.Decision {
	if !a.decided {
		a.decision, a.decided = set.Decide(a.facts, a.values), true
	}
	return a.decision
}

// count puts a started order into the windows. If it is wanted, a then has their values.
func (s *scorer) count(p *Past, wanted bool, a *attempt) {
	for len(s.news) > 0 && !s.news[0].at.After(p.CreatedAt) {
		s.tell(heap.Pop(&s.news).(news))
	}
	subject := windows.Subject{Facts: a.facts, Hash: p.Hash}
	verdictCounts := s.verdictCounts(p.History)
	if wanted || verdictCounts {
		s.memory.Add(&subject, s.values)
		for i, slot := range s.slots {
			a.values[slot] = s.values[i]
		}
	} else {
		s.memory.Add(&subject, nil)
	}
	if !s.detailed {
		return
	}
	verdict := order.Confirmed
	if verdictCounts {
		verdict = a.decide(s.set).Verdict
	}
	// The windows themselves hide a label until it is known.
	subject.Revision, subject.Lifecycle, subject.Labels = 1, &order.Lifecycle{Verdict: verdict, Status: verdict}, p.Labels
	s.memory.Revise(&subject)
	if len(p.Outcomes) > 0 || p.Review != nil {
		s.expect(p, subject)
	}
}

// expect queues the order's outcomes and review for their own times.
func (s *scorer) expect(p *Past, subject windows.Subject) {
	subject.Labels = nil
	queue := func(n news) {
		if n.at.Before(p.CreatedAt.Add(s.reach)) {
			s.queued++
			n.subject, n.rank = &subject, s.queued
			heap.Push(&s.news, n)
		}
	}
	for i := range p.Outcomes {
		queue(news{at: p.Outcomes[i].At, outcome: &p.Outcomes[i]})
	}
	// Nobody would have reviewed an order that these rules settle.
	if p.Review != nil && subject.Lifecycle.Verdict == order.Review {
		queue(news{at: p.Review.At, standing: p.Review.Status()})
	}
}

func (s *scorer) tell(n news) {
	if fate := n.subject.Lifecycle; n.outcome != nil {
		fate.Result, fate.Code = n.outcome.Result, n.outcome.Code
	} else {
		fate.Status = n.standing
	}
	n.subject.Revision++
	s.memory.Revise(n.subject)
}

// news is an outcome or a review that the windows have yet to hear of.
type news struct {
	at       time.Time
	rank     int
	subject  *windows.Subject
	outcome  *order.Outcome
	standing order.Status
}

// newsQueue is a heap with the earliest on top.
type newsQueue []news

func (q newsQueue) Len() int      { return len(q) }
func (q newsQueue) Swap(i, j int) { q[i], q[j] = q[j], q[i] }
func (q *newsQueue) Push(n any)   { *q = append(*q, n.(news)) }

func (q newsQueue) Less(i, j int) bool {
	return q[i].at.Before(q[j].at) || q[i].at.Equal(q[j].at) && q[i].rank < q[j].rank
}

func (q *newsQueue) Pop() any {
	last := (*q)[len(*q)-1]
	*q = (*q)[:len(*q)-1]
	return last
}
