package app_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sluice/app"
	"sluice/app/apptest"
)

type step struct {
	Key string `json:"key"`
	N   int    `json:"n"`
}

func TestOneBadValueOfABatchIsOneDeadLetterAndTheRestAreHandledInKeyOrder(t *testing.T) {
	t.Parallel()
	const perKey = 10
	keys, bad := []string{"a", "b", "c"}, step{"b", 4}
	errBad := app.Permanent(errors.New("a bad step"))

	// Each handler fails in its own way: it names the value, fails the whole batch, or panics.
	failures := map[string]func(index int) error{
		"names":  func(i int) error { return app.BatchError{i: errBad} },
		"fails":  func(int) error { return errBad },
		"panics": func(int) error { panic("a bad step") },
	}
	var mu sync.Mutex
	badCameInABatch := map[string]bool{}
	published := make(chan struct{})
	s := apptest.Start(t, "", func(a *app.App) {
		for name, fail := range failures {
			app.Register(a, app.Handler[step]{
				Name: name, Topic: "steps", Emits: []string{name},
				// The handler joins its group only once all records are there, so that they come in batches.
				From: func(context.Context) (time.Time, error) {
					select {
					case <-published:
						return time.Unix(1, 0), nil
					default:
						return time.Time{}, nil
					}
				},
				HandleBatch: func(ctx context.Context, batch []step) error {
					for _, value := range batch {
						if value == bad {
							continue
						}
						if err := app.Emit(ctx, name, value.Key, value.N); err != nil {
							return err
						}
					}
					i := slices.Index(batch, bad)
					if i < 0 {
						return nil
					}
					mu.Lock()
					defer mu.Unlock()
					badCameInABatch[name] = badCameInABatch[name] || len(batch) > 1
					return fail(i)
				},
			})
		}
	})
	want := map[string][]string{}
	for n := range perKey {
		for _, key := range keys {
			s.Publish("steps", key, fmt.Sprintf(`{"key":%q,"n":%d}`, key, n))
			if (step{key, n}) != bad {
				want[key] = append(want[key], fmt.Sprint(n))
			}
		}
	}
	close(published)

	for name := range failures {
		handled := map[string][]string{}
		for _, m := range s.Read(name, len(keys)*perKey-1) {
			handled[m.Key] = append(handled[m.Key], m.Value)
		}
		assert.Equal(t, want, handled, name)
	}
	var failedIn []string
	for _, letter := range s.DeadLetters(len(failures)) {
		failedIn = append(failedIn, letter.Handler)
		assert.Contains(t, letter.Error, "a bad step")
		assert.Equal(t, `{"key":"b","n":4}`, string(letter.Payload))
	}
	assert.ElementsMatch(t, []string{"names", "fails", "panics"}, failedIn)
	mu.Lock()
	defer mu.Unlock()
	assert.Equal(t, map[string]bool{"names": true, "fails": true, "panics": true}, badCameInABatch)
}

func TestCallGivesABatchHandlerABatchOfOne(t *testing.T) {
	errOdd := app.Permanent(errors.New("odd"))
	h := app.Handler[int]{Name: "even", Topic: "numbers", Emits: []string{"seen"}, HandleBatch: func(ctx context.Context, batch []int) error {
		require.Len(t, batch, 1)
		require.NoError(t, app.Emit(ctx, "seen", "k", batch[0]))
		switch {
		case batch[0] < 0:
			return errors.New("negative")
		case batch[0]%2 == 1:
			return app.BatchError{0: errOdd}
		}
		return nil
	}}

	emitted, err := apptest.Call(t.Context(), h, "2")
	require.NoError(t, err)
	assert.Equal(t, []apptest.Message{{Topic: "seen", Key: "k", Value: "2"}}, emitted)

	_, err = apptest.Call(t.Context(), h, "3")
	assert.Equal(t, errOdd, err)
	assert.True(t, apptest.GivesUp(err))

	emitted, err = apptest.Call(t.Context(), h, "-2")
	require.EqualError(t, err, "negative")
	assert.Empty(t, emitted, "a batch that fails as a whole publishes nothing")
}
