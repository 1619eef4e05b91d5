//go:build real

package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sluice/test/servers"
)

func ledgerEvent(kind string, order int, amount string) string {
	return fmt.Sprintf(`{"event_key":"%s-%d","event_type":"order.%[1]s","occurred_at":"2026-03-01T12:00:00Z","payload":{"order_id":"o%[2]d",
		"user_id":"u","side":"buy","base_asset_code":"BTC","quote_asset_code":"USD","reserved_asset_code":"USD","reserved_amount":%q}}`,
		kind, order, amount)
}

func (s *system) rabbit(url string) *amqp.Channel {
	conn, err := amqp.Dial(url)
	require.NoError(s, err)
	s.Cleanup(func() { _ = conn.Close() })
	ch, err := conn.Channel()
	require.NoError(s, err)
	require.NoError(s, ch.Confirm(false))
	return ch
}

func (s *system) publishLedger(ch *amqp.Channel, events []string) {
	confirms := make([]*amqp.DeferredConfirmation, len(events))
	for i, event := range events {
		key := "order.created"
		if strings.Contains(event, "order.canceled") {
			key = "order.canceled"
		}
		var err error
		confirms[i], err = ch.PublishWithDeferredConfirm("crypto.ledger.events", key, false, false,
			amqp.Publishing{Body: []byte(event), DeliveryMode: amqp.Persistent, Headers: amqp.Table{"not-text": int64(i)}})
		require.NoError(s, err)
	}
	for _, confirm := range confirms {
		require.True(s, confirm.Wait())
	}
}

func TestTheLedgerIsExactAcrossOutagesOfRabbitMQAndPostgreSQL(t *testing.T) {
	t.Parallel()
	const orders, queue = 31_230, "go-ledger-order-projections"
	rabbit, postgres := servers.OwnRabbit(t), servers.OwnPostgres(t, servers.PostgresOptions{})
	s := newSystem(t, addresses{database: postgres.URL()})
	flags := []string{"--roles=api,ledger,dead-letters", "--amqp-url=" + rabbit.URL()}
	n := s.serve(flags...)
	depth := func(name string) int {
		ch := s.rabbit(rabbit.URL())
		q, err := ch.QueueDeclarePassive(name, true, false, false, false, nil)
		if err != nil || name == queue && q.Consumers == 0 {
			return -1
		}
		return q.Messages
	}
	eventually(t, "the queue is read", func() bool { return depth(queue) == 0 })
	require.NoError(t, n.Stop())

	var events []string
	for i := range orders {
		created, canceled := ledgerEvent("created", i, "20.000"), ledgerEvent("canceled", i, "")
		events = append(events, map[int][]string{
			0: {canceled, created}, 1: {created, canceled}, 2: {created, created}, 3: {created}, 4: {created},
		}[i%5]...)
		if i%1000 == 0 {
			events = append(events, ledgerEvent("created", orders+i, "twenty"))
		}
	}
	require.Len(t, events, 50_000)
	s.publishLedger(s.rabbit(rabbit.URL()), events)
	n = s.serve(flags...)
	const processed, requeued = `consumer_events_total{outcome="processed"}`, `consumer_events_total{outcome="requeued"}`

	eventually(t, "events are flowing", func() bool { return n.metric(processed) > 3000 })
	require.NoError(t, postgres.Stop())
	n.requireDown("postgres")
	eventually(t, "events are requeued", func() bool { return n.metric(requeued) > 0 })
	require.NoError(t, rabbit.Stop())
	require.NoError(t, postgres.Start())
	eventually(t, "only RabbitMQ is down", func() bool {
		r := n.do(http.MethodGet, "/ready", "")
		return r.status == 503 && strings.Contains(string(r.body), `["rabbitmq"]`)
	})
	require.Less(t, n.metric(processed), 45_000.0, "the outages must fall in the middle")
	require.NoError(t, rabbit.Start())
	n.ready()
	before := n.metric(processed)
	eventually(t, "events are flowing again", func() bool { return n.metric(processed) > before+1000 })
	require.NoError(t, rabbit.Kill()) // with messages in flight, this time
	require.NoError(t, rabbit.Start())

	s.db.SetMaxIdleConns(0) // those from before the restart
	s.awaitCount(orders*7/5, "ledger.events")
	assert.Equal(t, orders, s.count(`ledger.orders`))
	assert.Equal(t, orders, s.count(`ledger.orders WHERE reserved_amount = '20.000' AND (canceled_at IS NOT NULL) = `+
		`(substr(order_id, 2)::int % 5 < 2)`))
	assert.JSONEq(t, `{"order_id":"o0","user_id":"u","side":"buy","base_asset_code":"BTC","quote_asset_code":"USD","reserved_asset_code":"USD",
		"reserved_amount":"20.000","status":"canceled","created_at":"2026-03-01T12:00:00Z","canceled_at":"2026-03-01T12:00:00Z"}`,
		string(n.do(http.MethodGet, "/ledger/v1/orders/o0", "").body))
	assert.Positive(t, n.metric("consumer_reconnects_total"))

	s.awaitCount(32, "dead_letters")
	eventually(t, "the dead-letter queue has them too", func() bool { return depth(queue+".dlq") >= 32 && depth(queue) == 0 })
	t.Logf("processed %.0f, requeued %.0f, on the dead-letter queue %d", n.metric(processed), n.metric(requeued), depth(queue+".dlq"))
	assert.Regexp(t, "ledger .*payload.reserved_amount must be a decimal", n.cli("dlq", "list"))
	path := fmt.Sprint("/ledger/v1/orders/o", orders)
	expect[problemJSON](n, 404, n.do(http.MethodGet, path, ""))
	n.cli("dlq", "replay", fmt.Sprint(n.letters("")[0].ID), "--payload", s.file("edit", ledgerEvent("created", orders, "1.50")))
	eventually(t, "the replay is applied", func() bool { return strings.Contains(string(n.do(http.MethodGet, path, "").body), `"1.50"`) })
	require.NoError(t, n.Stop())
	assert.Zero(t, n.ExitCode())
	assert.NotContains(t, n.Log(), "guest:guest")
}
