package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	json "github.com/go-json-experiment/json/v1"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"sluice/test/rig"
	"sluice/test/servers"
)

type reportJSON struct {
	OK          bool
	Checked     map[string]int
	Counts      map[string]struct{ Found, Repaired int }
	Differences []struct{ Kind, Subject string }
	Notes       []string
}

func (s *system) verify(code int, program rig.Program, flags ...string) (r reportJSON) {
	s.Helper()
	out := s.exits(code, program, append([]string{"verify", "--json"}, flags...)...)
	require.NoError(s, json.Unmarshal([]byte(out), &r), out)
	return r
}

// named returns the subjects of the differences, by kind.
func (r reportJSON) named() map[string][]string {
	named := map[string][]string{}
	for _, d := range r.Differences {
		named[d.Kind] = append(named[d.Kind], d.Subject)
	}
	return named
}

func (s *system) announce(value string) {
	s.produce(&kgo.Record{Topic: s.name("orders.decided"), Key: []byte("k"), Value: []byte(value)})
}

func TestOrdersInFlightAreNotDifferences(t *testing.T) {
	s, n := running(t)
	n.score(`"customer":"a","price":1,"card":"4242424242424242"`)
	s.produce(record("k", "not an order"), record("k", `{"customer":"a","price":1,"card":"4242 4242 4242 4242"}`),
		record("k", `{"id":"twice","customer":"a","price":1}`), record("k", `{"id":"twice","customer":"a","price":2}`))
	s.announce(`{"event_id":"e","type":"order.reviewed","sequence":2,"order":{"id":"unknown"}}`)
	s.announce(`{"event_id":"e","type":"order.scored","order":{"id":"another program's"}}`)
	s.announce("not an event")
	stop := n.trickle(50, 20*time.Millisecond)
	for _, program := range []rig.Program{s.program, n.overHTTP(), s.program, n.overHTTP()} {
		assert.Empty(t, s.verify(0, program, "--repair").Differences)
	}
	total := 3 + stop()
	n.settle(total, 2)
	report := s.verify(0, s.program.With("SLUICE_CARD_KEY="))
	assert.Empty(t, report.Notes)
	assert.Equal(t, map[string]int{
		"order_records": total + 2, "verdicts": total, "rows": total, "dead_letter_records": 2, "in_flight": 0,
		"window_entries": 3, // the rest are too old for the newest order's windows
	}, report.Checked)
	assert.NotContains(t, s.serve().Log(), "ERROR", "nothing here looks like a restore")
}

func TestWorkThatIsStuckHalfwayIsNotADifference(t *testing.T) {
	t.Parallel()
	s := newSystem(t, addresses{})
	n := s.serve("--roles=api,score")
	s.produce(record("k", "a dead letter that nobody stores"))
	n.score(`"id":"stored","customer":"a","price":1`)
	n.settle(1, 0)
	require.NoError(t, n.Stop())
	// As a worker leaves things if it dies between storing an order and announcing it.
	s.produce(record("a", `{"id":"halfway","customer":"a","price":1}`))
	s.copyRow("stored", "halfway")
	require.NoError(t, s.redisClient().FlushAll(t.Context()).Err())
	report := s.verify(0, s.program)
	assert.Equal(t, 1, report.Checked["in_flight"])
	assert.Contains(t, report.Notes[0], "windows were not checked")
}

// copyRow stores an order behind Sluice's back, and counts it.
func (s *system) copyRow(from, to string) {
	s.exec(`CREATE TEMP TABLE copied AS SELECT * FROM orders WHERE id = '` + from + `'; UPDATE copied SET id = '` + to + `';
		INSERT INTO orders SELECT * FROM copied; DROP TABLE copied;
		UPDATE order_counts SET confirmed = confirmed + 1 WHERE slot = (SELECT min(slot) FROM order_counts)`)
}

func TestVerifyNamesEachDifferenceAndRepairsWhatItCan(t *testing.T) {
	s, n := running(t)
	n.post("/orders/batch", lines(20, `{"id":"o%d","customer":"a","price":1}`))
	s.produce(record("k", "not an order"))
	n.settle(20, 1)
	before, letter := query[string](s, `SELECT (to_jsonb(o) - 'epoch')::text || features || reasons FROM orders o ORDER BY id`),
		s.records("dead-letters")[0]
	s.copyRow("o1", "stray")
	s.exec(`DELETE FROM orders WHERE id IN ('o2', 'o3'); DELETE FROM dead_letters; UPDATE orders SET score = 7 WHERE id = 'o4'`)

	report := s.verify(1, n.overHTTP())
	assert.Equal(t, report, s.verify(1, s.program))
	named := report.named()
	assert.Len(t, named["window_surplus"], 2)
	delete(named, "window_surplus")
	assert.Equal(t, map[string][]string{
		"missing_row": {"o2", "o3"}, "wrong_verdict": {"o4"}, "unannounced_row": {"stray"}, "window_lacks_order": {"stray"},
		"wrong_counter": {"confirmed"}, "missing_dead_letter": {fmt.Sprintf("%s/%d@0", letter.Topic, letter.Partition)},
	}, named)
	assert.Regexp(t, `(?s)missing_row +o2 [^\n]*\n[^\n]*o4.*missing_row: 2 found, 0 repaired; run sluice verify --repair`,
		s.exits(1, s.program, "verify", "--limit=1"))

	s.verify(1, n.overHTTP(), "--repair")
	assert.Equal(t, map[string][]string{"wrong_verdict": {"o4"}}, s.verify(1, s.program).named())
	s.exec(`UPDATE orders SET score = 0 WHERE id = 'o4'`)
	assert.Equal(t, before, query[string](s,
		`SELECT (to_jsonb(o) - 'epoch')::text || features || reasons FROM orders o WHERE id <> 'stray' ORDER BY id`))
	n.settle(21, 1)
	assert.Equal(t, json.Number("22"), n.score(`"customer":"a","price":1`).Features["spent"])
	assert.Contains(t, s.exits(0, s.program, "verify"), "No differences")
}

func TestAWindowThatWasDeletedIsFoundAndRebuilt(t *testing.T) {
	s, n := running(t)
	n.score(`"id":"o","customer":"a","price":1,"ip":"203.0.113.7"`)
	redis := s.redisClient()
	logs, _, err := redis.ScanType(t.Context(), 0, "*", 1000, "string").Result()
	require.NoError(t, err)
	require.NoError(t, redis.Del(t.Context(), logs...).Err())
	assert.Equal(t, map[string][]string{"window_lacks_order": {"o", "o"}}, s.verify(1, s.program).named())
	s.verify(0, s.program, "--repair")
	assert.Equal(t, json.Number("2"), n.score(`"customer":"a","price":1,"ip":"203.0.113.7"`).Features["ip_orders"])
}

func TestRowsWhoseRecordsHaveExpiredAreNotDifferences(t *testing.T) {
	s, n := running(t)
	n.post("/orders/batch", lines(30, `{"customer":"c%d","price":1}`))
	n.settle(30, 0)
	admin := kadm.NewClient(s.kafka())
	ends, err := admin.ListEndOffsets(t.Context(), s.name("orders"), s.name("orders.decided"))
	require.NoError(t, err)
	_, err = admin.DeleteRecords(t.Context(), ends.Offsets())
	require.NoError(t, err)
	n.score(`"customer":"a","price":1`)
	assert.Equal(t, 1, s.verify(0, s.program).Checked["verdicts"])
}

// requireHeld waits until the node says in each way that it scores nothing.
func (n *node) requireHeld() {
	n.t.Helper()
	eventually(n.t, "the hold shows", func() bool {
		r, err := n.try(http.MethodGet, "/ready", "")
		return err == nil && r.status == http.StatusServiceUnavailable && strings.Contains(string(r.body), "sluice verify --repair") &&
			n.metric("sluice_scoring_held") == 1 && strings.Contains(n.Log(), `"level":"ERROR","msg":"scoring is held back`)
	})
}

// awaitRetries returns once orders have been tried more often than a bad one may be.
func (n *node) awaitRetries(orders float64) {
	const series = `sluice_handler_retries_total{handler="score"}`
	before := n.metric(series)
	eventually(n.t, "the orders have been tried", func() bool { return n.metric(series) > before+6*orders })
}

func TestAnEmptyDatabaseAgainstOldTopicsIsHeldAndRepaired(t *testing.T) {
	s, n := running(t)
	const order = `{"id":"o%d","customer":"é\u2028<","price":600.50,"currency":"eur","ip":"203.0.113.7",` +
		`"attributes":{"b":1e3,"a":"","c":true}}`
	n.post("/orders/batch", lines(40, order))
	n.settle(40, 0)
	const rows = `SELECT (to_jsonb(o) - 'epoch')::text || features || reasons FROM orders o WHERE id LIKE 'o%' ORDER BY id`
	before, verdicts := query[string](s, rows), s.verdicts()
	require.NoError(t, n.Stop())
	s.exec(`DROP SCHEMA public, audit, payments, notify, ledger CASCADE; CREATE SCHEMA public`)
	assert.Contains(t, s.exits(1, s.program, "verify"), "--repair fills it")
	s.key = s.newKey("admin")

	n = s.launch("serve")
	n.requireHeld()
	expect[orderJSON](n, 201, n.post("/orders", fmt.Sprintf(order, 7)))
	expect[orderJSON](n, 201, n.post("/orders", `{"id":"new","customer":"b","price":1,"ip":"203.0.113.7"}`))
	n.awaitRetries(2)
	assert.Equal(t, 40, s.verify(1, n.overHTTP()).Counts["missing_row"].Found)
	assert.Empty(t, query[string](s, `SELECT id FROM orders`))

	assert.Contains(t, s.verify(0, n.overHTTP(), "--repair").Notes[0], "rules versions [1] was lost")
	n.ready().settle(41, 0)
	assert.Zero(t, n.metric("sluice_scoring_held"))
	assert.Equal(t, before, query[string](s, rows))
	assert.Len(t, s.verdicts(), 41)
	assert.Subset(t, s.verdicts(), verdicts)
	scored := get[orderJSON](n, "/orders/new")
	assert.Equal(t, json.Number("41"), scored.Features["ip_orders"])
	assert.Equal(t, 2, scored.RulesVersion, "number 1 stays with the rules that were lost")
	n.cli("verify")
}

func TestARestoreIsNoticedBehindTheRepeatsOfARewind(t *testing.T) {
	s, n := running(t)
	n.score(`"id":"old","customer":"k","price":1`)
	n.score(`"id":"lost","customer":"k","price":1`)
	n.settle(2, 0)
	require.NoError(t, n.Stop())
	first := s.records("orders.decided")[0]
	repeats := make([]*kgo.Record, 3000)
	for i := range repeats {
		repeats[i] = &kgo.Record{Topic: first.Topic, Key: first.Key, Value: first.Value, Timestamp: first.Timestamp.Add(time.Minute)}
	}
	s.produce(repeats...)
	s.exec(`DELETE FROM orders WHERE id = 'lost'`)
	s.launch("serve").requireHeld()
}

func TestADatabaseThatComesBackOlderUnderARunningWorkerIsNoticed(t *testing.T) {
	t.Parallel()
	postgres := servers.OwnPostgres(t, servers.PostgresOptions{})
	s := newSystem(t, addresses{database: postgres.URL()})
	n := s.serve()
	first := n.score(`"id":"lost","customer":"a","price":1`)
	n.settle(1, 0)
	s.exec(`DELETE FROM orders; DELETE FROM order_counts; DELETE FROM order_claims`) // as a replica that lagged has it
	require.NoError(t, postgres.Stop())
	n.post("/orders", `{"id":"lost","customer":"a","price":1}`)
	n.awaitRetries(1)
	require.NoError(t, postgres.Start())
	n.requireHeld()
	s.verify(0, s.program, "--repair")
	n.ready().settle(1, 0)
	assert.Equal(t, first, get[orderJSON](n, "/orders/lost"))
	assert.Len(t, s.verdicts(), 1)
}
