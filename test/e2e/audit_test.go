package e2e

import (
	"fmt"
	"testing"
	"time"

	json "github.com/go-json-experiment/json/v1"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

type auditJSON struct {
	At            time.Time
	Actor, Action string
	Subjects      []string
	Detail        json.RawMessage
}

func (n *node) trail(query string) (actions []string) {
	for page := (pageJSON[auditJSON]{NextCursor: "first"}); page.NextCursor != ""; {
		if actions == nil {
			page.NextCursor = ""
		}
		page = get[pageJSON[auditJSON]](n, "/audit?limit=3&"+query+"&cursor="+page.NextCursor)
		for _, e := range page.Items {
			actions = append([]string{e.Action}, actions...)
		}
	}
	return actions
}

func TestEachChangeIsAuditedIfAndOnlyIfItCommits(t *testing.T) {
	t.Parallel()
	s := newSystem(t, addresses{})
	n := s.serve("--roles=api,score,dead-letters")
	n.score(`"id":"o","customer":"a","price":2000`)
	s.produce(record("k", "bad"))
	n.settle(1, 1)
	n.fund("a", "USD", "5")
	n.fund("b", "USD", "5")
	rules, _ := json.Marshal(countingRules + "# changed\n")
	letter := fmt.Sprint("/dead-letters/", n.letters("")[0].ID)
	changes := [][2]string{
		{"/wallets/transfer", `{"from":"a","to":"b","amount":1}`},
		{"/orders/o/review", `{"decision":"approve","by":"analyst"}`}, {"/orders/o/label", `{"fraud":true}`},
		{"/rules", `{"source":` + string(rules) + `}`}, {"/rules/rollback", ""},
		{"/lists", `{"entries":[{"list":"block","field":"card","value":"c"}]}`}, {"/lists/remove", `{"entries":[{"field":"card","value":"c"}]}`},
		{letter + "/discard", ""}, {letter + "/replay", ""},
	}
	const state = `SELECT (SELECT sum(balance) FILTER (WHERE id = 'a') FROM payments.wallets) || (SELECT status FROM orders)
		|| (SELECT count(*) FROM labels)
		|| (SELECT rules_version FROM scoring_state) || (SELECT version FROM list_state) || (SELECT state || replays FROM dead_letters)`
	for _, change := range changes {
		before := query[string](s, state)
		s.exec(`ALTER TABLE outbox ADD CONSTRAINT refuse CHECK (payload->>'topic' <> '@audit') NOT VALID`)
		assert.GreaterOrEqual(t, n.post(change[0], change[1]).status, 400)
		assert.Equal(t, before, query[string](s, state), "%s went through without its event", change[0])
		s.exec(`ALTER TABLE outbox DROP CONSTRAINT refuse`)
		expect[struct{}](n, 200, n.post(change[0], change[1]))
	}
	expect[struct{}](n, 200, n.post("/orders/o/label", `{"fraud":true}`)) // a repeat is no change

	assert.Empty(t, n.trail(""), "no worker has run yet")
	s.serve("--roles=audit")
	s.awaitCount(13, "audit.events")
	assert.Equal(t, []string{
		"rules.apply", "key.create", "wallet.deposit", "wallet.deposit", "wallet.transfer", "order.review", "order.label",
		"rules.apply", "rules.rollback",
		"lists.add", "lists.remove", "dead-letter.discard", "dead-letter.replay",
	}, n.trail(""))
	assert.Empty(t, n.trail("actor=analyst"), "a caller cannot choose its name")
	assert.Equal(t, []string{"order.review", "order.label"}, n.trail("subject=order:o"))
	assert.Equal(t, []string{"wallet.deposit", "wallet.transfer"},
		n.trail("subject=wallet:b&actor="+get[struct{ Name string }](n, "/session").Name))
	added := get[pageJSON[auditJSON]](n, "/audit?action=lists.add").Items[0]
	assert.JSONEq(t, `{"block":1,"changed":1}`, string(added.Detail))
	assert.Len(t, n.trail("since="+added.At.Format(time.RFC3339Nano)), 4)
	assert.Len(t, n.trail("until="+added.At.Format(time.RFC3339Nano)), 9)
	for _, sql := range []string{`UPDATE audit.events SET actor = 'x'`, `DELETE FROM audit.events`, `TRUNCATE audit.subjects`} {
		_, err := s.db.Exec(sql)
		require.ErrorContains(t, err, "append-only")
	}
}
