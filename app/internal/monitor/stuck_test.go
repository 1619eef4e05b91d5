package monitor

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sluice/app/internal/chore"
	"sluice/app/internal/kafka"
	"sluice/middleware/consumer"
	"sluice/middleware/fault"
	"sluice/middleware/health"
)

// runChore runs a chore on synctest's clock.
// The function that it returns lets time pass, and gives the reason if the chore is then stuck.
func runChore(t *testing.T, c consumer.Chore) (after func(time.Duration) string) {
	monitor := health.NewMonitor(describeFailure)
	go chore.Repeat(monitor.Context(t.Context()), c, slog.New(slog.DiscardHandler))
	return func(d time.Duration) string {
		time.Sleep(d)
		synctest.Wait()
		for _, s := range monitor.Stuck() {
			return s.Reason
		}
		return ""
	}
}

func TestAChoreIsStuckWhileItKeepsFailingOrHangs(t *testing.T) {
	failure := errors.New("no")
	loop := func(ctx context.Context, err error) {
		for ctx.Err() == nil {
			health.Report(ctx, err)
			select {
			case <-time.After(time.Second):
			case <-ctx.Done():
			}
		}
	}
	// Each fails until its context ends. Stuck is whether it is listed after 5 s, 15 s and 2 minutes.
	for name, c := range map[string]struct {
		do     func(context.Context) error
		stuck  [3]bool
		reason string
	}{
		"fails":   {func(context.Context) error { return failure }, [3]bool{false, true, true}, "keeps failing"},
		"panics":  {func(context.Context) error { panic("no") }, [3]bool{false, true, true}, "panics"},
		"finds":   {func(context.Context) error { return health.Problem("3 are lost") }, [3]bool{true, true, true}, "3 are lost"},
		"hangs":   {func(ctx context.Context) error { <-ctx.Done(); return nil }, [3]bool{false, false, true}, "not finished within 1m"},
		"waits":   {func(ctx context.Context) error { health.Waiting(ctx); <-ctx.Done(); return nil }, [3]bool{}, ""},
		"loops":   {func(ctx context.Context) error { loop(ctx, nil); return nil }, [3]bool{}, ""},
		"reports": {func(ctx context.Context) error { loop(ctx, failure); return nil }, [3]bool{false, true, true}, "keeps failing"},
		"cannot begin to wait": {
			func(ctx context.Context) error { health.Waiting(ctx); return failure }, [3]bool{false, true, true}, "keeps failing",
		},
		"fails in one of two goroutines": {func(ctx context.Context) error {
			forked, done := health.Fork(ctx)
			defer done()
			go loop(forked, failure)
			loop(ctx, nil)
			return nil
		}, [3]bool{false, true, true}, "keeps failing"},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				faulty, fix := context.WithCancel(t.Context())
				after := runChore(t, consumer.Chore{Name: name, Pause: time.Second, Do: func(ctx context.Context) error {
					if faulty.Err() != nil {
						return nil
					}
					ctx, cancel := context.WithCancel(ctx)
					defer cancel()
					defer context.AfterFunc(faulty, cancel)()
					return c.do(ctx)
				}})
				assert.Equal(t, c.stuck, [3]bool{after(5*time.Second) != "", after(10*time.Second) != "", after(105*time.Second) != ""})
				assert.Contains(t, after(0), c.reason)
				fix()
				assert.Empty(t, after(2*time.Second))
			})
		})
	}
}

func TestOneFailureOfARareOrEndlessChoreIsNotStuck(t *testing.T) {
	for _, endless := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			var runs atomic.Int64
			after := runChore(t, consumer.Chore{Name: "daily", Pause: 24 * time.Hour, Retry: chore.RetryPause, Do: func(ctx context.Context) error {
				if runs.Add(1) == 1 {
					return errors.New("no")
				}
				if endless {
					health.Waiting(ctx)
					<-ctx.Done()
				}
				return nil
			}})
			for range 120 {
				require.Empty(t, after(time.Second))
			}
			assert.EqualValues(t, 2, runs.Load())
		})
	}
}

func TestThePublicReasonQuotesNoError(t *testing.T) {
	const private = "jane@example.com"
	for _, err := range []error{
		errors.New(private),
		fmt.Errorf("%w: %s", chore.ErrPanic, private),
		fmt.Errorf("%s: %w", private, &pgconn.PgError{Code: "53100", Message: private}),
		&pgconn.PgError{Code: private, Message: private},
		fault.Outage("https://crm.example.com/?user="+private, errors.New(private)),
		fault.Outage("crm", &url.Error{Op: "Get", URL: private, Err: context.DeadlineExceeded}),
	} {
		s := describeFailure("job", err)
		assert.NotEmpty(t, s.Reason)
		assert.NotContains(t, fmt.Sprint(s.Public()), private)
		assert.Contains(t, s.Detail(), private)
	}
}

func TestAPartitionThatStandsStillUnderAWorkerIsAProblem(t *testing.T) {
	p, start := progress{}, time.Now()
	check := func(seconds int, offset, lag int64) error {
		h := Handler{Registration: Registration{Name: "score", Topic: "orders"}, State: Running}
		h.Consumer.Partitions = []kafka.Partition{{Partition: 0, Next: int64(seconds), Lag: 9}, {Partition: 1, Next: offset, Lag: lag}}
		return p.check(h, start.Add(time.Duration(seconds)*time.Second))
	}
	assert.NoError(t, check(0, 7, 0))
	assert.NoError(t, check(100, 7, 1), "it was idle until now")
	assert.NoError(t, check(159, 7, 5))
	assert.ErrorContains(t, check(160, 7, 5), "offset 7 of orders/1", "though the other partition moves")
	assert.NoError(t, check(161, 8, 4))
}
