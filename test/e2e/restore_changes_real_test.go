//go:build real

package e2e

import (
	"errors"
	"fmt"
	"net/http"
	"path/filepath"
	"strings"
	"testing"
	"time"

	json "github.com/go-json-experiment/json/v1"
	"github.com/google/uuid"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"sluice/handlers/audit"
)

// flush waits until every change has been sent to Kafka, and read from it.
func (s *system) flush() {
	eventually(s.T, "the outbox is empty", func() bool { return s.count("outbox") == 0 })
	s.awaitNoLag()
}

// backUp returns a function that stops a node, if given one, and puts the database back as it is now.
func (s *system) backUp() (restore func(*node)) {
	s.flush() // or a change from before the backup could be missing from its audit trail, and count as lost
	backup := filepath.Join(s.dir, "sluice.dump")
	s.tool("pg_dump", "--format=custom", "--file="+backup, s.database)
	return func(n *node) {
		s.flush()
		if n != nil {
			require.NoError(s, n.Stop())
		}
		s.dropTables()
		s.tool("pg_restore", "--single-transaction", "--no-owner", "--dbname="+s.database, backup)
	}
}

// dropTables empties the database. It locks the tables one by one, so it tries again after a deadlock with a running process.
func (s *system) dropTables() {
	const deadlockDetected = "40P01"
	eventually(s.T, "the tables are dropped", func() bool {
		_, err := s.db.ExecContext(s.Context(), `DROP SCHEMA public, audit, payments, notify, ledger CASCADE; CREATE SCHEMA public`)
		if pgErr, ok := errors.AsType[*pgconn.PgError](err); ok && pgErr.Code == deadlockDetected {
			return false
		}
		require.NoError(s, err)
		return true
	})
}

func (n *node) statusWith(key string) int {
	req, err := http.NewRequestWithContext(n.t.Context(), http.MethodGet, n.URL+"/session", nil)
	require.NoError(n.t, err)
	req.Header.Set("Authorization", "Bearer "+key)
	resp, err := httpClient.Do(req)
	require.NoError(n.t, err)
	require.NoError(n.t, resp.Body.Close())
	return resp.StatusCode
}

func (n *node) revoke(key string) { n.cli("keys", "revoke", strings.Split(key, "_")[1]) }

const (
	listsSQL = `SELECT concat_ws(' ', list, field, value, nullif(note, ''), extract(year FROM expires_at))
		FROM list_entries WHERE list > '' ORDER BY 1`
	feedbackSQL = `SELECT (order_id, reference, fraud, known_at, given_at)::text FROM labels
		UNION ALL SELECT (order_id, result, reference, code, at)::text FROM outcomes ORDER BY 1`
)

func TestARestoreThatLosesNoOrderLosesNoChangeEither(t *testing.T) {
	s, n := running(t)
	n.applyRules(feedbackRules)
	leaked := s.newKey("admin")
	n.addEndpoint(200, `"payment.refused"`)
	n.cli("lists", "add", "block", "device", "forgiven", "blocked-again")
	for _, id := range []string{"disputed", "corrected", "unchanged"} {
		n.score(`"id":%q,"customer":"a","merchant":"m","price":1`, id)
	}
	n.score(`"id":"waiting","customer":"a","price":1000`)
	n.tell("/orders/unchanged/label", `{"fraud":false}`)
	s.produce(record("k", "not an order"))
	n.settle(4, 1)
	restore := s.backUp()

	n.revoke(leaked)
	n.revoke(s.newKey("analyst"))
	expect[json.RawMessage](n, http.StatusOK, n.do(http.MethodDelete, "/webhooks/1", ""))
	n.tell("/lists", `{"entries":[{"list":"block","field":"card","value":"stolen","note":"secret-note","expires_at":"2100-06-01T00:00:00Z"},
		{"list":"allow","field":"customer","value":"vip"},{"list":"block","field":"device","value":"unblocked-again"}]}`)
	n.cli("lists", "remove", "device", "forgiven", "blocked-again")
	n.tell("/orders/disputed/outcome", `{"result":"authorized","reference":"ch_1","code":"secret-code"}`)
	n.tell("/orders/corrected/outcome", `{"result":"refused"}`)
	n.tell("/orders/waiting/outcome", `{"result":"refunded"}`)
	known := daysAgo(1)
	n.tell("/labels", `{"labels":[`+lines(3000, `{"reference":"ch_%d","fraud":true},`)+`
		{"id":"corrected","fraud":true,"known_at":"`+known+`"},{"id":"unchanged","fraud":true}]}`)
	n.cli("dlq", "discard", "--all")
	n.cli("keys", "create", "--role=ingest", "--name=newer")
	n.fund("a", "USD", "12.34")
	feedback := query[string](s, feedbackSQL)
	restore(n)
	for _, r := range s.records("audit") {
		assert.NotContains(t, string(r.Value), "secret-")
	}

	n = s.launch("serve")
	n.requireHeld()
	assert.Equal(t, http.StatusUnauthorized, n.statusWith(leaked))
	assert.Contains(t, expect[problemJSON](n, 409, n.post("/orders/waiting/review", `{"decision":"approve"}`)).Detail, "verify --repair")
	// What is done since the restore stands, also where it changes nothing in the restored database.
	n.cli("lists", "add", "block", "device", "blocked-again")
	n.cli("lists", "remove", "device", "unblocked-again")
	n.tell("/orders/corrected/outcome", `{"result":"authorized"}`)
	n.tell("/labels", `{"labels":[{"id":"corrected","fraud":false,"known_at":"`+known+`"},{"id":"unchanged","fraud":false}]}`)

	forget := func() {
		require.NoError(t, audit.NewTrail(s.db).ForgetOldKeys(t.Context(), time.Now().AddDate(0, 0, 9)))
	}
	forget() // which must wait for the repair
	found, repaired := s.verify(1, s.program), s.verify(0, s.program, "--repair")
	assert.Equal(t, found.named(), repaired.named())
	assert.Equal(t, 10, found.Counts["missing_change"].Found)
	require.Len(t, repaired.Notes, 3)
	assert.Regexp(t, `(?s)ewind.*key:newer: the key is lost.*wallet.deposit.*12.34`, strings.Join(repaired.Notes, "\n"))
	again := s.verify(0, s.program, "--repair")
	assert.Empty(t, again.Differences)
	assert.Empty(t, again.Notes)

	n.ready()
	assert.Equal(t, []string{"allow customer vip", "block card stolen secret-note 2100", "block device blocked-again"},
		query[string](s, listsSQL))
	assert.Subset(t, query[string](s, feedbackSQL), feedback)
	assert.Len(t, query[string](s, feedbackSQL), len(feedback)+3)
	next := n.score(`"customer":"b","merchant":"m","card":"stolen","price":1`)
	assert.Equal(t, "declined, frauds 1, refusals 0",
		fmt.Sprint(next.Status, ", frauds ", next.Features["frauds"], ", refusals ", next.Features["refusals"]))
	assert.Zero(t, s.count(`notify.endpoints WHERE removed_at IS NULL`))
	assert.Equal(t, []string{"discarded"}, query[string](s, `SELECT state FROM dead_letters`))
	assert.Len(t, n.trail("action=key.revoke"), 2)
	assert.NotContains(t, s.serve().Log(), "ERROR", "no restore is noticed twice")

	cipher := func() audit.Cipher {
		c, err := audit.LoadCipher(t.Context(), s.db)
		require.NoError(t, err)
		return c
	}
	encrypted := cipher().Encrypt("secret")
	forget()
	_, readable := cipher().Decrypt(encrypted)
	assert.False(t, readable)
}

func TestARestoreUnderARunningAPIIsNoticed(t *testing.T) {
	t.Parallel()
	s := newSystem(t, addresses{})
	n := s.serve("--roles=api,audit")
	leaked := s.newKey("admin")
	restore := s.backUp()
	n.revoke(leaked)
	restore(nil)
	eventually(t, "scoring is held", func() bool { return query[bool](s, `SELECT awaiting_repair()`)[0] })
	assert.Equal(t, http.StatusUnauthorized, n.statusWith(leaked))
	assert.Equal(t, 1, s.count(`api_keys WHERE revoked_at IS NOT NULL`))
}

func TestARepairKeepsErasedAndExpiredDataOut(t *testing.T) {
	t.Parallel()
	s := newSystem(t, addresses{})
	n := s.serve(byWallet)
	n.score(`"id":"expired","customer":"secret-buyer","price":1,"history":true,"created_at":"2020-01-01T00:00:00Z"`)
	s.age()
	s.drop("orders", "orders.decided")
	n.fund("zelda@example.org", "USD", "1005")
	n.score(`"id":"older",%s,"price":1000`, personal)
	n.tell("/orders/older/outcome", `{"result":"authorized","reference":"secret-older"}`)
	s.produce(record("k", `{"customer":"zelda@example.org","product":"secret-older`))
	n.settle(2, 1)
	restore := s.backUp()

	n.tell("/orders/older/review", `{"decision":"approve","note":"secret-note"}`)
	n.paid("older")
	n.fund("zelda@example.org", "USD", "10")
	n.score(`"id":"newer",%s,"price":10`, personal)
	n.paid("newer")
	n.tell("/orders/newer/outcome", `{"result":"authorized","reference":"secret-newer"}`)
	n.tell("/orders/newer/label", `{"fraud":true}`)
	s.produce(record("k", `{"customer":"zelda@example.org","product":"secret-newer`), record("k", "someone else's"))
	n.settle(3, 3)
	s.awaitNoLag()
	n.cli("erase", "--customer=zelda@example.org", "--yes")
	assert.Equal(t, 1, n.erasure(0, "expire", "--older-than=100d", "--yes").Orders)
	const erased = `SELECT (to_jsonb(o) - 'epoch')::text FROM orders o
		UNION ALL SELECT (order_id, customer, status)::text FROM payments.charges
		UNION ALL SELECT (topic, partition, "offset", state, erased, payload)::text FROM dead_letters ORDER BY 1`
	before := query[string](s, erased)
	restore(n)

	// The repair may not even store her data for a moment.
	s.exec(`ALTER TABLE orders ADD CHECK (id = 'older' OR id = 'expired' OR customer = '');
		ALTER TABLE orders ADD CHECK (review::text NOT LIKE '%secret%');
		ALTER TABLE dead_letters ADD CHECK (id = 1 OR position('secret' IN payload) = 0)`)
	assert.Equal(t, 1, s.verify(1, s.program, "--repair").Counts["missing_debit"].Repaired, "the deposit for the other is lost")
	assert.Empty(t, s.tablesWith("secret-"))
	assert.Zero(t, s.count("labels"))

	n = s.serve(byWallet)
	n.fund("zelda@example.org", "USD", "10")
	s.verify(0, s.program, "--repair")
	assert.Equal(t, "5", n.balance("zelda@example.org"))
	assert.Equal(t, before, query[string](s, erased))
	assert.Empty(t, s.verify(0, s.program).Differences)
}

func TestARepairReadsTheFirstReleasesAuditEvents(t *testing.T) {
	s, n := running(t)
	leaked := s.newKey("admin")
	n.cli("lists", "add", "block", "device", "forgiven")
	n.score(`"id":"hers",%s,"price":1`, personal)
	s.produce(record("k", "secret-payload"))
	n.settle(1, 1)
	restore := s.backUp()
	for _, event := range []string{
		`"key.revoke","subjects":["key:k"],"detail":{"id":"` + strings.Split(leaked, "_")[1] + `","revoked_at":"2026-01-01T00:00:00Z"}`,
		`"lists.add","subjects":["card:stolen"],"more_subjects":7,"detail":{"block":8,"changed":8}`,
		`"lists.add","subjects":["customer:vip"],"detail":{"allow":1,"changed":1}`,
		`"lists.remove","subjects":["device:forgiven"],"detail":{"changed":1}`,
		`"order.label","subjects":["reference:ch_1","order:good"],"detail":{"fraud":1,"genuine":1,"stored":2,"unchanged":0,"unmatched":2}`,
		`"dead-letter.erase","subjects":["dead-letter:1"],"detail":{"count":1}`,
		`"order.erase","subjects":["order:hers"],"detail":{"count":1}`,
		`"order.expire","subjects":[],"detail":{"count":5}`,
	} {
		value := fmt.Appendf(nil, `{"id":%q,"at":%q,"actor":"ops","action":%s}`,
			uuid.Must(uuid.NewV7()), time.Now().Format(time.RFC3339Nano), event)
		s.produce(&kgo.Record{Topic: s.name("audit"), Value: value})
	}
	s.flush()
	assert.Equal(t, map[string][]string{"missing_change": {"key:k", "order:hers"}}, s.verify(1, s.program).named(),
		"events in the trail count as applied, unless a key or an order shows otherwise")
	restore(n)

	n = s.launch("serve")
	n.requireHeld()
	assert.Equal(t, http.StatusUnauthorized, n.statusWith(leaked))
	notes := strings.Join(s.verify(0, s.program, "--repair").Notes, "\n")
	assert.Regexp(t, `(?s)the 7 that the event does not name.*1 allowed and 0 blocked.*known_at.*sluice expire again`, notes)
	assert.Equal(t, []string{"block card stolen"}, query[string](s, listsSQL))
	assert.Equal(t, []string{"ch_1 t", "good f"},
		query[string](s, `SELECT concat_ws(' ', order_id, reference, fraud) FROM labels ORDER BY 1`))
	assert.Empty(t, s.tablesWith("secret-"))
	assert.Empty(t, s.verify(0, s.program).Differences)
}

func TestARepairHoldsThePaymentsThatNoTopicBringsBack(t *testing.T) {
	t.Parallel()
	s := newSystem(t, addresses{})
	n := s.serve(byWallet, "--payment-max-wait=1ns") // so it is held, which is not announced
	restore := s.backUp()
	n.score(`"id":"owed","customer":"a","price":1`)
	s.awaitCount(1, `payments.charges WHERE status = 'held'`)
	restore(n)
	s.verify(0, s.program, "--repair")
	assert.Equal(t, []string{"owed held"}, query[string](s, `SELECT order_id || ' ' || status FROM payments.charges`))
}

func TestNoPaymentIsResolvedBeforeTheRepair(t *testing.T) {
	t.Parallel()
	s := newSystem(t, addresses{})
	flags := []string{byWallet, "--payment-max-wait=1ns"}
	n := s.serve(flags...)
	n.score(`"id":"owed","customer":"a","price":1`)
	s.awaitCount(1, `payments.charges WHERE status = 'held'`)
	restore := s.backUp()
	n.cli("payments", "resolve", "completed", "owed")
	restore(n)

	n = s.launch(append([]string{"serve"}, flags...)...)
	eventually(t, "scoring is held", func() bool {
		r, err := n.try(http.MethodGet, "/ready", "")
		return err == nil && strings.Contains(string(r.body), "held back")
	})
	assert.Equal(t, http.StatusConflict, n.post("/payments/owed/resolve", `{"decision":"refused"}`).status)
	assert.Equal(t, http.StatusConflict, n.post("/payments/resolve", `{"decision":"refused","order_ids":["owed"]}`).status)
	s.verify(0, s.program, "--repair")
	assert.Equal(t, []string{"completed"}, query[string](s, `SELECT status FROM payments.charges`))
}

func TestARepairAcknowledgesALossAgain(t *testing.T) {
	t.Parallel()
	s := newSystem(t, addresses{})
	api := s.serve("--roles=api")
	s.produceOrders(1)
	s.deleteRecords("orders")
	eventually(t, "the loss is recorded", func() bool { return api.lost("order-processors") == 1 })
	require.NoError(t, api.Stop())
	n := s.serve()
	restore := s.backUp()
	n.cli("losses", "acknowledge", "--all", "--note=sent again")
	restore(n)
	s.verify(0, s.program, "--repair")
	assert.Equal(t, []string{"sent again"}, query[string](s, `SELECT note FROM losses WHERE acknowledged_at IS NOT NULL`))
}
