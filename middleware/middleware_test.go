package middleware

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ThreeDotsLabs/watermill/message"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sluice/test/servers"
)

func TestMain(m *testing.M) { servers.Main(m) }

// bench is a stack whose dead letters can be looked at.
type bench struct {
	Stack
	letters []Letter
	undone  []string
	refuse  error // what the dead-letter topic answers
}

func newBench() *bench {
	b := &bench{}
	b.Stack = Stack{
		Log: slog.New(slog.DiscardHandler), Metrics: NewMetrics(prometheus.NewRegistry()),
		Healthy: func(context.Context) error { return nil },
		Poison:  Poison{Publisher: b, Topic: "dead", Scrub: func(key, payload []byte, _ ...*[]byte) (_, _ []byte) { return key, payload }},
	}
	return b
}

func (b *bench) Publish(_ string, msgs ...*message.Message) error {
	if b.refuse == nil {
		b.letters = append(b.letters, ReadLetter(Record{Key: []byte(msgs[0].Metadata[KeyMetadata]), Payload: msgs[0].Payload, Headers: msgs[0].Metadata}))
	}
	return b.refuse
}

func (*bench) Close() error { return nil }

func (b *bench) wrap(t *testing.T, handle func(context.Context, string) error) message.HandlerFunc {
	opts, err := redis.ParseURL(servers.Redis(t))
	require.NoError(t, err)
	b.Marks = &Marks{Redis: redis.NewClient(opts)}
	t.Cleanup(func() { _ = b.Marks.Redis.Close() })
	h, err := Wrap(b.Stack, Handler[string]{
		Name:   "test",
		Decode: func(r Record) (string, error) { return string(r.Payload), nil },
		Key:    func(value string) Key { return KeyOf([]byte(value)) },
		Handle: handle,
		Undo:   func(_ context.Context, value string) error { b.undone = append(b.undone, value); return nil },
	})
	require.NoError(t, err)
	return h
}

var origin = Origin{Topic: "orders", Partition: 2, Offset: 7, Timestamp: time.UnixMilli(1234)}

func deliver(ctx context.Context, h message.HandlerFunc, payload string) error {
	msg := message.NewMessage("", []byte(payload)) // as from any Kafka client: no UUID
	msg.SetContext(ctx)
	Deliver(msg, origin, []byte("key"), nil)
	_, err := h(msg)
	return err
}

func TestAValueIsMarkedOnlyOnceItHasSucceeded(t *testing.T) {
	b, calls := newBench(), map[string]int{}
	h := b.wrap(t, func(_ context.Context, value string) error {
		if calls[value]++; calls[value] == 1 {
			return errors.New("the publish failed")
		}
		return nil
	})
	require.NoError(t, deliver(t.Context(), h, "a"))
	require.Eventually(t, func() bool { return b.Marks.Redis.DBSize(t.Context()).Val() > 0 }, time.Minute, time.Millisecond)
	require.NoError(t, deliver(t.Context(), h, "a"))
	require.NoError(t, deliver(t.Context(), h, "b"))
	assert.Equal(t, map[string]int{"a": 2, "b": 2}, calls)
	assert.Positive(t, b.Marks.Redis.TTL(t.Context(), b.Marks.Redis.RandomKey(t.Context()).Val()).Val())
}

func TestWhatIsGivenUpOn(t *testing.T) {
	for name, c := range map[string]struct {
		fail     func() error
		attempts int
	}{
		"permanent":     {func() error { return Permanent(errors.New("permanent\x00\xff")) }, 1},
		"keeps failing": {func() error { return errors.New("keeps failing" + strings.Repeat("!", 1<<20)) }, MaxFaults},
		"panic":         {func() error { panic("oops") }, MaxFaults},
	} {
		t.Run(name, func(t *testing.T) {
			b := newBench()
			require.NoError(t, deliver(t.Context(), b.wrap(t, func(context.Context, string) error { return c.fail() }), "payload"))
			require.Len(t, b.letters, 1)
			l := b.letters[0]
			assert.Equal(t, []any{origin, "key", "payload", "test", c.attempts}, []any{l.Origin, string(l.Key), string(l.Payload), l.Handler, l.Attempts})
			assert.True(t, strings.HasPrefix(l.Error, name), l.Error)
			assert.LessOrEqual(t, len(l.Message(t.Context()).Metadata[errorHeader]), maxTextBytes)
			assert.Empty(t, l.Headers)
			assert.Equal(t, []string{"payload"}, b.undone)
		})
	}
}

func TestAShutdownOrAFailedDeadLetterIsNotAcknowledged(t *testing.T) {
	b := newBench()
	ctx, cancel := context.WithCancel(t.Context())
	h := b.wrap(t, func(ctx context.Context, value string) error {
		if value == "bad" {
			return Permanent(errors.New("bad"))
		}
		cancel()
		return ctx.Err()
	})
	assert.ErrorIs(t, deliver(ctx, h, "good"), context.Canceled)
	b.refuse = errors.New("Kafka is down")
	assert.ErrorIs(t, deliver(t.Context(), h, "bad"), b.refuse)
	assert.Empty(t, b.letters)
}

func TestAnOutageIsWaitedOutWithTheStatedBackoff(t *testing.T) {
	for name, c := range map[string]struct{ err, health error }{
		"marked":         {Outage(Redis, errors.New("down")), nil},
		"seen by probes": {errors.New("anything"), errors.New("down")},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) { // on the test's own clock, an hour passes at once
				b, start := newBench(), time.Now()
				b.Healthy = func(context.Context) error { return c.health }
				var at []time.Time
				h := b.retry("test", MaxFaults)(func(*message.Message) ([]*message.Message, error) {
					if at = append(at, time.Now()); time.Since(start) < time.Hour {
						return nil, c.err
					}
					return nil, nil
				})
				require.NoError(t, deliver(t.Context(), h, ""))
				for i, want := 1, 20*time.Millisecond; i < len(at); i, want = i+1, min(2*want, 2*time.Second) {
					require.InEpsilon(t, want, at[i].Sub(at[i-1]), 0.21, "wait %d", i)
				}
			})
		})
	}
}

func TestOnlyErrorsAboutTheDataBlameAMessage(t *testing.T) {
	for code, want := range map[string][2]bool{ // permanent, outage
		"22021": {true, false}, "23514": {true, false}, "P0001": {false, false},
		"40P01": {false, true}, "53100": {false, true}, "25006": {false, true}, "57P01": {false, true}, "42P01": {false, true},
	} {
		err := FromPostgres(&pgconn.PgError{Code: code})
		assert.Equal(t, want, [2]bool{IsPermanent(err), IsOutage(err)}, code)
	}
}

func TestAReplayReachesOnlyItsHandlerAsTheMessageThatItWas(t *testing.T) {
	letter := Letter{Handler: "mine", Record: Record{Origin: origin, Payload: []byte("p"), Replay: 2, Headers: message.Metadata{"own": "header"}}}
	seen := map[string]Record{}
	for _, handler := range []string{"mine", "other"} {
		msg := letter.Message(t.Context())
		Deliver(msg, Origin{Topic: "replays"}, nil, nil)
		_, err := Replays(handler)(func(msg *message.Message) ([]*message.Message, error) {
			seen[handler] = RecordOf(msg)
			return nil, nil
		})(msg)
		require.NoError(t, err)
	}
	assert.Equal(t, map[string]Record{"mine": letter.Record}, seen)
}
