//go:build real

package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sluice/test/servers"
)

func TestAnEntityAtRedissStringLimitStopsNobody(t *testing.T) {
	t.Parallel()
	s := newSystem(t, addresses{redis: servers.OwnRedis(t, servers.RedisOptions{Args: []string{"--proto-max-bulk-len", "1mb"}}).URL()})
	n := s.serve()
	// Forty columns make an entry 341 bytes, so 3,075 orders fill the log.
	source := "features:\n  day: {by: device, window: 1d, agg: count}\n  minute: {by: device, window: 1m, agg: count}\n"
	for i := range 40 {
		source += fmt.Sprintf("  f%[1]d: {by: device, window: 1d, agg: max, of: attributes.a%[1]d}\n", i)
	}
	n.applyRules(source)
	start := time.Now().Add(-3 * time.Hour)
	for batch := range 8 {
		var body strings.Builder
		for i := batch * 500; i < (batch+1)*500; i++ {
			fmt.Fprintf(&body, `{"customer":"c%d","price":1,"device":"unknown","created_at":%q}`+"\n",
				i, start.Add(time.Duration(i)*time.Second).Format(time.RFC3339))
		}
		require.Equal(t, http.StatusOK, n.post("/orders/batch", body.String(), wait).status)
	}
	n.settle(4000, 0)
	assert.Equal(t, []int{0}, query[int](s, `SELECT count(*) FROM orders WHERE verdict = 'confirmed' AND (features->>'day')::int > 3075`))

	// The orders share one time, so that they are in one minute however long the rebuilds take.
	now := timeAgo(0)
	scoreBusy := func() orderJSON {
		return n.score(`"customer":"busy","price":1,"device":"unknown","created_at":%q`, now)
	}
	for _, when := range []string{"live", "after a rebuild"} {
		other := n.score(`"customer":"other","price":1,"device":%q`, when)
		assert.Equal(t, "confirmed", other.Verdict, when)
		busy := scoreBusy()
		assert.Equal(t, "review", busy.Verdict, when)
		assert.Contains(t, string(busy.Reasons), `"window-full"`, when)
		assert.Contains(t, string(busy.Reasons), `device`, when)
		n.cli("verify")
		require.NoError(t, s.redisClient().FlushAll(t.Context()).Err())
	}
	assert.EqualValues(t, "3", scoreBusy().Features["minute"], "a short window stays exact")
}
