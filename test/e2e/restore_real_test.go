//go:build real

package e2e

import (
	"encoding/base64"
	"fmt"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	json "github.com/go-json-experiment/json/v1"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func (s *system) tool(name string, args ...string) {
	s.Helper()
	out, err := exec.CommandContext(s.Context(), name, args...).CombinedOutput()
	require.NoError(s, err, "%s", out)
}

// The steps are those of docs/operations/restore.md.
func TestABackupFromTheMiddleOfARunIsBroughtUpToDate(t *testing.T) {
	s, n := running(t)
	s.produce(record("k", `{"id":"edited","customer":"a","price":"free"}`))
	n.settle(0, 1)
	stop, backup := n.trickle(50, 10*time.Millisecond), filepath.Join(s.dir, "sluice.dump")
	stored := func() int { return get[statsJSON](n, "/stats").Orders }
	eventually(t, "the run is under way", func() bool { return stored() > 500 })
	s.tool("pg_dump", "--format=custom", "--file="+backup, s.database)
	atBackup := stored()
	eventually(t, "the run has gone on", func() bool { return stored() > atBackup+1500 })
	total := stop()

	// After the backup: other rules, a replay with an edit, and another dead letter.
	require.NoError(t, n.Stop())
	newer := "--rules=" + s.file("newer.yaml", countingRules+"# changed\n")
	n = s.serve(newer)
	edit := base64.StdEncoding.EncodeToString([]byte(`{"id":"edited","customer":"a","price":0}`))
	expect[letterJSON](n, 200, n.post(fmt.Sprintf("/dead-letters/%d/replay", n.letters("")[0].ID), `{"payload_base64":"`+edit+`"}`))
	s.produce(record("k", "\x00\xff not an order"))
	const large = `"id":"large","customer":"b","price":3000,"currency":"EUR"`
	first := n.score(large)
	n.settle(total+2, 1)
	const rows = `SELECT (to_jsonb(o) - 'epoch')::text || features || reasons FROM orders o WHERE id <> 'next' UNION ALL
		SELECT (state, topic, partition, "offset", payload, edited_payload, replays, error, failed_at)::text FROM dead_letters ORDER BY 1`
	before, verdicts := query[string](s, rows), s.verdicts()

	require.NoError(t, n.Stop())
	s.tool("psql", s.database, "-c", "DROP SCHEMA public, audit, payments, notify, ledger CASCADE; CREATE SCHEMA public")
	s.tool("pg_restore", "--single-transaction", "--no-owner", "--dbname="+s.database, backup)
	n = s.launch("serve", newer)
	n.requireHeld()
	expect[orderJSON](n, 201, n.post("/orders", "{"+large+"}"))
	expect[orderJSON](n, 201,
		n.post("/orders", `{"id":"next","customer":"z","price":1,"ip":"203.0.113.7","created_at":"2026-01-01T00:00:00Z"}`))
	n.awaitRetries(2)

	found := s.verify(1, s.program)
	assert.Greater(t, found.Counts["missing_row"].Found, 1500)
	assert.Less(t, found.Counts["missing_row"].Found, total-500+3)
	repaired := s.verify(0, s.program, "--repair")
	assert.Equal(t, found.named(), repaired.named())
	assert.Contains(t, repaired.Notes[0], "rules versions [2] was lost")

	n.ready().settle(total+3, 1)
	assert.Equal(t, before, query[string](s, rows))
	assert.Equal(t, first, get[orderJSON](n, "/orders/large"))
	assert.Len(t, s.verdicts(), len(verdicts)+1, "no order has a second verdict")
	next := get[orderJSON](n, "/orders/next")
	assert.Equal(t, json.Number(fmt.Sprint(total+1)), next.Features["ip_orders"])
	assert.Equal(t, 3, next.RulesVersion)
	n.cli("verify")
}
