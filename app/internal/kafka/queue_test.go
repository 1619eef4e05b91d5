package kafka

import (
	"errors"
	"slices"
	"testing"

	"sluice/middleware/consumer"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

// Whatever is acknowledged, nacked or split: no key is in two batches at once, a key's
// records start in order, a record that failed goes alone, and in the end all are finished.
func TestTheQueueKeepsEachKeysOrderThroughAnyFailures(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var q queue
		var all []*record
		var running []*batch
		maxBatch, failed := rapid.IntRange(1, 8).Draw(t, "maxBatch"), map[*record]bool{}
		take := func() bool {
			b := q.take()
			if b == nil {
				return false
			}
			require.LessOrEqual(t, len(b.records), maxBatch)
			for i, r := range b.records {
				require.False(t, r.finished)
				require.True(t, !failed[r] || len(b.records) == 1)
				for _, earlier := range all[:r.offset] {
					if r.keyHash != 0 && earlier.keyHash == r.keyHash && !earlier.finished {
						require.Contains(t, b.records[:i], earlier)
					}
				}
			}
			running = append(running, b)
			return true
		}
		t.Repeat(map[string]func(*rapid.T){
			"push": func(t *rapid.T) {
				for _, key := range rapid.SliceOfN(rapid.Uint64Range(0, 3), 1, 6).Draw(t, "keys") {
					all = append(all, &record{offset: int64(len(all)), keyHash: key, limit: maxBatch})
					q.push(all[len(all)-1])
				}
			},
			"take": func(*rapid.T) { take() },
			"release": func(t *rapid.T) {
				if len(running) == 0 {
					return
				}
				i := rapid.IntRange(0, len(running)-1).Draw(t, "batch")
				for _, r := range running[i].records {
					switch rapid.IntRange(0, 2).Draw(t, "result") {
					case 0:
						r.Done = true
					case 1:
						r.Err, failed[r] = errors.New("failed"), true
					}
				}
				q.release(running[i])
				running = slices.Delete(running, i, i+1)
			},
		})
		for take() || len(running) > 0 {
			for _, r := range running[0].records {
				r.Done = true
			}
			q.release(running[0])
			running = running[1:]
		}
		for _, r := range all {
			require.True(t, r.finished, "offset %d", r.offset)
		}
		require.Empty(t, q.last)
	})
}

func TestABatchThatKeepsFailingIsHalvedUntilTheRecordIsAlone(t *testing.T) {
	var q queue
	for offset := range int64(1024) {
		q.push(&record{offset: offset, keyHash: uint64(1 + offset%3), limit: 1024})
	}
	const bad = 700
	batches := 0
	for b := q.take(); b != nil; b = q.take() {
		batches++
		fails := len(b.records) > 1 && slices.ContainsFunc(b.records, func(r *record) bool { return r.offset == bad })
		for _, r := range b.records {
			r.Done = !fails
		}
		q.release(b)
	}
	assert.Empty(t, q.last)
	assert.LessOrEqual(t, batches, 40)
}

func TestPostponedRecordsComeAgainTogetherAndApartFromNewOnes(t *testing.T) {
	var q queue
	push := func(from, to int64) {
		for offset := from; offset < to; offset++ {
			q.push(&record{offset: offset, limit: 100})
		}
	}
	push(0, 10)
	first := q.take()
	for i, r := range first.records {
		r.Done = i >= 3
		if !r.Done {
			r.Err = consumer.ErrPostponed
		}
	}
	push(10, 14)
	q.release(first)
	assert.Equal(t, first.records[:3], q.take().records)
	assert.Len(t, q.take().records, 4)
}
