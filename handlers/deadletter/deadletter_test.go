package deadletter

import (
	"fmt"
	"testing"
	"time"

	"github.com/ThreeDotsLabs/watermill/message"
	"github.com/jmoiron/sqlx"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sluice/middleware/consumer"
	"sluice/middleware/fault"
	"sluice/middleware/postgres"
	"sluice/test/servers"
)

func TestMain(m *testing.M) { servers.Main(m) }

type fixture struct {
	*Store
	t *testing.T
}

func newFixture(t *testing.T) fixture {
	db := servers.MigratedDB(t)
	return fixture{New(Config{DB: db, ReplayTopic: "replays", OrderID: func(consumer.DeadLetter) string { return "" }}), t}
}

// failure is that of the record at an offset, on its first try or on a replay.
func failure(offset int64, replay int, errorText string) consumer.DeadLetter {
	return consumer.DeadLetter{Handler: "h", Error: errorText, Attempts: 1, FailedAt: time.Now(), Record: consumer.Record{
		Origin: consumer.Origin{Topic: "t", Offset: offset, Timestamp: time.UnixMilli(1000)},
		Key:    []byte("key"), Payload: []byte("\xff\x00 not text"), Replay: replay,
	}}
}

func (f fixture) save(l consumer.DeadLetter) *Letter {
	require.NoError(f.t, f.Save(f.t.Context(), l))
	found, err := f.Lookup(f.t.Context(), []consumer.DeadLetter{l})
	require.NoError(f.t, err)
	letter, err := f.Get(f.t.Context(), found[0].ID)
	require.NoError(f.t, err)
	return letter
}

func (f fixture) do(action Action, id int64, edit []byte) *Letter {
	letter, err := f.Do(f.t.Context(), action, id, edit)
	require.NoError(f.t, err)
	return letter
}

func (f fixture) queuedReplays() (n int) {
	require.NoError(f.t, f.DB.Get(&n, `SELECT count(*) FROM outbox WHERE payload->>'topic' = 'replays'`))
	return n
}

func (f fixture) count(filter Filter) int64 {
	n, err := f.Count(f.t.Context(), filter)
	require.NoError(f.t, err)
	return n
}

func kindsOf(history []Event) (kinds []string) {
	for _, e := range history {
		kinds = append(kinds, e.Kind)
	}
	return kinds
}

func TestRepeatedFailuresAndRequestsChangeALetterOnce(t *testing.T) {
	f := newFixture(t)
	first := failure(1, 0, "first")
	id := f.save(first).ID
	assert.Equal(t, first.Payload, f.save(first).Payload)
	assert.EqualValues(t, 1, f.count(Filter{}))

	f.do(Replay, id, []byte("edited"))
	assert.Equal(t, "edited", string(f.do(Replay, id, nil).replay().Payload))
	assert.Equal(t, 1, f.queuedReplays())
	assert.Equal(t, Replayed, f.save(first).State, "a late copy of the first failure")
	_, err := f.Do(t.Context(), Discard, id, nil)
	require.ErrorAs(t, err, new(fault.Conflict))

	reopened := f.save(failure(1, 1, "second"))
	assert.Equal(t, Open, reopened.State)
	assert.Equal(t, "second", reopened.Error)
	f.do(Discard, id, nil)
	last := f.save(failure(1, 1, "second"))
	assert.Equal(t, Discarded, last.State)
	assert.Equal(t, []string{"failed", "replayed", "failed", "discarded"}, kindsOf(last.History))
	assert.Zero(t, f.count(Filter{}))
}

func TestDoAllReplaysTheMatchingLettersThatCanBeReplayed(t *testing.T) {
	f := newFixture(t)
	for i := range int64(3) {
		f.save(failure(i, 0, fmt.Sprintf(`order "%d" has no Price`, i)))
	}
	tooLarge := failure(3, 0, `order "3" has no Price`)
	tooLarge.Payload = make([]byte, MaxReplayBytes+1)
	f.save(tooLarge)
	f.save(failure(4, 0, "another cause"))

	causes, err := f.Causes(t.Context(), Filter{})
	require.NoError(t, err)
	require.Len(t, causes, 2)
	assert.Equal(t, "order … has no Price", causes[0].Cause)

	progress, err := f.DoAll(t.Context(), Replay, Filter{Error: "no price"}, 0, 0)
	require.NoError(t, err)
	assert.Equal(t, Progress{Done: 3, Skipped: 1}, progress)
	assert.Equal(t, 3, f.queuedReplays())

	page, more, err := f.List(t.Context(), Filter{}, 0, 1)
	require.NoError(t, err)
	assert.True(t, more)
	page, more, err = f.List(t.Context(), Filter{}, page[0].ID, 1)
	require.NoError(t, err)
	assert.False(t, more)
	assert.EqualValues(t, 3, page[0].Offset)
}

func TestAReplayRunsUntilItHasFinishedOnce(t *testing.T) {
	f := newFixture(t)
	f.do(Replay, f.save(failure(1, 0, "first")).ID, nil)
	filter := f.SkipFinishedReplays("h")
	runs := func(replay consumer.DeadLetter, finishes bool) (ran bool) {
		d := &consumer.Delivery{Record: replay.Record}
		_, err := filter(func(*message.Message) ([]*message.Message, error) {
			ran, d.Done = true, finishes
			return nil, nil
		})(consumer.NewBatchMessage(t.Context(), []*consumer.Delivery{d}))
		require.NoError(t, err)
		return ran
	}

	assert.True(t, runs(failure(1, 1, ""), false))
	assert.True(t, runs(failure(1, 1, ""), true), "it was interrupted")
	assert.False(t, runs(failure(1, 1, ""), true), "after a rewind")
	assert.True(t, runs(failure(1, 2, ""), true), "a restored database does not know of it")
}

func TestAnErasedLetterStaysEmptyAlsoAfterARestore(t *testing.T) {
	f := newFixture(t)
	ctx := t.Context()
	personal := failure(1, 0, "it quotes a name")
	ids := []int64{f.save(personal).ID}
	var closed []Closed
	require.NoError(t, postgres.InTx(ctx, f.DB, func(tx *sqlx.Tx) (err error) {
		require.NoError(t, Erase(ctx, tx, ids))
		closed, err = AsClosed(ctx, tx, ids)
		return err
	}))
	requireStaysEmpty := func() {
		letter := f.save(personal)
		assert.Equal(t, Discarded, letter.State)
		assert.Empty(t, letter.Payload)
		assert.NotContains(t, fmt.Sprint(letter), personal.Error)
		_, err := f.Do(ctx, Replay, letter.ID, nil)
		require.ErrorContains(t, err, "erased")
	}
	requireStaysEmpty()

	f.DB.MustExec(`DELETE FROM dead_letters`)
	require.NoError(t, postgres.InTx(ctx, f.DB, func(tx *sqlx.Tx) error { return RestoreErasure(ctx, tx, closed) }))
	requireStaysEmpty()
}
