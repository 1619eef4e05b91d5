//go:build real

package manual

import (
	"context"
	"fmt"
	"net/http"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	_ "github.com/jackc/pgx/v5/stdlib"
	"github.com/jmoiron/sqlx"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"sluice/app/client"
	"sluice/app/embedded/child"
	"sluice/test/rig"
)

// patience only keeps a broken test from hanging.
const patience = 2 * time.Minute

func TestTheGoExamplesWorkInAnotherModule(t *testing.T) {
	s := buildShop(t)
	assert.LessOrEqual(t, strings.Count(s.sources["present/receipts"], "\n"), 15, "the first example is to stay short")

	t.Run("fragments", func(t *testing.T) {
		t.Parallel()
		out := run(t, s.dir, s.binary(), "-test.v", "-test.timeout="+patience.String())
		assert.Equal(t, 3, strings.Count(out, "--- PASS"), out)
	})
	receipts := []string{"released/receipts"}
	if s.sources["present/receipts"] != s.sources["released/receipts"] {
		receipts = append(receipts, "present/receipts")
	}
	for _, pkg := range receipts {
		t.Run(pkg, func(t *testing.T) {
			t.Parallel()
			testReceipts(t, s.program(pkg))
		})
	}
	t.Run("present/warehouse", func(t *testing.T) {
		t.Parallel()
		testWarehouse(t, s.program("present/warehouse"))
	})
	t.Run("a signal that the program lacks", func(t *testing.T) {
		t.Parallel()
		program, rules := s.program("present/receipts"), filepath.Join(s.dir, "present/signal.yaml")
		assert.Contains(t, output(t, program.Command("rules", "check", rules)), `registers no signal "ip_risk"`)
		out, err := program.Command("dev", "--listen=127.0.0.1:0", "--kafka-port=0", "--data", t.TempDir(), "--rules", rules).CombinedOutput()
		assert.EqualError(t, err, "exit status 1")
		assert.Contains(t, string(out), "registers no signal")
	})
}

func testReceipts(t *testing.T, program rig.Program) {
	d := startDev(t, program)
	d.place(t, "the-first-order")
	eventually(t, "the handler has printed the id", func() bool { return strings.Contains(d.Log(), "the-first-order\n") })

	d.announce(t, `{"event_id":"without an order, so that the handler panics"}`)
	letter := d.onlyDeadLetter(t)
	assert.Equal(t, "receipts", letter.Handler)
	assert.Contains(t, letter.Error, "panic")

	replay := d.program.Command("dlq", "replay", fmt.Sprint(letter.ID), "--payload", "/dev/stdin")
	replay.Stdin = strings.NewReader(`{"event_id":"e","order":{"id":"the-replay"}}`)
	output(t, replay)
	eventually(t, "the replay has arrived", func() bool { return strings.Contains(d.Log(), "the-replay\n") })
	assert.EqualValues(t, 2, d.announced(t), "the replay is not on the topic, where other groups would see it")
}

func testWarehouse(t *testing.T, program rig.Program) {
	d := startDev(t, program)
	d.place(t, "placed")
	d.announce(t, `{"event_id":"1","order":{"id":"before"}}`, `{"event_id":"2"}`, `{"event_id":"3","order":{"id":"after"}}`)

	letter := d.onlyDeadLetter(t)
	assert.Equal(t, "warehouse", letter.Handler)
	assert.Contains(t, letter.Error, "the event has no order")

	db := sqlx.MustOpen("pgx", regexp.MustCompile(`postgres://[^\s'"]+`).FindString(d.Log()))
	defer db.Close()
	var stored []string
	eventually(t, "the other events are stored", func() bool {
		stored = nil
		require.NoError(t, db.SelectContext(t.Context(), &stored, `SELECT order_id FROM warehouse`))
		return len(stored) >= 3
	})
	assert.ElementsMatch(t, []string{"placed", "before", "after"}, stored)
}

// dev is an example that runs as the manual says, with the command dev.
type dev struct {
	*rig.Process
	program rig.Program // its commands call this process
	api     client.Client
	kafka   *kgo.Client
}

const decidedTopic = "orders.decided"

func startDev(t *testing.T, program rig.Program) dev {
	t.Helper()
	dir := t.TempDir()
	kafkaPort, err := child.FreePort()
	require.NoError(t, err)
	process, err := program.Start(dir, "dev", "dev", "--data", filepath.Join(dir, "data"), fmt.Sprint("--kafka-port=", kafkaPort))
	require.NoError(t, err)
	t.Cleanup(func() {
		assert.NoError(t, process.Stop())
		if t.Failed() {
			t.Log(process.Log())
		}
	})
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	require.NoError(t, process.AwaitReady(ctx))

	kafka, err := kgo.NewClient(kgo.SeedBrokers(child.Loopback(kafkaPort)), kgo.DefaultProduceTopic(decidedTopic))
	require.NoError(t, err)
	t.Cleanup(kafka.Close)
	return dev{process, program.With("SLUICE_URL=" + process.URL), client.Client{URL: process.URL}, kafka}
}

func (d dev) place(t *testing.T, id string) {
	t.Helper()
	order := fmt.Appendf(nil, `{"id":%q,"customer":"alice","price":1}`, id)
	reply, err := d.api.PostBatch(t.Context(), [][]byte{order}, client.Batch{Wait: time.Minute})
	require.NoError(t, err)
	require.Equal(t, http.StatusCreated, reply.Results[0].Status)
}

// announce writes events to the topic of verdicts, all with one key.
func (d dev) announce(t *testing.T, events ...string) {
	t.Helper()
	var records []*kgo.Record
	for _, event := range events {
		records = append(records, kgo.KeyStringRecord("bob", event))
	}
	require.NoError(t, d.kafka.ProduceSync(t.Context(), records...).FirstErr())
}

// announced counts the records on the topic of verdicts.
func (d dev) announced(t *testing.T) (n int64) {
	t.Helper()
	ends, err := kadm.NewClient(d.kafka).ListEndOffsets(t.Context(), decidedTopic)
	require.NoError(t, err)
	ends.Each(func(end kadm.ListedOffset) { n += end.Offset })
	return n
}

type deadLetter struct {
	ID      int64  `json:"id"`
	Handler string `json:"handler"`
	Error   string `json:"error"`
}

func (d dev) onlyDeadLetter(t *testing.T) deadLetter {
	t.Helper()
	var page struct {
		Items []deadLetter `json:"items"`
	}
	eventually(t, "there is a dead letter", func() bool {
		require.NoError(t, d.api.Call(t.Context(), http.MethodGet, "/dead-letters", nil, &page))
		return len(page.Items) > 0
	})
	require.Len(t, page.Items, 1)
	return page.Items[0]
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	deadline := time.Now().Add(patience)
	for !holds() {
		require.True(t, time.Now().Before(deadline), "gave up waiting until %s", what)
		time.Sleep(25 * time.Millisecond)
	}
}
