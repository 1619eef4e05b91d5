package outbox_test

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ThreeDotsLabs/watermill/message"
	_ "github.com/jackc/pgx/v5/stdlib"
	"github.com/jmoiron/sqlx"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sluice/middleware/consumer"
	"sluice/middleware/outbox"
	"sluice/migrations"
	"sluice/test/servers"
)

func TestMain(m *testing.M) { servers.Main(m) }

// flaky refuses its first call.
type flaky struct {
	calls atomic.Int64
	got   sync.Map
}

func (f *flaky) Publish(topic string, msgs ...*message.Message) error {
	if f.calls.Add(1) == 1 {
		return errors.New("down")
	}
	for _, msg := range msgs {
		f.got.Store(topic+" "+msg.Metadata[consumer.KeyMetadata]+" "+string(msg.Payload), true)
	}
	return nil
}

func (*flaky) Close() error { return nil }

func TestCommittedMessagesAreSentInBatchesAndDeleted(t *testing.T) {
	db := sqlx.MustOpen("pgx", servers.Postgres(t))
	defer db.Close()
	var starts sync.WaitGroup
	for range 3 {
		starts.Go(func() { assert.NoError(t, migrations.Apply(t.Context(), db.DB)) })
	}
	starts.Wait()
	add := func(payloads ...string) *sqlx.Tx {
		tx := db.MustBegin()
		for _, payload := range payloads {
			require.NoError(t, outbox.Add(tx, "topic", consumer.NewMessage(t.Context(), "k\xff", []byte(payload))))
		}
		return tx
	}
	slow := add("slow") // stays open, and must hold up nothing
	require.NoError(t, add("rolled back").Rollback())
	var many []string
	for i := range 1000 {
		many = append(many, fmt.Sprint("\x00\xff", i))
	}
	require.NoError(t, add(many...).Commit())

	ctx, stop := context.WithCancel(t.Context())
	var forwarders sync.WaitGroup
	defer forwarders.Wait()
	defer stop()
	to := &flaky{}
	for range 2 {
		forwarders.Go(func() {
			for ctx.Err() == nil {
				if err := outbox.Forward(ctx, db, to); err != nil {
					assert.EqualError(t, err, "down")
				}
			}
		})
	}
	empty := func() bool {
		var rows int
		return db.Get(&rows, `SELECT count(*) FROM outbox`) == nil && rows == 0
	}
	require.Eventually(t, empty, time.Minute, 20*time.Millisecond)
	require.NoError(t, slow.Commit())
	require.Eventually(t, empty, time.Minute, 20*time.Millisecond)

	for _, payload := range append(many, "slow", "rolled back") {
		_, sent := to.got.Load("topic k\xff " + payload)
		require.Equal(t, payload != "rolled back", sent, payload)
	}
	assert.Less(t, to.calls.Load(), int64(10))
}
