package dispatch

import (
	"context"
	"testing"
	"testing/synctest"

	"github.com/ThreeDotsLabs/watermill/message"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sluice/middleware/consumer"
)

// newDispatcher returns a dispatcher, and a function that returns the messages that it sends without any time passing.
func newDispatcher(work context.Context, afterReply func([]*record)) (*Dispatcher[int], func() []*message.Message) {
	router := make(chan *message.Message, MaxRunning)
	sent := func() (msgs []*message.Message) {
		synctest.Wait()
		for len(router) > 0 {
			msgs = append(msgs, <-router)
		}
		return msgs
	}
	return &Dispatcher[int]{Router: router, MaxBatch: 10, Work: work, AfterReply: afterReply}, sent
}

func TestPostponedRecordsNeitherWaitForNewOnesNorHoldThemUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d, sent := newDispatcher(t.Context(), func([]*record) {})
		d.Add(&record{}, &record{}, &record{})
		first := sent()[0]
		for range d.MaxBatch {
			d.Add(&record{})
		}
		full := sent()[0]

		deliveries := consumer.Deliveries(first)
		deliveries[0].Done = true
		deliveries[1].Err, deliveries[2].Err = consumer.ErrPostponed, consumer.ErrPostponed
		first.Nack()
		postponed := sent()
		require.Len(t, postponed, 1)
		assert.Equal(t, deliveries[1:], consumer.Deliveries(postponed[0]))

		full.Ack()
		require.Empty(t, sent())
		d.Add(&record{})
		fresh := sent()
		require.Len(t, fresh, 1)
		fresh[0].Ack()
		postponed[0].Ack()
		d.Wait()
	})
}

func TestASlowCommitHoldsUpNoOtherBatch(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		commit := make(chan struct{})
		d, sent := newDispatcher(t.Context(), func([]*record) { <-commit })
		d.Add(&record{})
		sent()[0].Ack()
		require.Empty(t, sent())
		require.True(t, d.mu.TryLock(), "AfterReply runs under the lock")
		d.mu.Unlock()
		for range d.MaxBatch {
			d.Add(&record{})
		}
		next := sent()
		require.Len(t, next, 1)
		next[0].Ack()
		close(commit)
		d.Wait()
	})
}

func TestNothingIsCommittedOrSentOnceTheWorkHasEnded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		work, endWork := context.WithCancel(t.Context())
		d, sent := newDispatcher(work, func([]*record) { t.Error("a batch was committed") })
		d.Add(&record{})
		d.Add(&record{})
		running := sent()[0]
		endWork()
		running.Ack()
		d.Wait()
		assert.Empty(t, sent())
	})
}
