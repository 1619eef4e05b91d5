package windows

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sluice/handlers/order"
	"sluice/test/servers"
)

func TestMain(m *testing.M) { servers.Main(m) }

// stored stands in for PostgreSQL.
type stored struct {
	subjects []Subject
	feedback map[string]Feedback
	reads    int
}

func (h *stored) Feedback(_ context.Context, ids []string) (all []Feedback, err error) {
	for _, id := range ids {
		all = append(all, h.feedback[id])
	}
	return all, nil
}

func (h *stored) Span(context.Context) (oldest, newest time.Time, found bool, err error) {
	if len(h.subjects) == 0 {
		return oldest, newest, false, nil
	}
	byTime := func(a, b Subject) int { return a.CreatedAt.Compare(b.CreatedAt) }
	return slices.MinFunc(h.subjects, byTime).CreatedAt, slices.MaxFunc(h.subjects, byTime).CreatedAt, true, nil
}

func (h *stored) Each(_ context.Context, q Query, visit func(Subject) error) error {
	h.reads++
	for _, s := range h.subjects {
		if s.CreatedAt.After(q.From) && !s.CreatedAt.After(q.To) {
			if err := visit(s); err != nil {
				return err
			}
		}
	}
	return nil
}

type fixture struct {
	*testing.T
	features []Feature
	keyspace Keyspace
	history  *stored
	now      time.Time
}

func newFixture(t *testing.T, features ...Feature) *fixture {
	f := &fixture{
		T: t, features: features, now: time.Now(),
		history:  &stored{feedback: map[string]Feedback{}},
		keyspace: Keyspace{Redis: servers.RedisClient(t, servers.Redis(t))},
	}
	f.rebuild()
	return f
}

func (f *fixture) rebuild() {
	require.NoError(f, f.keyspace.Drop(f.Context()))
	f.keyspace.Prefix += "k"
	require.NoError(f, f.build(func(int) {}))
}

func (f *fixture) build(progress func(int)) error {
	b := Builder{Keyspace: f.keyspace, Layout: NewLayout(f.features, "USD"), Progress: progress}
	if err := b.Fill(f.Context(), f.history); err != nil {
		return err
	}
	return b.Finish(f.Context())
}

func (f *fixture) worker() *Store {
	s, err := Open(f.Context(), f.keyspace, NewLayout(f.features, "USD"), f.history)
	require.NoError(f, err)
	s.now = func() time.Time { return f.now }
	return s
}

func neverPostpone([]int) bool { return false }

// add counts one order, and returns its features.
func add(ctx context.Context, worker *Store, s Subject) ([]order.Value, error) {
	values := make([]order.Value, worker.layout.features)
	return values, worker.Count(ctx, []*Subject{&s}, neverPostpone, func(b *Batch) {
		b.Features(0, values)
		b.SetVerdict(0, order.Confirmed)
	})
}

// score checks the order's features against the definition, and stores it.
func (f *fixture) score(worker *Store, s Subject) {
	f.Helper()
	got, err := add(f.Context(), worker, s)
	require.NoError(f, err)
	require.Equal(f, naiveAll(f.features, f.history.subjects, s), texts(got), "order %s", s.ID)
	f.history.subjects = append(f.history.subjects, s)
}

func (f *fixture) logs() (keys []string, bytes int64) {
	keys = f.keyspace.Redis.Keys(f.Context(), f.keyspace.Prefix+"*").Val()
	keys = slices.DeleteFunc(keys, func(key string) bool { return key == f.keyspace.state() })
	for _, key := range keys {
		bytes += f.keyspace.Redis.StrLen(f.Context(), key).Val()
	}
	return keys, bytes
}

func TestConcurrentOrdersOnThreeWorkersSeeEachCountOnce(t *testing.T) {
	f := newFixture(t, feature("ip", time.Hour, "count", "", false))
	workers, counts := []*Store{f.worker(), f.worker(), f.worker()}, make([]int, 900)
	var all sync.WaitGroup
	for i := range counts {
		all.Go(func() {
			s := subject(i, epoch.Add(time.Duration(i)*time.Millisecond), nil)
			first, err := add(t.Context(), workers[i%3], s)
			again, againErr := add(t.Context(), workers[(i+1)%3], s)
			if assert.NoError(t, err) && assert.NoError(t, againErr) {
				assert.Equal(t, first, again)
				counts[i], _ = strconv.Atoi(first[0].String())
			}
		})
	}
	all.Wait()
	slices.Sort(counts)
	for i, count := range counts {
		require.Equal(t, i+1, count)
	}
}

func TestWindowsStayExactAcrossTrimsRebuildsAndLateOrders(t *testing.T) {
	f := newFixture(t, append(everyAggregate("ip", 10*time.Minute, 2*time.Hour), feature("device", time.Hour, "count", "", false))...)
	random := rand.New(rand.NewPCG(3, 4))
	workers := []*Store{f.worker(), f.worker()}
	for i := range 600 {
		at := epoch.Add(time.Duration(i) * time.Minute)
		if random.IntN(20) == 0 {
			at = at.Add(-time.Duration(random.IntN(12*60)) * time.Minute)
		}
		if i == 450 {
			f.rebuild()
			workers = []*Store{f.worker(), f.worker()}
		}
		f.now = f.now.Add(2 * time.Second)
		f.score(workers[random.IntN(2)], subject(i, at, func(o *order.Order) {
			o.Card, o.Device = fmt.Sprint(random.IntN(40)), []string{"", "d1", "d2", "d3"}[random.IntN(4)]
			o.Attributes = order.Values{{Name: "n", Value: order.NumberValue(order.Int(random.Int64N(1000)))}}
		}))
		for range 2 {
			recent := &f.history.subjects[max(0, i-random.IntN(30))]
			*recent = settle(*recent, random.IntN, time.Hour)
			require.NoError(t, workers[random.IntN(2)].Revise(t.Context(), *recent))
		}
		if i == 449 {
			assert.Positive(t, f.history.reads, "some orders should have been later than the trim")
		}
	}
}

func TestRedisHoldsNoMoreThanTheWindowsNeed(t *testing.T) {
	f := newFixture(t, feature("ip", time.Hour, "count", "", false))
	worker := f.worker()
	for i := range 2000 {
		f.now = f.now.Add(time.Second)
		_, err := add(t.Context(), worker, subject(i, epoch.Add(time.Duration(i)*time.Minute), nil))
		require.NoError(t, err)
	}
	keys, bytes := f.logs()
	const needed = (60 + 60 + 10) * entryHeaderBytes // the window, the margin, and those in flight
	assert.Less(t, bytes, int64(2*needed))
	require.Len(t, keys, 1)
	assert.InDelta(t, 2.25, f.keyspace.Redis.TTL(t.Context(), keys[0]).Val().Hours(), 0.25)
	assert.Zero(t, f.history.reads, "orders in time order never need PostgreSQL")
}

func TestAnOrderWhoseLogExpiredGetsItsTrueWindow(t *testing.T) {
	f := newFixture(t, feature("ip", time.Hour, "count", "", false))
	worker, then := f.worker(), f.now
	f.score(worker, subject(1, then, nil))

	f.now = then.Add(72 * time.Hour)
	keys, _ := f.logs()
	require.NoError(t, f.keyspace.Redis.Del(t.Context(), keys...).Err()) // as their expiry would have
	f.score(worker, subject(2, f.now, nil))
	f.score(worker, subject(3, then.AddDate(-5, 0, 0), nil))
	assert.Zero(t, f.history.reads, "neither a live order nor old history is missing anything")
	f.score(worker, subject(4, then.Add(time.Minute), nil))
	f.score(worker, subject(5, then.Add(2*time.Minute), nil))
}

func TestLostStateIsNoticed(t *testing.T) {
	for name, lose := range map[string]func(*fixture) error{
		"emptied": func(f *fixture) error { return f.keyspace.Redis.FlushAll(f.Context()).Err() },
		"rolled back": func(f *fixture) error {
			return f.keyspace.Redis.HSet(f.Context(), f.keyspace.state(), writesField, 0).Err()
		},
		"restarted": func(f *fixture) error {
			return f.keyspace.Redis.HSet(f.Context(), f.keyspace.state(), serverField, "old 0").Err()
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, feature("ip", time.Hour, "count", "", false))
			worker, other := f.worker(), f.worker()
			f.score(worker, subject(1, epoch, nil))
			require.NoError(t, lose(f))
			_, err := add(t.Context(), worker, subject(2, epoch, nil))
			assert.ErrorIs(t, err, ErrStale)
			assert.ErrorIs(t, other.Check(t.Context()), ErrStale)
		})
	}
}

func TestAFlushDuringARebuildFailsIt(t *testing.T) {
	f := newFixture(t, feature("ip", time.Hour, "count", "", false))
	f.history.subjects, f.keyspace.Prefix = []Subject{subject(1, epoch, nil)}, "new"
	err := f.build(func(int) { f.keyspace.Redis.FlushAll(t.Context()) })
	assert.ErrorIs(t, err, ErrStale)
}

func TestLogsAreKeyedByWhatTheyHold(t *testing.T) {
	count := feature("ip", time.Hour, "count", "", false)
	cards := feature("ip", time.Minute, "distinct", "card", false)
	f := newFixture(t, count, cards)
	open := func(features ...Feature) error {
		_, err := Open(t.Context(), f.keyspace, NewLayout(features, "USD"), f.history)
		return err
	}
	assert.NoError(t, open(cards, feature("ip", time.Minute, "count", "", true), count))
	assert.ErrorIs(t, open(count, cards, feature("ip", time.Hour, "sum", "amount", false)), ErrStale)
	assert.ErrorIs(t, open(feature("ip", 2*time.Hour, "count", "", false), cards), ErrStale)
}

func TestAnOrderSeesTheVerdictsAndFeedbackOfThoseBeforeItInItsBatch(t *testing.T) {
	f := newFixture(t, everyAggregate("ip", time.Minute, time.Hour)...)
	random, workers := rand.New(rand.NewPCG(7, 8)), []*Store{f.worker(), f.worker()}
	// The one address's log grows past being cached and indexed.
	for id := 0; id < minIndexed+100; {
		var batch []*Subject
		for range 1 + random.IntN(60) {
			id++
			batch = append(batch, new(subject(id, epoch.Add(time.Duration(id)*time.Second), func(o *order.Order) { o.Card = fmt.Sprint(id % 9) })))
			if random.IntN(3) == 0 {
				label := order.Label{Fraud: random.IntN(2) == 0, KnownAt: epoch.Add(time.Duration(id+random.IntN(9)-3) * time.Second)}
				f.history.feedback[strconv.Itoa(id)] = Feedback{Labels: []order.Label{label}, Result: []order.Result{"", order.Refused}[id%2]}
			}
		}
		worker := workers[random.IntN(2)]
		// The verdicts of the first attempt are never stored, so they must leave no trace.
		for attempt := range 2 {
			var decided []Subject
			require.NoError(t, worker.Count(t.Context(), batch, neverPostpone, func(b *Batch) {
				for i, s := range batch {
					values := make([]order.Value, len(f.features))
					b.Features(i, values)
					if i == len(batch)-1 {
						require.Equal(t, naiveAll(f.features, slices.Concat(f.history.subjects, decided), *s), texts(values), "order %s", s.ID)
					}
					verdict := []order.Status{order.Confirmed, order.Declined}[random.IntN(2)]
					b.SetVerdict(i, verdict)
					decided = append(decided, *s)
					feedback := f.history.feedback[s.ID]
					decided[i].Lifecycle = &order.Lifecycle{Verdict: verdict, Status: verdict, Result: feedback.Result}
					decided[i].Revision, decided[i].Labels = 1, feedback.Labels
				}
			}))
			if attempt == 0 {
				undecided := slices.Clone(f.history.subjects)
				for _, s := range batch {
					undecided = append(undecided, *s)
				}
				last := len(undecided) - 1
				alone, err := add(t.Context(), worker, undecided[last])
				require.NoError(t, err)
				require.Equal(t, naiveAll(f.features, undecided[:last], undecided[last]), texts(alone))
			} else {
				require.NoError(t, worker.Revise(t.Context(), decided...))
				f.history.subjects = append(f.history.subjects, decided...)
			}
		}
	}
}
