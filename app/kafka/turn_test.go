package kafka

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sluice/middleware"
)

func TestPassingTheTurnOverlapsAKeysRecordsAndKeepsBothHalvesInOrder(t *testing.T) {
	f := newFixture(t, 2)
	const keys, total = 5, 500
	f.produce(total, func(i int) string { return fmt.Sprint(i % keys) })
	var mu sync.Mutex
	before, after, failed := map[string][]string{}, map[string][]string{}, map[string]bool{}
	var overlaps int
	f.consume(func(ctx context.Context, r middleware.Record) error {
		key, value := string(r.Key), string(r.Payload)
		dawdle := func() { time.Sleep(rand.N(2 * time.Millisecond)) }
		dawdle()
		mu.Lock()
		if !failed[value] {
			before[key] = append(before[key], value)
		}
		mu.Unlock()
		if err := middleware.PassTurn(ctx); err != nil {
			return err
		}
		dawdle()
		mu.Lock()
		defer mu.Unlock()
		if value == "42" && !failed[value] {
			failed[value] = true
			return errors.New("once, after the turn was passed")
		}
		if after[key] = append(after[key], value); len(before[key]) > len(after[key]) {
			overlaps++
		}
		return nil
	})
	f.awaitLag(0)
	mu.Lock()
	defer mu.Unlock()
	for i := range total {
		require.Equal(t, fmt.Sprint(i), before[fmt.Sprint(i%keys)][i/keys])
	}
	assert.Equal(t, before, after)
	assert.Positive(t, overlaps)
}

func TestACopyWaitsForTheRecordBeforeItToFinish(t *testing.T) {
	f := newFixture(t, 1)
	publisher := f.publisher()
	for range 20 {
		require.NoError(t, publisher.Publish(f.topic, middleware.NewMessage(t.Context(), "key", []byte("the same"))))
	}
	var running atomic.Int64
	f.consume(func(ctx context.Context, _ middleware.Record) error {
		assert.EqualValues(t, 1, running.Add(1))
		defer running.Add(-1)
		err := middleware.PassTurn(ctx)
		time.Sleep(2 * time.Millisecond)
		return err
	})
	f.awaitLag(0)
}
