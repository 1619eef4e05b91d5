package e2e

import (
	"bufio"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	json "github.com/go-json-experiment/json/v1"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sluice/test/rig"
)

type stuckJSON struct {
	Job, Reason string
	Scoring     bool
}

// awaitStuck waits until /ready lists the job for a reason that matches, and returns the whole answer.
func (n *node) awaitStuck(job, reason string) (status int, body string) {
	n.t.Helper()
	eventually(n.t, "/ready names "+job, func() bool {
		r := n.do(http.MethodGet, "/ready", "")
		status, body = r.status, string(r.body)
		var ready struct{ Stuck []stuckJSON }
		require.NoError(n.t, json.Unmarshal(r.body, &ready))
		return slices.ContainsFunc(ready.Stuck, func(s stuckJSON) bool { return s.Job == job && strings.Contains(s.Reason, reason) })
	})
	return status, body
}

func (n *node) awaitNothingStuck() {
	n.t.Helper()
	eventually(n.t, "nothing is stuck", func() bool {
		return strings.TrimSpace(string(n.do(http.MethodGet, "/ready", "").body)) == `{"status":"ready"}`
	})
}

// failStatements makes each such statement on the table raise an error, until the trigger named "fail" is dropped.
func (s *system) failStatements(statement, table, code, message string) {
	name := "fail_" + strings.ReplaceAll(table, ".", "_")
	s.exec(`CREATE FUNCTION ` + name + `() RETURNS trigger LANGUAGE plpgsql AS $$
		BEGIN RAISE '` + message + `' USING ERRCODE = '` + code + `'; END $$;
		CREATE TRIGGER fail BEFORE ` + statement + ` ON ` + table + ` EXECUTE FUNCTION ` + name + `()`)
}

func TestSideJobsThatKeepFailingAreNamedEverywhereUntilTheyWorkOrAreGone(t *testing.T) {
	t.Parallel()
	const feedback, outbox, webhooks = "apply feedback to the windows", "forward the outbox", "send webhooks"
	s := newSystem(t, addresses{})
	api, worker := s.serve("--roles=api,audit,dead-letters"), s.serve("--roles=score,notify")
	s.failStatements("DELETE", "window_updates", "P0001", "no more of jane@example.com")
	s.failStatements("DELETE", "outbox", "53100", "no space")
	s.failStatements("UPDATE", "notify.deliveries", "42501", "not allowed")
	api.addEndpoint(200, "")
	api.score(`"id":"o","customer":"a","price":1`)
	require.Less(t, api.post("/labels", `{"labels":[{"id":"o","fraud":true}]}`).status, 300)

	api.awaitStuck(outbox, "disk is full")
	api.awaitStuck(webhooks, "privilege is missing")
	status, body := api.awaitStuck(feedback, "SQLSTATE P0001")
	assert.Equal(t, 200, status, "the API works, so it stays in its load balancer")
	metrics := string(api.do(http.MethodGet, "/metrics", "").body)
	assert.Regexp(t, `sluice_job_stuck_seconds\{name="`+feedback+`",reason="[^"]*P0001[^"]*",scoring="false"\} [1-9]`, metrics)
	assert.NotContains(t, body+metrics, "jane", "neither needs a key")
	assert.Regexp(t, `A job is stuck: `+feedback+`.*no more of jane@example.com`, string(api.do(http.MethodGet, "/console/lists", "").body))
	for _, program := range []rig.Program{s.program, api.overHTTP()} {
		out := s.exits(1, program, "verify")
		assert.Regexp(t, `stuck_job +`+feedback+`.*no more of jane@example.com`, out)
		assert.NotContains(t, out, "No differences")
	}

	s.exec(`DROP TRIGGER fail ON outbox`)
	require.NoError(t, worker.Kill())
	api.awaitNothingStuck()
}

func TestWraparoundStopsScoringAloudAndDeadLettersNothing(t *testing.T) {
	t.Parallel()
	s := newSystem(t, addresses{})
	api := s.serve("--roles=api,dead-letters")
	s.serve("--roles=score")
	s.failStatements("INSERT", "orders", "54000", "database is not accepting commands to avoid wraparound data loss")
	file := s.file("orders.ndjson", `{"id":"o","customer":"a","price":1,"created_at":"2026-01-01T00:00:00Z"}`+"\n")
	importing := api.program.Command("import", file)
	progress, err := importing.StderrPipe()
	require.NoError(t, err)
	require.NoError(t, importing.Start())
	defer importing.Process.Kill() //nolint:errcheck // it has ended, unless the test has failed

	status, body := api.awaitStuck("score", "wraparound")
	assert.Equal(t, 503, status)
	assert.Contains(t, body, `"scoring":true`)
	said, _ := bufio.NewReader(progress).ReadString('\n')
	assert.Regexp(t, `^Waiting for Sluice: scoring has stopped .*wraparound`, said)

	s.exec(`DROP TRIGGER fail ON orders`)
	require.NoError(t, importing.Wait())
	api.settle(1, 0)
	api.awaitNothingStuck()
	s.verify(0, s.program)
}

func TestARebuildThatKeepsFailingIsNamedBeforeAnyOrderWaits(t *testing.T) {
	s, n := running(t)
	s.failStatements("UPDATE", "scoring_state", "42501", "not allowed")
	require.NoError(t, s.redisClient().FlushAll(t.Context()).Err())
	status, _ := n.awaitStuck("check and rebuild the windows", "privilege is missing")
	assert.Equal(t, 503, status)
	s.exec(`DROP TRIGGER fail ON scoring_state`)
	n.awaitNothingStuck()
}

func TestABacklogWithNoWorkerIsNamed(t *testing.T) {
	t.Parallel()
	const reason = "no process with the role score is running"
	s := newSystem(t, addresses{})
	require.NoError(t, s.serve("--roles=api").Stop())
	waiting := record("a", `{"customer":"a","price":1}`)
	waiting.Timestamp = time.Now().Add(-time.Hour)
	s.produce(waiting)
	assert.Contains(t, s.exits(1, s.program, "verify"), reason, "with no process at all")

	api := s.serve("--roles=api")
	status, _ := api.awaitStuck("score", reason)
	assert.Equal(t, 503, status)
	s.serve("--roles=score")
	api.awaitNothingStuck()
}

func TestAStartThatKeepsFailingSaysWhy(t *testing.T) {
	t.Parallel()
	s := newSystem(t, addresses{})
	s.newKey("admin") // which makes the tables
	s.failStatements("UPDATE", "installation", "53100", "no space")
	n := s.launch("serve")
	eventually(t, "/ready has the reason", func() bool {
		r, err := n.try(http.MethodGet, "/ready", "")
		return err == nil && strings.Contains(string(r.body), `"job":"start","reason":"postgres: its disk is full`)
	})
	s.exec(`DROP TRIGGER fail ON installation`)
	n.ready().awaitNothingStuck()
}
