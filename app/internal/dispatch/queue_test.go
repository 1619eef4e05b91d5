package dispatch

import (
	"errors"
	"slices"
	"testing"

	"sluice/middleware/consumer"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

// record's Source is its place in the order of arrival.
type record = Record[int]

func newRecord(offset int, key uint64, limit int) *record {
	return &record{Source: offset, KeyHash: key, class: class{limit: limit}}
}

// Whatever is acknowledged, postponed or split: no key is in two batches at once, a key's
// records start in order, a record that failed goes alone, and in the end all are finished.
func TestTheQueueKeepsEachKeysOrderThroughAnyFailures(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var q queue[int]
		var all []*record
		var running []*batch[int]
		maxBatch, failed := rapid.IntRange(1, 8).Draw(t, "maxBatch"), map[*record]bool{}
		take := func() bool {
			b := q.take()
			if b == nil {
				return false
			}
			require.LessOrEqual(t, len(b.records), maxBatch)
			for i, r := range b.records {
				require.False(t, r.Done)
				require.True(t, !failed[r] || len(b.records) == 1)
				for _, earlier := range all[:r.Source] {
					if r.KeyHash != 0 && earlier.KeyHash == r.KeyHash && !earlier.Done {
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
					all = append(all, newRecord(len(all), key, maxBatch))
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
					switch rapid.IntRange(0, 3).Draw(t, "result") {
					case 0:
						r.Done = true
					case 1:
						r.Err, failed[r] = errors.New("failed"), true
					case 2:
						r.Err = consumer.ErrPostponed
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
			require.True(t, r.Done, "offset %d", r.Source)
		}
		require.Empty(t, q.last)
	})
}

func TestABatchThatKeepsFailingIsHalvedUntilTheRecordIsAlone(t *testing.T) {
	var q queue[int]
	for offset := range 1024 {
		q.push(newRecord(offset, uint64(1+offset%3), 1024))
	}
	const bad = 700
	batches := 0
	for b := q.take(); b != nil; b = q.take() {
		batches++
		fails := len(b.records) > 1 && slices.ContainsFunc(b.records, func(r *record) bool { return r.Source == bad })
		for _, r := range b.records {
			r.Done = !fails
		}
		q.release(b)
	}
	assert.Empty(t, q.last)
	assert.LessOrEqual(t, batches, 40)
}

func TestPostponedRecordsComeAgainTogetherAndApartFromNewOnes(t *testing.T) {
	var q queue[int]
	for offset := range 100 {
		q.push(newRecord(offset, uint64(offset), 100))
	}
	b := q.take()
	for len(b.records) > 2 {
		// One record is done and one fails, both from the middle. All the others are postponed.
		for _, r := range b.records {
			r.Err = consumer.ErrPostponed
		}
		postponed := slices.Clone(b.records)
		done, failed := postponed[len(postponed)/2], postponed[len(postponed)/2-1]
		done.Done, done.Err = true, nil
		failed.Err = errors.New("failed")
		postponed = slices.DeleteFunc(postponed, func(r *record) bool { return r == done || r == failed })
		fresh := newRecord(0, 0, 100)
		q.push(fresh)
		q.release(b)

		b = q.take()
		require.ElementsMatch(t, postponed, b.records)
		require.Equal(t, []*record{failed}, q.take().records)
		require.Equal(t, []*record{fresh}, q.take().records)
	}
}

func TestABatchThatIsPostponedAsAWholeIsHalved(t *testing.T) {
	var q queue[int]
	for offset := range 8 {
		q.push(newRecord(offset, 0, 100))
	}
	b := q.take()
	for _, r := range b.records {
		r.Err = consumer.ErrPostponed
	}
	q.release(b)
	assert.Len(t, q.take().records, 4)
	assert.Len(t, q.take().records, 4)
}
