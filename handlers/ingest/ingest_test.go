package ingest

import (
	"testing"
	"time"

	"github.com/ThreeDotsLabs/watermill/message"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sluice/handlers/deadletter"
	"sluice/handlers/order"
	"sluice/handlers/sink"
	"sluice/middleware/consumer"
	"sluice/test/servers"
)

func TestMain(m *testing.M) { servers.Main(m) }

func newOrder(id string, price int64, at time.Time) *order.Order {
	return &order.Order{ID: id, Customer: "alice", Quantity: 1, Price: order.Int(price), Currency: "USD", CreatedAt: at.UTC()}
}

func rowOf(o *order.Order) *sink.Row {
	row := &sink.Row{Scored: order.Scored{Order: *o, Decision: order.Decision{Verdict: order.Confirmed}}, Hash: o.Hash(), BaseCurrency: "USD"}
	row.Status = row.Verdict
	return row
}

// published keeps the messages that it is given.
type published []*message.Message

func (p *published) PublishEach(_ string, msgs ...*message.Message) []error {
	*p = append(*p, msgs...)
	return make([]error, len(msgs))
}

var firstTime, laterTime = time.Unix(1000, 0).UTC(), time.Unix(2000, 0).UTC()

func TestARepeatGetsTheFirstOrdersTimeAndOtherContentIsRefused(t *testing.T) {
	db, kafka := servers.MigratedDB(t), &published{}
	in := &Ingester{Claims: NewClaims(db), Publisher: kafka}
	require.NoError(t, sink.New(db).Insert(t.Context(), []*sink.Row{rowOf(newOrder("stored", 1, firstTime))}, 1))
	subs := []*Submission{
		{Order: newOrder("a", 1, firstTime)},
		{Order: newOrder("a", 1, laterTime)},
		{Order: newOrder("a", 2, laterTime)},
		{Order: newOrder("stored", 1, laterTime)},
		{Order: newOrder("", 1, firstTime), Key: "k"},
		{Order: newOrder("", 2, firstTime), Key: "k"},
	}
	in.Claim(t.Context(), subs)
	in.Publish(t.Context(), subs)

	var repeats []bool
	var errs []error
	for _, s := range subs {
		repeats = append(repeats, s.Repeat)
		errs = append(errs, s.Err)
	}
	assert.Equal(t, []bool{false, true, false, true, false, false}, repeats)
	assert.Equal(t, []error{nil, nil, ErrIDTaken, nil, nil, ErrKeyTaken}, errs)
	assert.Equal(t, []time.Time{firstTime, firstTime}, []time.Time{subs[1].Order.CreatedAt, subs[3].Order.CreatedAt})
	assert.Len(t, *kafka, 3, "a repeat is written again unless it is stored")
}

func TestOrdersAreAcceptedUnclaimedWhilePostgresIsDown(t *testing.T) {
	db, kafka := servers.MigratedDB(t), &published{}
	in := &Ingester{Claims: NewClaims(db), Publisher: kafka}
	subs := []*Submission{{Order: newOrder("a", 1, firstTime)}}
	require.NoError(t, db.Close())
	in.Claim(t.Context(), subs)
	in.Publish(t.Context(), subs)
	assert.NoError(t, subs[0].Err)
	assert.Len(t, *kafka, 1)
}

func TestARecordWithoutAnIDOrTimeDecodesAlikeAtEachDelivery(t *testing.T) {
	record := consumer.Record{
		Origin:  consumer.Origin{Topic: "orders", Partition: 1, Offset: 7, Timestamp: firstTime},
		Payload: []byte(`{"customer":"alice","price":1}`),
	}
	first, err := Decode(order.Validator{Currency: "USD"}, record)
	require.NoError(t, err)
	assert.Equal(t, []any{IDOf(record), firstTime, firstTime}, []any{first.ID, first.CreatedAt, first.ArrivedAt})
	record.Offset++
	assert.NotEqual(t, first.ID, IDOf(record))
}

func TestAWaitIsHandedVerdictsFromThisProcessAndFromTheTopic(t *testing.T) {
	db := servers.MigratedDB(t)
	w := NewWaiter(sink.New(db), deadletter.New(deadletter.Config{DB: db}))
	local, remote := rowOf(newOrder("local", 1, firstTime)), rowOf(newOrder("remote", 1, firstTime))
	wait, other := w.Watch([]string{"local", "remote", "local"}), w.Watch([]string{"local"})
	w.Stored([]*sink.Row{local, rowOf(newOrder("unasked", 1, firstTime))})
	event := remote.Announce()
	w.Announced([]byte("not an event"))
	w.Announced(event.AppendJSON(nil))

	wait.Until(t.Context(), false) // neither order is in PostgreSQL, so no poll could end it
	outcomes := wait.Close()
	assert.Same(t, local, outcomes["local"].Row)
	assert.Equal(t, remote.Hash, outcomes["remote"].Row.Hash)
	assert.False(t, w.Idle(0))
	assert.Same(t, local, other.Close()["local"].Row)
	assert.True(t, w.Idle(0))
}

func TestAWaitFindsAVerdictThatNobodyHandsIt(t *testing.T) {
	db := servers.MigratedDB(t)
	orders := sink.New(db)
	wait := NewWaiter(orders, deadletter.New(deadletter.Config{DB: db})).Watch([]string{"a"})
	require.NoError(t, orders.Insert(t.Context(), []*sink.Row{rowOf(newOrder("a", 1, firstTime))}, 1))
	wait.Until(t.Context(), false)
	assert.Equal(t, map[string]Outcome{"a": {Stored: true}}, wait.Close())
}

func TestARefusedOrderUsesUpNeitherItsIDNorItsKey(t *testing.T) {
	in := &Ingester{Claims: NewClaims(servers.MigratedDB(t))}
	claim := func(id, key string, price int64) *Submission {
		s := &Submission{Order: newOrder(id, price, firstTime), Key: key}
		in.Claim(t.Context(), []*Submission{s})
		return s
	}
	require.NoError(t, claim("a", "1", 5).Err)

	assert.Equal(t, ErrKeyTaken, claim("b", "1", 5).Err)
	assert.NoError(t, claim("b", "2", 7).Err)

	assert.Equal(t, ErrIDTaken, claim("a", "3", 9).Err)
	assert.NoError(t, claim("c", "3", 9).Err)

	assert.True(t, claim("a", "1", 5).Repeat, "the first order keeps its claims")
}
