package windows

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/zeebo/xxh3"

	"sluice/handlers/order"
)

// lateMargin is how late an order can be and still find its whole window in Redis.
const lateMargin = time.Hour

// Layout says which logs a list of features needs, and what their entries hold.
type Layout struct {
	shapes   []*shape
	features int
}

// shape is the form of the logs of one kind of entity.
type shape struct {
	// name spells out what the logs hold, so a feature can be renamed or moved
	// without losing them.
	name      string
	seed      uint64 // of its logs' keys
	by        []order.Field
	columns   []column
	filters   []*Filter
	labelled  bool
	retention time.Duration // the longest window
	queries   []query
}

// column is one value that each entry carries.
type column struct {
	field order.Field
	input Input
}

// query is one feature, as asked of a log.
type query struct {
	Feature
	slot  int // the feature's place in the result
	probe probe
}

const noColumn = -1

// NewLayout lays out features. Currencies names the one of their amounts, and those that
// can be converted to it: logs that were filled under other currencies are not used.
func NewLayout(features []Feature, currencies string) *Layout {
	byEntity := map[string]*shape{}
	layout := &Layout{features: len(features)}
	for slot, f := range features {
		entity := fieldNames(f.By)
		if byEntity[entity] == nil {
			byEntity[entity] = &shape{by: f.By}
			layout.shapes = append(layout.shapes, byEntity[entity])
		}
		byEntity[entity].queries = append(byEntity[entity].queries, query{Feature: f, slot: slot})
	}
	for _, s := range layout.shapes {
		s.finish(currencies)
	}
	slices.SortFunc(layout.shapes, func(a, b *shape) int { return cmp.Compare(a.name, b.name) })
	return layout
}

func (s *shape) finish(currencies string) {
	for _, q := range s.queries {
		s.retention, s.labelled = max(s.retention, q.Window), s.labelled || q.Agg.Labelled || q.SkipFrauds
		if q.Agg.Input != NoInput {
			s.columns = append(s.columns, column{q.Of, q.Agg.Input})
		}
		if q.Where != nil {
			s.filters = append(s.filters, q.Where)
		}
	}
	s.columns, s.filters = sortedSet(s.columns), sortedSet(s.filters)
	for i := range s.queries {
		q := &s.queries[i]
		q.Previous = q.Previous || q.Agg.others
		q.probe = probe{column: noColumn, classes: anyClass}
		if q.SkipFrauds {
			q.probe.classes &^= fraud
		}
		if q.Agg.Input != NoInput {
			q.probe.column = indexOf(s.columns, column{q.Of, q.Agg.Input})
		}
		if q.Where != nil {
			q.probe.filter = stoppedBit << (indexOf(s.filters, q.Where) + 1)
		}
	}
	s.name = fmt.Sprintf("%s %v %v %v %s %s", fieldNames(s.by), s.columns, s.filters, s.labelled, s.retention, currencies)
	s.seed = xxh3.HashString(s.name)
}

func sortedSet[T fmt.Stringer](all []T) []T {
	slices.SortFunc(all, func(a, b T) int { return cmp.Compare(a.String(), b.String()) })
	return slices.CompactFunc(all, func(a, b T) bool { return a.String() == b.String() })
}

func indexOf[T fmt.Stringer](all []T, one T) int {
	return slices.IndexFunc(all, func(other T) bool { return other.String() == one.String() })
}

// detailed reports whether an order's entries say more than its columns.
func (s *shape) detailed() bool { return s.labelled || len(s.filters) > 0 }

// Detailed reports whether any feature can change with what becomes of an order.
func (l *Layout) Detailed() bool { return slices.ContainsFunc(l.shapes, (*shape).detailed) }

// ReadsFeedback reports whether any feature reads labels or the processor's answers.
func (l *Layout) ReadsFeedback() bool {
	return slices.ContainsFunc(l.shapes, func(s *shape) bool {
		return s.labelled || slices.ContainsFunc(s.filters, func(f *Filter) bool { return f.ReadsOutcome })
	})
}

func (f *Filter) String() string { return strconv.Quote(f.Text) }

func (c column) String() string { return fmt.Sprintf("%q/%d", c.field.Name, c.input) }

func fieldNames(fields []order.Field) string {
	names := make([]string, len(fields))
	for i, f := range fields {
		names[i] = f.Name
	}
	return fmt.Sprintf("%q", names)
}

// entity names the shape's entity for people.
func (s *shape) entity() string {
	names := make([]string, len(s.by))
	for i, f := range s.by {
		names[i] = f.Name
	}
	return strings.Join(names, " and ")
}

// String is the same for two layouts that can share their logs.
func (l *Layout) String() string {
	names := make([]string, len(l.shapes))
	for i, s := range l.shapes {
		names[i] = s.name
	}
	return strings.Join(names, "; ")
}

// logKey names one entity's log. It is a hash, so Redis holds no personal data.
type logKey [16]byte

// key returns false for an order that lacks one of the entity's fields.
func (s *shape) key(facts order.Facts) (logKey, bool) {
	b := make([]byte, 0, 256)
	for _, field := range s.by {
		entity := field.Entity(facts)
		if entity == "" {
			return logKey{}, false
		}
		b = append(append(b, 0), entity...)
	}
	return xxh3.Hash128Seed(b, s.seed).Bytes(), true
}

// keep is how far back, in event time, the shape's logs must reach.
func (s *shape) keep() time.Duration { return s.retention + lateMargin }

// span is the event times in (from, to], in Unix microseconds.
type span struct{ from, to int64 }

// window is the times that a feature of this length counts for the order. A live one looks
// ahead too, or a caller could hide each order from the next by dating that a little earlier.
// History does not, so that it sees the same in whatever order it is imported.
func (s *Subject) window(length time.Duration) span {
	ahead := minLookahead
	if !s.History {
		ahead = max(ahead, length)
	}
	return span{s.time() - length.Microseconds(), s.time() + ahead.Microseconds()}
}

func (s span) empty() bool         { return s.from >= s.to }
func (s span) holds(at int64) bool { return s.from < at && at <= s.to }
func (s span) overlap(o span) span { return span{max(s.from, o.from), min(s.to, o.to)} }

// hull is the least span that covers both.
func (s span) hull(o span) span {
	switch {
	case s.empty():
		return o
	case o.empty():
		return s
	}
	return span{min(s.from, o.from), max(s.to, o.to)}
}

// Reach is how far back from an order any of its windows may look, if it is a little late.
func (l *Layout) Reach() (keep time.Duration) {
	for _, s := range l.shapes {
		keep = max(keep, s.keep())
	}
	return keep
}
