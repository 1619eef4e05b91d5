package middleware

import (
	"context"
	"errors"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sluice/middleware/consumer"
	"sluice/middleware/fault"
)

// states describes each record as the subscriber would find it.
func states(batch []*consumer.Delivery) (all []string) {
	for _, d := range batch {
		switch {
		case d.Done:
			all = append(all, "done")
		case d.Err != nil:
			all = append(all, "failed")
		default:
			all = append(all, "unknown")
		}
	}
	return all
}

func TestABadRecordOfABatchBecomesOneDeadLetterAndTheOthersAreHandledOnce(t *testing.T) {
	f := newFixture()
	var calls [][]string
	s := f.run(t, consumer.Handler[string]{HandleBatch: func(_ context.Context, values []string) error {
		calls = append(calls, values)
		failed := consumer.BatchError{}
		if i := slices.Index(values, "bad"); i >= 0 {
			failed[i] = fault.Permanent(errors.New("bad value"))
		}
		return failed.OrNil()
	}})
	batch := batchOf("a", "garbled", "bad", "b", "a", "bad")
	require.False(t, s.acks(t.Context(), batch))
	assert.Equal(t, []string{"done", "failed", "failed", "done", "done", "failed"}, states(batch))
	assert.Empty(t, f.letters)

	require.True(t, s.acks(t.Context(), batchOf("garbled")))
	require.True(t, s.acks(t.Context(), batchOf("bad")))
	require.True(t, s.acks(t.Context(), batchOf("a", "b", "c")))
	assert.Equal(t, [][]string{{"a", "bad", "b"}, {"bad"}, {"c"}}, calls)
	require.Len(t, f.letters, 2)
	assert.Equal(t, []string{"garbled", "bad value"}, []string{f.letters[0].Error, f.letters[1].Error})
	assert.Equal(t, []string{"bad"}, f.undone)
}

func TestABatchThatFailsAsAWholeIsNackedAndBlamesNoRecord(t *testing.T) {
	for name, fail := range map[string]func() error{
		"error":          func() error { return errors.New("no") },
		"permanent":      func() error { return fault.Permanent(errors.New("no")) },
		"panic":          func() error { panic("no") },
		"index past end": func() error { return consumer.BatchError{2: errors.New("no")} },
	} {
		t.Run(name, func(t *testing.T) {
			f, batch := newFixture(), batchOf("a", "b")
			s := f.run(t, consumer.Handler[string]{HandleBatch: func(context.Context, []string) error { return fail() }})
			require.False(t, s.acks(t.Context(), batch))
			assert.Equal(t, []string{"unknown", "unknown"}, states(batch))
			assert.Empty(t, f.letters)
		})
	}
}

func TestAnOutageRetriesTheBatchWholeAndItsEventsArePublishedTogetherOnce(t *testing.T) {
	f := newFixture()
	var sizes []int
	s := f.run(t, consumer.Handler[string]{Emits: []string{"out"}, HandleBatch: func(ctx context.Context, values []string) error {
		sizes = append(sizes, len(values))
		var reused []byte
		for _, value := range values {
			reused = append(reused[:0], value...)
			assert.NoError(t, consumer.Emit(ctx, "out", "", reused))
		}
		if len(sizes) < 3 {
			return fault.Outage("crm", errors.New("down"))
		}
		return nil
	}})
	require.True(t, s.acks(t.Context(), batchOf("a", "b", "c")))
	assert.Equal(t, []int{3, 3, 3}, sizes)
	assert.Equal(t, [][]string{{"a", "b", "c"}}, f.emitted)
}
