package audit

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sluice/middleware/consumer"
	"sluice/middleware/fault"
	"sluice/test/servers"
)

func TestMain(m *testing.M) { servers.Main(m) }

func TestABatchIsAppendedOnceWithoutItsInvalidAndUnlistedEvents(t *testing.T) {
	db := servers.MigratedDB(t)
	trail := NewTrail(db)
	listed := Event{ID: "listed", At: time.Now(), Actor: "admin", Action: "key.add", Subjects: []string{"key:1"}, Detail: []byte(`{}`)}
	unlisted := listed
	unlisted.ID, unlisted.Unlisted = "unlisted", true

	for range 2 {
		var failed consumer.BatchError
		require.ErrorAs(t, trail.HandleBatch(t.Context(), []Event{unlisted, {ID: "invalid"}, listed}), &failed)
		assert.Len(t, failed, 1)
		assert.True(t, fault.IsPermanent(failed[1]))
	}
	events, err := trail.List(t.Context(), Filter{Subject: "key:1"}, time.Time{}, "", 10)
	require.NoError(t, err)
	require.Len(t, events, 1)
	assert.Equal(t, "listed", events[0].ID)
}
