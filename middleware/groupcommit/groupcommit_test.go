package groupcommit_test

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sluice/middleware/groupcommit"
)

type calls = []groupcommit.Call[int, int]

func TestWaitingCallsShareAFlushAndALoneOneWaitsForNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var flushed [][]int
		release := make(chan struct{})
		b := groupcommit.New(groupcommit.Options{Max: 3, Timeout: time.Minute}, func(_ context.Context, calls calls) error {
			flushed = append(flushed, groupcommit.Inputs(calls))
			<-release
			for i := range calls {
				calls[i].Out = calls[i].In * 10
			}
			return nil
		})
		tickets := []groupcommit.Ticket[int, int]{b.Start(0)}
		synctest.Wait()
		require.Equal(t, [][]int{{0}}, flushed)
		for i := 1; i <= 4; i++ {
			tickets = append(tickets, b.Start(i))
		}
		close(release)
		for i, ticket := range tickets {
			out, err := ticket.Wait(t.Context())
			require.NoError(t, err)
			assert.Equal(t, i*10, out)
		}
		assert.Equal(t, [][]int{{0}, {1, 2, 3}, {4}}, flushed)
	})
}

func TestABadCallFailsAlone(t *testing.T) {
	options := groupcommit.Options{Max: 100, Timeout: time.Minute, Split: func(error) bool { return true }}
	b := groupcommit.New(options, func(_ context.Context, calls calls) error {
		for _, call := range calls {
			switch call.In {
			case 3:
				return errors.New("three")
			case 6:
				panic("six")
			}
		}
		return nil
	})
	for i, ticket := range b.StartAll([]int{0, 1, 2, 3, 4, 5, 6, 7}) {
		_, err := ticket.Wait(t.Context())
		assert.Equal(t, i == 3 || i == 6, err != nil, "call %d: %v", i, err)
	}
}

func TestAQueueBehindADeadServerEmptiesWithinOneTimeout(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := groupcommit.New(groupcommit.Options{Max: 1, Timeout: time.Second}, func(ctx context.Context, _ calls) error {
			<-ctx.Done()
			return ctx.Err()
		})
		start := time.Now() // the test's own clock
		for _, ticket := range b.StartAll(make([]int, 50)) {
			_, err := ticket.Wait(t.Context())
			assert.ErrorIs(t, err, context.DeadlineExceeded)
		}
		assert.Equal(t, time.Second, time.Since(start))
	})
}

func TestCallersWhoShareAContextAreAllAnsweredOrAllReleased(t *testing.T) {
	for _, ends := range [][]bool{{true, true, false, true, false}, {false, false, true, true, true}} {
		synctest.Test(t, func(t *testing.T) {
			release := make(chan struct{})
			b := groupcommit.New(groupcommit.Options{Max: 100, Timeout: time.Minute}, func(_ context.Context, calls calls) error {
				<-release
				for i := range calls {
					calls[i].Out = calls[i].In * 10
				}
				return nil
			})
			b.Start(0)
			synctest.Wait()
			ending, end := context.WithCancel(t.Context())
			var released, answered atomic.Int64
			for i, ends := range ends {
				ctx := map[bool]context.Context{true: ending, false: t.Context()}[ends]
				go func() {
					if out, err := b.Do(ctx, i); errors.Is(err, context.Canceled) {
						released.Add(1)
					} else if out == i*10 {
						answered.Add(1)
					}
				}()
				synctest.Wait()
			}
			end()
			synctest.Wait()
			assert.Equal(t, []int64{3, 0}, []int64{released.Load(), answered.Load()})
			close(release)
			synctest.Wait()
			assert.EqualValues(t, 2, answered.Load())
		})
	}
}

func TestACallThatArrivesDuringALoneOneIsServedAfterIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var flushed [][]int
		b := groupcommit.New(groupcommit.Options{Max: 100, Timeout: time.Minute}, func(_ context.Context, calls calls) error {
			time.Sleep(time.Second)
			flushed = append(flushed, groupcommit.Inputs(calls))
			return nil
		})
		go func() { _, _ = b.Do(t.Context(), 1) }()
		synctest.Wait()
		_, err := b.DoAll(t.Context(), []int{2, 3})
		require.NoError(t, err)
		assert.Equal(t, [][]int{{1}, {2, 3}}, flushed)
	})
}
