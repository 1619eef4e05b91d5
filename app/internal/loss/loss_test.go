package loss

import (
	"context"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sluice/middleware/consumer"
	"sluice/test/servers"
)

func TestMain(m *testing.M) { servers.Main(m) }

// partition is a Kafka with one group in one partition.
type partition struct{ consumer.GroupOffset }

func (p *partition) GroupOffsets(context.Context, map[string]string) ([]consumer.GroupOffset, error) {
	return []consumer.GroupOffset{p.GroupOffset}, nil
}

func TestEachUnreadOffsetIsLostOnceAndNoOtherIs(t *testing.T) {
	ctx, db := t.Context(), servers.MigratedDB(t)
	p := &partition{consumer.GroupOffset{Group: "g", Topic: "t", TopicID: "first", Start: 100, Committed: consumer.NoOffset}}
	s := &Store{DB: db, Kafka: p}
	watch := func() { require.NoError(t, s.Watch(ctx, map[string]string{"g": "t"})) }
	// newLosses has several processes check at once.
	newLosses := func() (spans [][2]int64) {
		var processes sync.WaitGroup
		for range 4 {
			processes.Go(func() { assert.NoError(t, s.Check(ctx)) })
		}
		processes.Wait()
		closed, err := s.Acknowledge(ctx, Acknowledgement{All: true})
		require.NoError(t, err)
		for _, l := range closed {
			spans = append(spans, [2]int64{l.From, l.To})
		}
		return spans
	}

	watch()
	assert.Empty(t, newLosses(), "what was gone before the group first ran")
	p.Committed, p.Start = 110, 120
	assert.Equal(t, [][2]int64{{110, 120}}, newLosses())
	assert.Empty(t, newLosses(), "the same gap again")

	p.Committed = 200
	assert.Empty(t, newLosses())
	p.Committed, p.Start = 120, 190
	assert.Empty(t, newLosses(), "what was read before a rewind")
	p.Committed, p.Start = consumer.NoOffset, 210
	assert.Equal(t, [][2]int64{{200, 210}}, newLosses(), "the offsets have expired")

	p.Committed, p.Start, p.Running = 210, 230, true
	assert.Empty(t, newLosses(), "a running group may hold them in memory")
	p.Committed = 225
	require.NoError(t, s.CheckPartition(ctx, "g", "t", 0))
	assert.Equal(t, [][2]int64{{225, 230}}, newLosses())

	pause := func(needed bool) {
		require.NoError(t, s.Pause(ctx, []string{"g"}, func(context.Context) (bool, error) { return needed, nil }))
	}
	pause(true)
	p.Start, p.Running = 240, false
	assert.Equal(t, [][2]int64{{230, 240}}, newLosses())
	pause(false)
	p.Start = 300
	watch()
	assert.Empty(t, newLosses(), "what was deleted during a pause")

	p.TopicID, p.Committed, p.Start = "second", consumer.NoOffset, 5
	assert.Equal(t, [][2]int64{{0, 5}}, newLosses(), "a topic that was made again")
}
