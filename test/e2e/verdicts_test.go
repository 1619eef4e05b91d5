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
)

// withBuiltinRules returns a new system and one process that was given no rules.
func withBuiltinRules(t *testing.T) (*system, *node) {
	t.Helper()
	t.Parallel()
	s := newSystem(t, addresses{})
	s.program = s.program.With("SLUICE_RULES=")
	return s, s.serve()
}

func timeAgo(d time.Duration) string { return time.Now().Add(-d).Format(time.RFC3339Nano) }

func TestBuiltinRulesLearnOnlyFromOrdersThatWentThrough(t *testing.T) {
	s, n := withBuiltinRules(t)
	pay := func(customer string, price int, device string) orderJSON {
		return n.score(`"customer":%q,"price":%d,"device":%q`, customer, price, device)
	}

	require.Equal(t, "confirmed", pay("Bob", 40, "d1").Verdict)
	for try := range 4 {
		takeover := pay("Bob", 900, "d2")
		assert.Equal(t, "declined", takeover.Verdict, "try %d", try+1)
		assert.EqualValues(t, "40", takeover.Features["usual_amount"])
	}
	require.NoError(t, s.redisClient().FlushAll(t.Context()).Err())
	assert.Equal(t, "declined", pay("Bob", 900, "d2").Verdict, "after a rebuild")
	assert.Equal(t, "confirmed", pay("Bob", 200, "d1").Verdict, "the owner goes on shopping")

	pay("Cy", 40, "c1")
	require.Equal(t, "confirmed", pay("Cy", 1, "c2").Verdict)
	assert.Equal(t, "review", pay("Cy", 200, "c2").Verdict, "a small order just before earns a device no trust")
	assert.Equal(t, "confirmed", pay("Cy", 200, "c1").Verdict, "the customer's first device needs no time")

	n.score(`"customer":"Di","price":40,"device":"i1","history":true,"created_at":%q`, daysAgo(9))
	n.score(`"customer":"Di","price":40,"device":"i2","history":true,"created_at":%q`, daysAgo(3))
	assert.Equal(t, "confirmed", pay("Di", 200, "i2").Verdict, "a device that has paid for days is trusted")
	n.score(`"customer":"Di","price":1,"device":"i3","created_at":%q`, timeAgo(24*time.Hour-time.Minute))
	assert.Equal(t, "review", n.score(`"customer":"Di","price":400,"device":"i3","created_at":%q`, timeAgo(-2*time.Minute)).Verdict,
		"a backdated order earns a device no trust")

	pay("Ed", 40, "e1")
	refused := pay("Ed", 110, "e1")
	n.tell("/orders/"+refused.ID+"/outcome", `{"result":"refused"}`)
	held := pay("Ed", 200, "e2")
	require.Equal(t, "review", held.Verdict)
	assert.EqualValues(t, "40", held.Features["usual_amount"], "the processor refused the second")
	n.tell("/orders/"+held.ID+"/review", `{"decision":"approve"}`)
	assert.EqualValues(t, "120", pay("Ed", 10, "e1").Features["usual_amount"], "an approved order went through")

	// A checkout authorizes an order in review, and holds back only the capture.
	pay("Fay", 40, "f1")
	n.tell("/orders/"+pay("Fay", 350, "f2").ID+"/outcome", `{"result":"authorized"}`)
	assert.Equal(t, "review", pay("Fay", 350, "f2").Verdict, "an authorization approves nothing")

	n.score(`"customer":"Gil","price":40,"device":"g1","history":true,"created_at":%q`, daysAgo(5))
	fraud := n.score(`"customer":"Gil","price":900,"device":"g2","history":true,"created_at":%q`, daysAgo(3))
	n.tell("/orders/"+fraud.ID+"/label", `{"fraud":true}`)
	assert.Equal(t, "declined", pay("Gil", 900, "g2").Verdict, "a known fraud teaches nothing")

	pay("Hal", 40, "h1")
	for range 3 {
		pay("Hal", 0, "h1")
	}
	assert.EqualValues(t, "40", pay("Hal", 10, "h1").Features["usual_amount"], "nor does a free order")
}

func TestBackdatingDoesNotSlipPastTheBuiltinRules(t *testing.T) {
	_, n := withBuiltinRules(t)
	attacks := 0
	confirmed := func(age func(i int) time.Duration) (count int) {
		attacks++
		for i := range 30 {
			o := n.score(`"customer":"c%[1]d-%[2]d","card":"k%[1]d-%[2]d","price":1,"device":"d%[1]d","ip":"203.0.113.%[1]d","created_at":%[3]q`,
				attacks, i, timeAgo(age(i)))
			if o.Verdict == "confirmed" {
				count++
			}
		}
		return count
	}
	const year = 365 * 24 * time.Hour
	assert.Equal(t, 3, confirmed(func(int) time.Duration { return 0 }), "in time order")
	assert.Equal(t, 3, confirmed(func(i int) time.Duration { return time.Duration(i) * 6 * time.Second }), "each 6 s before the last")
	assert.Equal(t, 3, confirmed(func(i int) time.Duration { return time.Duration(i) * 45 * time.Minute }), "spread over a day")
	assert.Zero(t, confirmed(func(i int) time.Duration { return time.Duration(i+1) * year / 4 }), "years ago")
}

func TestArrivalIsWhenKafkaFirstTookTheOrder(t *testing.T) {
	s, n := withBuiltinRules(t)
	type arrival struct {
		Verdict   string
		ArrivedAt time.Time `json:"arrived_at"`
	}
	// These waited in Kafka for three days, as they would in an outage.
	then := time.Now().Add(-72 * time.Hour).Truncate(time.Millisecond).UTC()
	payload := func(id, price string, created time.Time) string {
		return fmt.Sprintf(`{"id":%[1]q,"customer":%[1]q,"price":%s,"created_at":%q}`, id, price, created.Format(time.RFC3339Nano))
	}
	for id, value := range map[string]string{
		"waited": payload("waited", "5", then), "stale": payload("stale", "5", then.Add(-25*time.Hour)), "broken": payload("broken", "-5", then),
	} {
		r := record(id, value)
		r.Timestamp = then
		s.produce(r)
	}
	n.settle(2, 1)
	n.cli("dlq", "replay", fmt.Sprint(n.letters("")[0].ID), "--payload", s.file("mended.json", payload("broken", "5", then)))
	n.settle(3, 0)
	assert.Equal(t, arrival{"confirmed", then}, get[arrival](n, "/orders/waited"))
	assert.Equal(t, arrival{"confirmed", then}, get[arrival](n, "/orders/broken"), "a replay")
	assert.Equal(t, arrival{"review", then}, get[arrival](n, "/orders/stale"))
	assert.Equal(t, "confirmed", n.score(`"customer":"old","price":5,"history":true,"created_at":%q`, daysAgo(400)).Verdict)

	features := s.file("features.csv", "")
	n.cli("backtest", "--rules", "../../handlers/scoring/rules/builtin.yaml", "--features", features)
	for id, verdict := range map[string]string{"waited": "confirmed", "broken": "confirmed", "stale": "review"} {
		assert.Regexp(t, `(?m)^`+id+`,[^,]+,5,0,`+verdict+`,`, textOf(t, features), "a backtest")
	}
	n.cli("verify")
}

func TestTheStrictestResultWins(t *testing.T) {
	_, n := running(t)
	n.applyRules(`
rules:
  - {name: large, when: amount >= 1000, points: 200}
  - {name: look, when: amount >= 100, action: review}
  - {name: staff, when: customer == "staff", action: allow}
thresholds: {review: 50, decline: 100}`)
	n.cli("lists", "add", "allow", "email", "vip@example.com")
	n.cli("lists", "add", "block", "card", "stolen")
	for members, want := range map[string]string{
		`"customer":"a","price":100`:                                         "review",
		`"customer":"a","price":1000`:                                        "declined",
		`"customer":"staff","price":1000`:                                    "confirmed",
		`"customer":"a","price":1000,"email":"vip@example.com"`:              "confirmed",
		`"customer":"a","price":1,"email":"vip@example.com","card":"stolen"`: "declined",
		`"customer":"staff","price":1,"card":"stolen"`:                       "declined",
	} {
		assert.Equal(t, want, n.score("%s", members).Verdict, members)
	}
}

func TestRollbackReturnsToTheVersionThatWasLiveBefore(t *testing.T) {
	_, n := running(t)
	apply := func(points int) { n.applyRules(fmt.Sprintf("rules: [{name: r, when: true, points: %d}]", points)) }
	back := func(body string) int {
		return expect[versionJSON](n, http.StatusOK, n.post("/rules/rollback", body)).Version
	}
	apply(2)
	apply(3)
	require.Equal(t, 2, back(""))
	apply(4)
	assert.Equal(t, 2, back(""), "3 was rolled back, and must not return")
	assert.Equal(t, 4, back(`{"to":4}`))
	assert.Equal(t, 2, back(""))
	assert.Equal(t, 1, back(""))
	assert.Equal(t, http.StatusConflict, n.post("/rules/rollback", "").status)
}

func TestAVerdictFitsInKafkaHoweverMuchItsRulesRead(t *testing.T) {
	_, n := running(t)
	source := "features: {copy: {expr: product}}\nrules:\n"
	for i := range 17 {
		source += fmt.Sprintf("  - {name: r%d, when: product contains \"x\", points: 1}\n", i)
	}
	n.applyRules(source)
	product := strings.Repeat("x", 62_000)
	var reply struct {
		Product string
		Score   int
		Reasons []struct{ Values struct{ Product string } }
	}
	require.NoError(t, json.Unmarshal(n.post("/orders", fmt.Sprintf(`{"customer":"a","price":1,"product":%q}`, product), wait).body, &reply))
	assert.Equal(t, 17, reply.Score)
	assert.Len(t, reply.Product, len(product))
	require.Len(t, reply.Reasons, 17)
	require.Equal(t, 256+len("…"), len(reply.Reasons[16].Values.Product))
	n.settle(1, 0)
	n.cli("verify")
}

func TestANewRateCountsTheOrdersThatHadNone(t *testing.T) {
	_, n := running(t)
	require.Equal(t, "review", n.score(`"customer":"a","price":1000,"currency":"SEK"`).Verdict)
	n.applyRules(strings.Replace(countingRules, "EUR: 2", "EUR: 2, SEK: 0.1", 1))
	assert.EqualValues(t, "101", n.score(`"customer":"a","price":1`).Features["spent"])
}

func TestTheFraudRateCountsYoungOrders(t *testing.T) {
	_, n := running(t)
	n.applyRules("features: {rate: {by: merchant, window: 30d, agg: fraud_rate}}")
	n.post("/orders/batch", lines(200, `{"id":"o%[1]d","customer":"c%[1]d","merchant":"m","price":1}`), wait)
	n.tell("/orders/o7/label", `{"fraud":true}`)
	assert.EqualValues(t, "0.005", n.score(`"customer":"a","merchant":"m","price":1`).Features["rate"])
}

func TestAllowingOneSpellingLiftsNoBlockUnasked(t *testing.T) {
	s, n := running(t)
	verdict := func(email string) string { return n.score(`"customer":"a","price":1,"email":%q`, email).Verdict }
	n.cli("lists", "add", "block", "email", "thief@example.com")
	assert.Contains(t, s.exits(1, n.program, "lists", "add", "allow", "email", "thief+x@example.com"),
		"would lift the block on thief@example.com")
	for _, email := range []string{"thief@example.com", "thief+x@example.com", "mailto:thief@example.com", "thief@example.com,"} {
		assert.Equal(t, "declined", verdict(email), email)
	}
	assert.Contains(t, n.tell("/lists", `{"entries":[{"list":"block","field":"email","value":"dup@gmail.com"},
		{"list":"allow","field":"email","value":"d.up@gmail.com"}]}`), "would lift the block")
	assert.Equal(t, "declined", verdict("dup@gmail.com"))
	n.cli("lists", "add", "allow", "email", "thief+x@example.com", "--yes")
	assert.Equal(t, "confirmed", verdict("thief+x@example.com"))
}

func TestALabelDatedInTheFutureCanBeCorrected(t *testing.T) {
	_, n := running(t)
	n.score(`"id":"x","customer":"a","price":1000`)
	n.tell("/orders/x/label", fmt.Sprintf(`{"fraud":true,"known_at":%q}`, daysAgo(-400)))
	assert.Equal(t, http.StatusConflict, n.post("/orders/x/review", `{"decision":"approve"}`).status)
	n.tell("/orders/x/label", `{"fraud":false}`)
	n.tell("/orders/x/review", `{"decision":"approve"}`)
}
