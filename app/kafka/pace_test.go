package kafka

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestOnlyABusyPartitionWithoutABacklogPauses(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var p pacer
		pauses := func(gap time.Duration, caughtUp bool) (n int) {
			for range 200 {
				time.Sleep(gap)
				if pause := p.pause(caughtUp); pause > 0 {
					n++
					assert.Equal(t, time.Now().Add(pause).Truncate(beat), time.Now().Add(pause), "it ends on a beat")
				}
			}
			return n
		}
		assert.Zero(t, pauses(3*busyGap, true))
		assert.Zero(t, pauses(busyGap/10, false))
		assert.Greater(t, pauses(busyGap/10, true), 100)
		time.Sleep(time.Second)
		assert.Zero(t, p.pause(true), "the first record after a lull")
	})
}
