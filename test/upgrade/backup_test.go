//go:build real

package upgrade

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sluice/test/rig"
)

// After an upgrade the latest backup is still the release's, and so are the events that came after it.
func TestABackupOfTheReleaseCanBeRestored(t *testing.T) {
	t.Parallel()
	eachRelease(t, "serve", func(t *testing.T, released rig.Program) {
		run := func(name string, args ...string) {
			out, err := exec.CommandContext(t.Context(), name, args...).CombinedOutput()
			require.NoError(t, err, "%s", out)
		}
		s := newShop(onServers(t))
		dump := filepath.Join(t.TempDir(), "sluice.dump")
		s.start(released, s.rulesFlag(countingRules))
		run("pg_dump", "--format=custom", "--file="+dump, s.database)
		s.fillOrders()
		s.settle()
		s.record(reading{path: "/orders?limit=1000"})
		s.stop()

		run("psql", s.database, "-c", "DROP SCHEMA public, audit, payments, notify, ledger CASCADE; CREATE SCHEMA public")
		run("pg_restore", "--single-transaction", "--no-owner", "--dbname="+s.database, dump)
		out, err := current.With(s.env...).Command("verify", "--repair").CombinedOutput()
		require.NoError(t, err, "%s", out)
		s.start(current)

		s.checkReadings()
		s.checkSearch()
		s.checkRepeats()
		for i, e := range s.entities {
			order := s.score(orderWith(fmt.Sprint("again-", i), e.field, e.value))
			assert.EqualValues(t, "2", order.Features[e.field+"_orders"], "the window of %s %+q", e.field, e.value)
		}
		assert.Contains(t, s.verify(), "No differences")
	})
}
