package middleware

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ThreeDotsLabs/watermill/message"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sluice/middleware/consumer"
	"sluice/middleware/fault"
	"sluice/test/servers"
)

func TestMain(m *testing.M) { servers.Main(m) }

// fixture is a policy whose dead letters can be looked at.
type fixture struct {
	Policy
	letters []consumer.DeadLetter
	undone  []string
	emitted [][]string // the payloads of each publish
	refuse  error      // what the dead-letter topic answers
}

func newFixture() *fixture {
	f := &fixture{}
	f.Policy = Policy{
		Log: slog.New(slog.DiscardHandler), Metrics: NewMetrics(prometheus.NewRegistry()),
		Healthy: func(context.Context) error { return nil }, Publisher: f,
		Poison: Poison{Publisher: f, Topic: "dead", Scrub: func(key, payload []byte, _ ...*[]byte) (_, _ []byte) { return key, payload }},
	}
	return f
}

func (f *fixture) Publish(topic string, msgs ...*message.Message) error {
	if topic != "dead" {
		var payloads []string
		for _, msg := range msgs {
			payloads = append(payloads, string(msg.Payload))
		}
		f.emitted = append(f.emitted, payloads)
		return nil
	}
	if f.refuse == nil {
		record := consumer.Record{Key: []byte(msgs[0].Metadata[consumer.KeyMetadata]), Payload: msgs[0].Payload, Headers: msgs[0].Metadata}
		f.letters = append(f.letters, consumer.ReadDeadLetter(record))
	}
	return f.refuse
}

func (*fixture) Close() error { return nil }

// subscriber delivers what a test sends it.
type subscriber chan *message.Message

func (s subscriber) Subscribe(ctx context.Context, _ string) (<-chan *message.Message, error) {
	context.AfterFunc(ctx, func() { close(s) })
	return s, nil
}

func (subscriber) Close() error { return nil }

// run puts the handler on a real router.
func (f *fixture) run(t *testing.T, h consumer.Handler[string]) subscriber {
	f.Marks = &Marks{Redis: servers.RedisClient(t, servers.Redis(t))}
	h.Name = "test"
	h.Decode = func(r consumer.Record) (string, error) {
		if string(r.Payload) == "garbled" {
			return "", errors.New("garbled")
		}
		return string(r.Payload), nil
	}
	h.Key = func(value string) consumer.Key { return consumer.KeyOf([]byte(value)) }
	h.Undo = func(_ context.Context, value string) error {
		f.undone = append(f.undone, value)
		return nil
	}
	router, s := message.NewDefaultRouter(nil), make(subscriber)
	_, err := AddHandler(router, f.Policy, Route{Name: "test", Topic: "orders", Subscriber: s}, h)
	require.NoError(t, err)
	go func() { _ = router.Run(t.Context()) }()
	<-router.Running()
	return s
}

func (f *fixture) handle(t *testing.T, handle func(context.Context, string) error) subscriber {
	return f.run(t, consumer.Handler[string]{Handle: handle})
}

var origin = consumer.Origin{Topic: "orders", Partition: 2, Offset: 7, Timestamp: time.UnixMilli(1234)}

func batchOf(payloads ...string) (batch []*consumer.Delivery) {
	for _, payload := range payloads {
		batch = append(batch, &consumer.Delivery{Record: consumer.Record{Origin: origin, Key: []byte("key"), Payload: []byte(payload)}})
	}
	return batch
}

// acks sends one message, and reports whether it is acknowledged.
func (s subscriber) acks(ctx context.Context, batch []*consumer.Delivery) bool {
	msg := consumer.NewBatchMessage(ctx, batch)
	s <- msg
	select {
	case <-msg.Acked():
		return true
	case <-msg.Nacked():
		return false
	}
}

func TestAValueIsMarkedOnlyOnceItHasSucceeded(t *testing.T) {
	f, calls := newFixture(), map[string]int{}
	h := f.handle(t, func(_ context.Context, value string) error {
		calls[value]++
		if calls[value] == 1 {
			return errors.New("the publish failed")
		}
		return nil
	})
	require.True(t, h.acks(t.Context(), batchOf("a")))
	require.Eventually(t, func() bool { return f.Marks.Redis.DBSize(t.Context()).Val() > 0 }, time.Minute, time.Millisecond)
	require.True(t, h.acks(t.Context(), batchOf("a")))
	require.True(t, h.acks(t.Context(), batchOf("b")))
	assert.Equal(t, map[string]int{"a": 2, "b": 2}, calls)
	assert.Positive(t, f.Marks.Redis.TTL(t.Context(), f.Marks.Redis.RandomKey(t.Context()).Val()).Val())
}

func TestWhatIsGivenUpOn(t *testing.T) {
	for name, c := range map[string]struct {
		fail     func() error
		attempts int
	}{
		"permanent":     {func() error { return fault.Permanent(errors.New("permanent\x00\xff")) }, 1},
		"keeps failing": {func() error { return errors.New("keeps failing" + strings.Repeat("!", 1<<20)) }, MaxFaults},
		"panic":         {func() error { panic("oops") }, MaxFaults},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture()
			require.True(t, f.handle(t, func(context.Context, string) error { return c.fail() }).acks(t.Context(), batchOf("payload")))
			require.Len(t, f.letters, 1)
			l := f.letters[0]
			assert.Equal(t, []any{origin, "key", "payload", "test", c.attempts},
				[]any{l.Origin, string(l.Key), string(l.Payload), l.Handler, l.Attempts})
			assert.True(t, strings.HasPrefix(l.Error, name), l.Error)
			assert.LessOrEqual(t, len(l.Error), 4096)
			assert.Empty(t, l.Headers)
			assert.Equal(t, []string{"payload"}, f.undone)
		})
	}
}

func TestAPanicsLetterHasItsTextAndThenItsStack(t *testing.T) {
	for _, value := range []any{"no such shop: 7", fmt.Errorf("no such shop: %w", errors.New("7"))} {
		f := newFixture()
		require.True(t, f.handle(t, func(context.Context, string) error { panic(value) }).acks(t.Context(), batchOf("payload")))
		require.Len(t, f.letters, 1)
		firstLine, stack, _ := strings.Cut(f.letters[0].Error, "\n")
		assert.Equal(t, "panic occurred: no such shop: 7", firstLine)
		assert.Contains(t, stack, t.Name())
	}
}

func TestAShutdownOrAFailedDeadLetterIsNotAcknowledged(t *testing.T) {
	f := newFixture()
	ctx, cancel := context.WithCancel(t.Context())
	h := f.handle(t, func(ctx context.Context, value string) error {
		if value == "bad" {
			return fault.Permanent(errors.New("bad"))
		}
		cancel()
		return ctx.Err()
	})
	assert.False(t, h.acks(ctx, batchOf("good")))
	f.refuse = errors.New("Kafka is down")
	assert.False(t, h.acks(t.Context(), batchOf("bad")))
	assert.Empty(t, f.letters)
}

func TestAnOutageIsWaitedOutWithTheStatedBackoff(t *testing.T) {
	for name, c := range map[string]struct{ err, health error }{
		"marked":         {fault.Outage(fault.Redis, errors.New("down")), nil},
		"seen by probes": {errors.New("anything"), errors.New("down")},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) { // on the test's own clock, an hour passes at once
				f, start := newFixture(), time.Now()
				f.Healthy = func(context.Context) error { return c.health }
				var at []time.Time
				h := f.retry("test")(func(*message.Message) ([]*message.Message, error) {
					at = append(at, time.Now())
					if time.Since(start) < time.Hour {
						return nil, c.err
					}
					return nil, nil
				})
				_, err := h(consumer.NewBatchMessage(t.Context(), batchOf("")))
				require.NoError(t, err)
				for i, want := 1, 20*time.Millisecond; i < len(at); i, want = i+1, min(2*want, 2*time.Second) {
					require.InEpsilon(t, want, at[i].Sub(at[i-1]), 0.21, "wait %d", i)
				}
			})
		})
	}
}

func TestAReplayReachesOnlyItsHandlerAsTheRecordThatItWas(t *testing.T) {
	letter := consumer.DeadLetter{Handler: "mine"}
	letter.Record = consumer.Record{Origin: origin, Payload: []byte("p"), Replay: 2, Headers: message.Metadata{"own": "header"}}
	seen := map[string][]consumer.Record{}
	for _, handler := range []string{"mine", "other"} {
		written := letter.Message(t.Context())
		d := &consumer.Delivery{
			Record: consumer.Record{Origin: consumer.Origin{Topic: "replays"}, Payload: written.Payload, Headers: written.Metadata},
		}
		filtered := ReplaysFor(handler)(func(*message.Message) ([]*message.Message, error) {
			seen[handler] = append(seen[handler], d.Record)
			return nil, nil
		})
		for range 2 { // as after a Nack
			_, err := filtered(consumer.NewBatchMessage(t.Context(), []*consumer.Delivery{d}))
			require.NoError(t, err)
		}
	}
	assert.Equal(t, map[string][]consumer.Record{"mine": {letter.Record, letter.Record}}, seen)
}

// redisError is an error that Redis has answered.
type redisError string

func (e redisError) Error() string { return string(e) }
func (redisError) RedisError()     {}

func TestAServersFaultThatAHandlerLeavesUnmarkedMakesNoDeadLetter(t *testing.T) {
	for name, failure := range map[string]error{
		"wraparound":    &pgconn.PgError{Code: "54000", File: "varsup.c"},
		"a full disk":   fault.Permanent(&pgconn.PgError{Code: "53100"}),
		"out of memory": redisError("OOM command not allowed when used memory > 'maxmemory'"),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f, attempts := newFixture(), 0
			h := f.handle(t, func(context.Context, string) error {
				attempts++
				if attempts <= MaxFaults {
					return fmt.Errorf("store: %w", failure)
				}
				return nil
			})
			require.True(t, h.acks(t.Context(), batchOf("p")))
			assert.Empty(t, f.letters)
		})
	}
}
