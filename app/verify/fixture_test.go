package verify

import (
	"context"
	"fmt"
	"log/slog"
	"testing"
	"time"

	"github.com/ThreeDotsLabs/watermill/message"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/require"

	"sluice/app/internal/apikey"
	"sluice/app/internal/loss"
	"sluice/handlers/audit"
	"sluice/handlers/deadletter"
	"sluice/handlers/feedback"
	"sluice/handlers/ingest"
	"sluice/handlers/order"
	"sluice/handlers/payment"
	"sluice/handlers/scoring/state"
	"sluice/handlers/sink"
	"sluice/handlers/wallet"
	"sluice/middleware/consumer"
	"sluice/middleware/health"
	"sluice/test/servers"
)

func TestMain(m *testing.M) { servers.Main(m) }

// memoryKafka has one partition and one group for each topic, so that a test can say exactly what is in flight.
type memoryKafka struct {
	records   map[string][]consumer.Record
	committed map[string]int64
}

func (k *memoryKafka) add(topic string, payload []byte, headers message.Metadata) consumer.Record {
	origin := consumer.Origin{Topic: topic, Offset: int64(len(k.records[topic])), Timestamp: time.Now().Truncate(time.Millisecond)}
	record := consumer.Record{Origin: origin, Payload: payload, Headers: headers}
	k.records[topic] = append(k.records[topic], record)
	return record
}

func (k *memoryKafka) commit(topic string) { k.committed[topic] = int64(len(k.records[topic])) }

func (k *memoryKafka) Publish(topic string, msgs ...*message.Message) error {
	for _, msg := range msgs {
		k.add(topic, msg.Payload, msg.Metadata)
	}
	return nil
}

func (k *memoryKafka) Spans(_ context.Context, topic string) ([]consumer.OffsetRange, error) {
	return []consumer.OffsetRange{{To: int64(len(k.records[topic]))}}, nil
}

func (k *memoryKafka) Split(_ context.Context, _, topic string) (passed, ahead []consumer.OffsetRange, err error) {
	passed = []consumer.OffsetRange{{To: k.committed[topic]}}
	ahead = []consumer.OffsetRange{{From: k.committed[topic], To: int64(len(k.records[topic]))}}
	return passed, ahead, nil
}

func (k *memoryKafka) Read(_ context.Context, topic string, spans []consumer.OffsetRange, visit func([]consumer.Record) error) error {
	if countOffsets(spans) == 0 {
		return nil
	}
	return visit(k.records[topic][spans[0].From:spans[0].To])
}

func (*memoryKafka) Compacted(context.Context, ...string) (map[string]string, error) { return nil, nil }

func (*memoryKafka) GroupOffsets(context.Context, map[string]string) ([]consumer.GroupOffset, error) {
	return nil, nil
}

func (*memoryKafka) Close() error { return nil }

// fixture is an installation without workers, on a real PostgreSQL and Redis. The test does the workers' steps.
type fixture struct {
	*Verifier
	t     *testing.T
	kafka *memoryKafka
}

func newFixture(t *testing.T) *fixture {
	db := servers.MigratedDB(t)
	client := servers.RedisClient(t, servers.Redis(t))
	rulebook, err := state.OpenRulebook(t.Context(), db, nil)
	require.NoError(t, err)

	kafka := &memoryKafka{records: map[string][]consumer.Record{}, committed: map[string]int64{}}
	orders, log := sink.New(db), slog.New(slog.DiscardHandler)
	return &fixture{t: t, kafka: kafka, Verifier: &Verifier{
		Kafka: kafka, Publisher: kafka, DB: db, Orders: orders, Log: log,
		Letters: deadletter.New(deadletter.Config{DB: db, OrderID: func(consumer.DeadLetter) string { return "" }}),
		Epochs: &state.Epochs{
			Rulebook: rulebook, Orders: orders, Feedback: feedback.New(db, "decided"), Redis: client, Prefix: "test:",
			Log: log, ProcessContext: t.Context(), Rebuilds: prometheus.NewCounter(prometheus.CounterOpts{Name: "rebuilds"}),
		},
		Payments: &payment.Store{DB: db, Topic: "payments"}, Wallets: wallet.New(db),
		Trail: audit.NewTrail(db), Keys: apikey.Store{DB: db}, Losses: &loss.Store{DB: db, Kafka: kafka},
		Stuck:   func(context.Context, bool) ([]health.Stuck, error) { return nil, nil },
		Handler: "score", DecidedTopic: "decided", Retention: time.Hour,
		Incoming: Subscription{Topic: "orders"}, Replays: Subscription{Topic: "replays"},
		DeadLetters: Subscription{Topic: "dead-letters"}, Audit: Subscription{Topic: "audit"},
	}}
}

// place writes an order's record, and returns the row that scoring would make of it.
func (f *fixture) place(id string) (consumer.Record, *sink.Row) {
	record := f.kafka.add("orders", fmt.Appendf(nil, `{"id":%q,"customer":"c","price":"5"}`, id), nil)
	o, err := ingest.Decode(order.Validator{Currency: "USD"}, record)
	require.NoError(f.t, err)
	row := &sink.Row{Hash: o.Hash, BaseCurrency: "USD"}
	row.Order = *o.Order
	row.Status, row.Verdict = order.Confirmed, order.Confirmed
	row.RulesVersion, row.ScoredAt = 1, record.Timestamp.UTC()
	return record, row
}

func (f *fixture) store(row *sink.Row) {
	shared, _, err := f.Epochs.Rulebook.Load(f.t.Context())
	require.NoError(f.t, err)
	require.NoError(f.t, f.Orders.Insert(f.t.Context(), []*sink.Row{row}, shared.Number))
}

func (f *fixture) announce(row *sink.Row) {
	event := row.Announce()
	f.kafka.add("decided", event.AppendJSON(nil), nil)
}

func (f *fixture) deadLetter(record consumer.Record) {
	letter := consumer.DeadLetter{Record: record, Handler: f.Handler, Error: "it failed", FailedAt: time.Now()}
	require.NoError(f.t, f.kafka.Publish("dead-letters", letter.Message(f.t.Context())))
}

func (f *fixture) run(options Options) *Report {
	report, err := f.Run(f.t.Context(), options)
	require.NoError(f.t, err)
	return report
}

// differences lists each as its kind and subject.
func differences(report *Report) (all []string) {
	for _, d := range report.Differences {
		all = append(all, string(d.Kind)+" "+d.Subject)
	}
	return all
}
