package windows

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"sluice/handlers/order"
)

func TestScanAndIndexEqualANaiveRecount(t *testing.T) {
	features := everyAggregate("ip", 7*time.Second, 30*time.Second)
	shape := NewLayout(features, "USD").shapes[0]
	rapid.Check(t, func(t *rapid.T) {
		var scanned, indexed log
		scanned.reset(shape)
		indexed.reset(shape)
		indexed.index = &index{log: &indexed}
		var counted []Subject

		deliver := func(s Subject, k kind) {
			for _, l := range []*log{&scanned, &indexed} {
				extend(l, shape.appendEntries(nil, k, &s, 0))
				if k == added {
					values := make([]order.Value, len(features))
					new(reader).answer(l, l.find(s.id()), &s, values)
					before := counted[:slices.IndexFunc(counted, func(c Subject) bool { return c.ID == s.ID })]
					require.Equal(t, naiveAll(features, before, counted[len(before)]), texts(values), "indexed: %v", l == &indexed)
				}
			}
		}
		for id := range rapid.IntRange(1, 90).Draw(t, "steps") {
			switch step := rapid.IntRange(0, 16).Draw(t, "step"); {
			case step < 7 || len(counted) == 0:
				s := drawSubject(t, id, 60)
				counted = append(counted, s)
				deliver(s, added)
			case step < 9: // a redelivery sees the orders before it, as they are known now
				s := rapid.SampledFrom(counted).Draw(t, "again")
				deliver(Subject{Facts: order.Facts{Order: s.Order}, Hash: s.Hash}, added)
			case step < 16:
				i := rapid.IntRange(0, len(counted)-1).Draw(t, "settled")
				old := counted[i]
				counted[i] = settle(old, func(n int) int { return rapid.IntRange(0, n-1).Draw(t, "choice") }, 20*time.Second)
				deliver(counted[i], revised)
				deliver(old, revised) // an older revision that comes late changes nothing
			default:
				i := rapid.IntRange(0, len(counted)-1).Draw(t, "retracted")
				s := counted[i]
				counted = slices.Delete(counted, i, i+1)
				deliver(s, retracted)
				deliver(s, retracted)
				if rapid.Bool().Draw(t, "replayed") {
					s = Subject{Facts: order.Facts{Order: s.Order}, Hash: s.Hash}
					counted = append(counted, s)
					deliver(s, added)
				}
			}
		}
	})
}

func TestMemoryEqualsANaiveRecountAndForgetsWhatItCan(t *testing.T) {
	features := everyAggregate("customer", time.Minute, 20*time.Minute)
	memory, random := NewMemory(NewLayout(features, "USD")), rand.New(rand.NewPCG(5, 6))
	var regular []Subject
	values := make([]order.Value, len(features))
	for i := range 6000 {
		s := subject(i, epoch.Add(time.Duration(i/2)*5*time.Second), func(o *order.Order) {
			o.Card = fmt.Sprint(i % 7)
			o.Attributes = order.Values{{Name: "n", Value: order.NumberValue(order.Int(random.Int64N(100)))}}
		})
		if random.IntN(20) > 0 {
			s.Customer = s.ID // seen once
			memory.Add(&s, nil)
			continue
		}
		memory.Add(&s, values)
		require.Equal(t, naiveAll(features, regular, s), texts(values))
		regular = append(regular, s)
		for range 3 {
			recent := &regular[max(0, len(regular)-1-random.IntN(10))]
			*recent = settle(*recent, random.IntN, 5*time.Minute)
			memory.Revise(recent)
		}
	}
	assert.Less(t, len(memory.logs), 2500)
}

func TestAnOrderRelabelledWithoutEndAppendsLittle(t *testing.T) {
	features := []Feature{feature("ip", time.Hour, "frauds", "", false)}
	shape, relabelled := NewLayout(features, "USD").shapes[0], subject(1, epoch, nil)
	relabelled.Labels = []order.Label{{Fraud: true, KnownAt: epoch.Add(time.Minute)}}
	for i := range 10_000 {
		relabelled.Labels = append(relabelled.Labels, order.Label{Fraud: i%2 == 0, KnownAt: epoch.Add(time.Duration(i) * time.Millisecond)})
	}
	var l log
	l.reset(shape)
	extend(&l, shape.appendEntries(nil, added, &relabelled, 0))
	assert.Less(t, l.len(), 100)

	next, values := subject(2, epoch.Add(time.Minute), nil), make([]order.Value, 1)
	extend(&l, shape.appendEntries(nil, added, &next, 0))
	new(reader).answer(&l, l.find(next.id()), &next, values)
	assert.Equal(t, []string{"1"}, texts(values), "the label that became known last counts, though it was given first")
}

func TestADeepTreeEqualsASortedList(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	draw := func() point { return point{random.Int64N(300), random.Int64N(20) - 10} }
	var tr tree
	var list []point
	// It grows to several levels and shrinks to nothing.
	for step := 0; step < 12_000 || len(list) > 0; step++ {
		if len(list) == 0 || step < 12_000 && random.IntN(4) > 0 {
			list = append(list, draw())
			tr.change(list[len(list)-1], true)
		} else {
			i := random.IntN(len(list))
			tr.change(list[i], false)
			list[i], list = list[len(list)-1], list[:len(list)-1]
		}
		first, last := draw(), draw()
		var want summary
		for _, p := range list {
			if !p.less(first) && !last.less(p) {
				want.add(p.value)
			}
		}
		require.Equal(t, want, tr.summarize(first, last), "step %d", step)
	}
}

// BenchmarkBusyEntity shows that an order's cost does not follow the size of its window.
func BenchmarkBusyEntity(b *testing.B) {
	features := []Feature{feature("ip", time.Hour, "count", "", false), feature("ip", time.Hour, "distinct", "card", false)}
	shape := NewLayout(features, "USD").shapes[0]
	for _, size := range []int{5_000, 50_000, 500_000} {
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			var l log
			var r reader
			l.reset(shape)
			values, next := make([]order.Value, len(features)), 0
			add := func() {
				s := subject(next, epoch.Add(time.Hour/time.Duration(size)*time.Duration(next)), func(o *order.Order) { o.Card = o.ID })
				extend(&l, shape.appendEntries(nil, added, &s, 0))
				r.answer(&l, next, &s, values)
				next++
			}
			for range size {
				add()
			}
			for b.Loop() {
				add()
			}
		})
	}
}
