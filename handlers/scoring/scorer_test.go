package scoring

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ThreeDotsLabs/watermill/message"
	"github.com/go-json-experiment/json"
	"github.com/jmoiron/sqlx"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sluice/handlers/feedback"
	"sluice/handlers/order"
	"sluice/handlers/scoring/lists"
	"sluice/handlers/scoring/rules"
	"sluice/handlers/scoring/state"
	"sluice/handlers/sink"
	"sluice/middleware/consumer"
	"sluice/middleware/fault"
	"sluice/test/servers"
)

func TestMain(m *testing.M) { servers.Main(m) }

const countingRules = `
features:
  orders: {by: customer, window: 1h, agg: count}
  declined: {by: customer, window: 1h, agg: count, where: verdict == "declined"}
  frauds: {by: customer, window: 1h, agg: frauds}
rules:
  - {name: large, when: amount > 100, action: decline}
`

// fixture is a Scorer on real servers, with a publisher that keeps what it is given.
type fixture struct {
	*testing.T
	*Scorer
	db        *sqlx.DB
	announced []string // order ids
	refuse    func(id string) error
}

func newFixture(t *testing.T, rulesFile string) *fixture {
	f := &fixture{T: t, db: servers.MigratedDB(t), refuse: func(string) error { return nil }}
	client := servers.RedisClient(t, servers.Redis(t))
	rulebook, err := state.OpenRulebook(t.Context(), f.db, []byte(rulesFile))
	require.NoError(t, err)

	registry, orders := prometheus.NewRegistry(), sink.New(f.db)
	metrics := NewMetrics(registry)
	f.Scorer = &Scorer{
		Orders: orders, Lists: (&lists.Store{DB: f.db}).NewIndex(), Signals: NewSignals(registry),
		OnStored: func([]*sink.Row) {}, Publisher: f, Metrics: metrics,
		Epochs: &state.Epochs{
			Rulebook: rulebook, Orders: orders, Feedback: feedback.New(f.db, "decided"), Redis: client,
			Log: slog.New(slog.DiscardHandler), Rebuilds: metrics.Rebuilds, ProcessContext: t.Context(),
		},
	}
	return f
}

func (f *fixture) PublishEach(_ string, msgs ...*message.Message) (errs []error) {
	for _, msg := range msgs {
		var event order.Event
		require.NoError(f, json.Unmarshal(msg.Payload, &event))
		err := f.refuse(event.Order.ID)
		if err == nil {
			f.announced = append(f.announced, event.Order.ID)
		}
		errs = append(errs, err)
	}
	return errs
}

var start = time.Now().UTC().Truncate(time.Second).Add(-time.Minute)

func newOrder(id string, price int64) order.Hashed {
	o := &order.Order{ID: id, Customer: "alice", Quantity: 1, Price: order.Int(price), Currency: "USD", CreatedAt: start, TimeGiven: true}
	return o.Hashed()
}

func (f *fixture) handle(orders ...order.Hashed) error { return f.Handle(f.Context(), orders) }

// feature returns one feature of each stored order.
func (f *fixture) feature(name string, ids ...string) (values []string) {
	rows, err := f.Orders.FindAll(f.Context(), ids)
	require.NoError(f, err)
	for _, row := range rows {
		require.NotNil(f, row)
		values = append(values, row.Features.Get(name).String())
	}
	return values
}

func TestAnOrderSeesTheVerdictsBeforeItInItsBatchAndInEarlierOnes(t *testing.T) {
	f := newFixture(t, countingRules)
	require.NoError(t, f.handle(newOrder("a", 500), newOrder("b", 5), newOrder("c", 500)))
	require.NoError(t, f.handle(newOrder("d", 5)))
	assert.Equal(t, []string{"1", "2", "3", "4"}, f.feature("orders", "a", "b", "c", "d"))
	assert.Equal(t, []string{"0", "1", "1", "2"}, f.feature("declined", "a", "b", "c", "d"))
	assert.Equal(t, []string{"a", "b", "c", "d"}, f.announced)
}

func TestTheSizeOfBatchesChangesNoVerdictOrFeature(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var orders []order.Hashed
	var ids []string
	for i := range 200 {
		o := newOrder(fmt.Sprint(i), []int64{2, 20, 30, 900}[random.IntN(4)])
		o.Customer = fmt.Sprint("c", random.IntN(15))
		o.Card = fmt.Sprint("k", random.IntN(30))
		o.Device = fmt.Sprint("d", random.IntN(40))
		o.CreatedAt = start.Add(time.Duration(i-200) * 10 * time.Minute)
		orders = append(orders, o.Hashed())
		ids = append(ids, o.ID)
	}
	decisions := func(batchSize int) (all []order.Decision) {
		f := newFixture(t, string(rules.Builtin()))
		for batch := range slices.Chunk(orders, batchSize) {
			require.NoError(t, f.handle(batch...))
		}
		rows, err := f.Orders.FindAll(t.Context(), ids)
		require.NoError(t, err)
		for _, row := range rows {
			all = append(all, row.Decision)
		}
		return all
	}
	oneByOne := decisions(1)
	assert.True(t, slices.ContainsFunc(oneByOne, func(d order.Decision) bool { return d.Verdict == order.Declined }))
	assert.Equal(t, oneByOne, decisions(7))
	assert.Equal(t, oneByOne, decisions(200))
}

func TestARedeliveryKeepsTheStoredVerdictsAndCountsNothingTwice(t *testing.T) {
	f := newFixture(t, countingRules)
	require.NoError(t, f.handle(newOrder("a", 500), newOrder("b", 5)))
	// Under these rules "a" would be confirmed, which "c" must not take for its verdict.
	_, err := (&state.Deployer{Epochs: f.Epochs}).Apply(t.Context(), []byte(strings.Replace(countingRules, "100", "1000", 1)))
	require.NoError(t, err)

	require.NoError(t, f.handle(newOrder("a", 500), newOrder("b", 5), newOrder("c", 5)))
	assert.Equal(t, []string{"3"}, f.feature("orders", "c"))
	assert.Equal(t, []string{"1"}, f.feature("declined", "c"))
	assert.Equal(t, []string{"a", "b", "a", "b", "c"}, f.announced)
}

func TestAnotherOrderUnderATakenIDFailsAloneAndCountsInNoWindow(t *testing.T) {
	f := newFixture(t, countingRules)
	require.NoError(t, f.handle(newOrder("a", 5)))
	retry := newOrder("b", 5)
	retry.CreatedAt, retry.TimeGiven = start.Add(time.Second), false

	err := f.handle(newOrder("a", 6), newOrder("b", 5), newOrder("b", 7), retry, newOrder("c", 5))
	failed, ok := errors.AsType[consumer.BatchError](err)
	require.True(t, ok, err)
	assert.ElementsMatch(t, []int{0, 2}, slices.Collect(maps.Keys(failed)))
	assert.True(t, fault.IsFinal(failed[0]))

	require.NoError(t, f.handle(newOrder("d", 5)))
	assert.Equal(t, []string{"1", "2", "3", "4"}, f.feature("orders", "a", "b", "c", "d"))
}

func TestAnOrderThatIsGivenUpOnLeavesTheWindows(t *testing.T) {
	f := newFixture(t, countingRules)
	f.db.MustExec(`ALTER TABLE orders ADD CHECK (id <> 'bad')`)
	assert.True(t, fault.IsFinal(f.handle(newOrder("a", 5), newOrder("bad", 5), newOrder("b", 5))))

	// The subscriber splits the batch, and the poison queue calls Undo.
	require.NoError(t, f.handle(newOrder("a", 5)))
	require.NoError(t, f.Undo(t.Context(), newOrder("bad", 5)))
	require.NoError(t, f.Undo(t.Context(), newOrder("a", 5)), "a stored order stays")
	require.NoError(t, f.handle(newOrder("b", 5)))
	assert.Equal(t, []string{"1", "2"}, f.feature("orders", "a", "b"))
}

func TestAStoredOrderWhoseVerdictKafkaRefusesWaitsAndHoldsUpNoOther(t *testing.T) {
	f := newFixture(t, countingRules)
	f.refuse = func(id string) error { return map[string]error{"a": fault.ErrTooLarge}[id] }
	failed, ok := errors.AsType[consumer.BatchError](f.handle(newOrder("a", 5), newOrder("b", 5)))
	require.True(t, ok)
	assert.Len(t, failed, 1)
	assert.True(t, fault.IsOutage(failed[0]))
	assert.Equal(t, []string{"b"}, f.announced)
}

func TestALabelThatCameBeforeItsOrderCounts(t *testing.T) {
	f := newFixture(t, countingRules)
	_, err := f.Epochs.Feedback.Label(t.Context(), []feedback.Label{{ID: "a", Fraud: true, KnownAt: start}})
	require.NoError(t, err)
	require.NoError(t, (&state.Updater{Epochs: f.Epochs}).ApplyFeedback(t.Context()))

	require.NoError(t, f.handle(newOrder("a", 5), newOrder("b", 5)))
	require.NoError(t, f.handle(newOrder("c", 5)))
	assert.Equal(t, []string{"0", "1", "1"}, f.feature("frauds", "a", "b", "c"))
}

func TestWindowsThatRedisHasLostAreRebuiltBeforeTheNextBatch(t *testing.T) {
	f := newFixture(t, countingRules)
	require.NoError(t, f.handle(newOrder("a", 500), newOrder("b", 5)))
	require.NoError(t, f.Epochs.Redis.FlushAll(t.Context()).Err())
	require.NoError(t, f.handle(newOrder("c", 5)))
	assert.Equal(t, []string{"3"}, f.feature("orders", "c"))
	assert.Equal(t, []string{"1"}, f.feature("declined", "c"))
}

func TestALateOrderIsPostponedWithItsCustomersLaterOnesAndThenGetsItsWholeWindow(t *testing.T) {
	f := newFixture(t, countingRules)
	at := func(id, customer string, age time.Duration) order.Hashed {
		o := newOrder(id, 5)
		o.Customer, o.CreatedAt = customer, start.Add(-age)
		return o.Hashed()
	}
	require.NoError(t, f.handle(at("old", "alice", 48*time.Hour), at("new", "bob", 0)))
	require.NoError(t, f.Epochs.Redis.FlushAll(t.Context()).Err()) // the rebuild leaves the old order out
	late, behind := at("late", "alice", 48*time.Hour-time.Minute), at("behind", "alice", 0)

	err := f.handle(late, at("on-time", "bob", 0), behind)
	assert.Equal(t, consumer.BatchError{0: consumer.ErrPostponed, 2: consumer.ErrPostponed}, err)
	assert.Equal(t, []string{"2"}, f.feature("orders", "on-time"))

	require.NoError(t, f.handle(late, behind))
	assert.Equal(t, []string{"2", "1"}, f.feature("orders", "late", "behind"))
}

func TestVerdictsForAPartitionThatIsDownHoldUpNoOthers(t *testing.T) {
	f := newFixture(t, countingRules)
	f.refuse = func(id string) error { return map[string]error{"a": context.DeadlineExceeded}[id] }
	assert.Equal(t, consumer.BatchError{0: consumer.ErrPostponed}, f.handle(newOrder("a", 5), newOrder("b", 5)))
	assert.True(t, fault.IsOutage(f.handle(newOrder("a", 5))))
}
