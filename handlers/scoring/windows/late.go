package windows

import (
	"context"
	"time"

	"sluice/handlers/order"
)

// History reads stored orders.
type History interface {
	// Span returns the times of the oldest and the newest order, if there is one.
	Span(ctx context.Context) (oldest, newest time.Time, found bool, err error)
	// Each visits at least the orders that the query asks for, each once.
	Each(ctx context.Context, q Query, visit func(Subject) error) error
}

// Query asks for the orders created in (From, To]. If By is set, it asks only
// for those that agree in these fields with one of Like.
type Query struct {
	From, To time.Time
	By       []order.Field
	Like     []order.Facts
	// Feedback asks for their labels and outcomes too.
	Feedback bool
}

// flushLate answers orders whose windows reach back beyond what Redis holds.
// Each is already in its log, so late orders still count one another in turn;
// the stored orders that the log lacks are put in front of it.
func (s *Store) flushLate(ctx context.Context, calls calls) error {
	visits := new(planner).plan(calls, func(p *share) bool { return !p.missing.empty() })
	spans, stored := make([]span, len(visits)), make([][]byte, len(visits))
	all := make([]*visit, len(visits))
	for i := range visits {
		all[i] = &visits[i]
		for _, caller := range visits[i].callers {
			spans[i] = spans[i].hull(calls[caller].In.shares[visits[i].shape].missing)
		}
	}
	for shape := range s.layout.shapes {
		if err := s.loadHistory(ctx, calls, shape, visits, spans, stored); err != nil {
			return err
		}
	}
	// Redis is read second, so any order stored after these were appended is
	// found in the log, in its proper place behind them.
	if err := s.readWhole(ctx, all); err != nil {
		return err
	}
	var held, merged log
	for i, v := range all {
		shape := s.layout.shapes[v.shape]
		held.reset(shape)
		extend(&held, v.whole())
		merged.reset(shape)
		for at := 0; at < len(stored[i]); at += held.size {
			e := entry(stored[i][at : at+held.size])
			if held.find(e.id()) == nil {
				extend(&merged, []byte(e))
			}
		}
		extend(&merged, v.whole())
		s.answerLate(calls, v, spans[i], &held, &merged)
	}
	return nil
}

// loadHistory fills stored for one shape's visits.
func (s *Store) loadHistory(ctx context.Context, calls calls, shapeIndex int, visits []visit, spans []span, stored [][]byte) error {
	shape := s.layout.shapes[shapeIndex]
	q, whole, visitOf := Query{By: shape.by, Feedback: s.layout.ReadsFeedback()}, span{}, map[logKey]int{}
	for i, v := range visits {
		if v.shape == shapeIndex {
			q.Like, whole = append(q.Like, calls[v.callers[0]].In.Facts), whole.hull(spans[i])
			visitOf[v.key] = i
		}
	}
	if whole.empty() {
		return nil
	}
	q.From, q.To = time.UnixMicro(whole.from), time.UnixMicro(whole.to)
	return s.history.Each(ctx, q, func(subject Subject) error {
		key, _ := shape.key(subject.Facts)
		if i, wanted := visitOf[key]; wanted && spans[i].holds(subject.time()) {
			stored[i] = shape.appendEntries(stored[i], added, &subject, 0)
		}
		return nil
	})
}

func (s *Store) answerLate(calls calls, v *visit, loaded span, held, merged *log) {
	var reader reader
	gaps := (*s.gaps.Load())[v.shape]
	for _, caller := range v.callers {
		r := calls[caller].In
		missing := gaps.missing(r.window(held.shape.retention), held.floor())
		if held.find(r.id()) == nil || loaded.hull(missing) != loaded {
			calls[caller].Err = errMoved
			continue
		}
		reader.answer(merged, merged.find(r.id()), &r.Subject, r.values)
	}
}
