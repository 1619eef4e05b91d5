package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	json "github.com/go-json-experiment/json/v1"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const byWallet = "--payment-provider=wallet"

type paymentJSON struct {
	Status, Provider, Code, Reference string
	Amount                            json.Number
}

// paid waits until the order shows its payment.
func (n *node) paid(id string) (p paymentJSON) {
	n.t.Helper()
	eventually(n.t, id+" shows a payment", func() bool {
		p = get[struct{ Payment paymentJSON }](n, "/orders/"+id).Payment
		return p.Status != ""
	})
	return p
}

// ownGroups lists the system's groups that have read anything.
func (s *system) ownGroups() (groups []groupJSON) {
	var page pageJSON[groupJSON]
	require.NoError(s, json.Unmarshal([]byte(s.exits(0, s.kafkaOnly(), "groups", "--json")), &page))
	for _, g := range page.Items {
		if g.Own && len(g.Partitions) > 0 && !strings.HasSuffix(g.Name, ".replays") && !strings.HasSuffix(g.Name, ".dead-letters") {
			groups = append(groups, g)
		}
	}
	return groups
}

func (s *system) awaitNoLag() {
	eventually(s.T, "no group lags", func() bool {
		lag := 0
		for _, g := range s.ownGroups() {
			lag += g.Lag
		}
		return lag == 0
	})
}

func TestOnlyLiveOrdersConfirmedUnderAProviderAreChargedAndOnlyOnce(t *testing.T) {
	s, n := running(t)
	n.fund("a", "USD", "2500")
	n.fund("euro", "EUR", "100")
	n.score(`"id":"before","customer":"a","price":1`)
	n.score(`"id":"approved","customer":"a","price":2000`)
	require.NoError(t, n.Stop())
	assert.NotContains(t, n.Log(), `"group":"`+s.name("order-processors.payments"), "without a provider, verdicts are not read")

	n = s.serve(byWallet)
	hook := n.addEndpoint(200, "")
	n.cli("import", s.file("history.csv", "created_at,customer,price\n2020-01-01,a,7\n"))
	for _, members := range []string{
		`"history","customer":"a","price":3,"history":true`, `"declined","customer":"a","price":5000`, `"waiting","customer":"a","price":1000`,
		`"plain","customer":"a","price":10.25,"quantity":2`, `"poor","customer":"a","price":999`, `"stranger","customer":"z","price":1`,
		`"foreign","customer":"euro","price":1`, `"free","customer":"z","price":0`,
	} {
		if n.score(`"id":%s`, members).ID == "plain" {
			expect[orderJSON](n, 200, n.post("/orders/approved/review", `{"decision":"approve"}`))
			assert.Equal(t, "completed", n.paid("approved").Status)
		}
	}
	assert.Equal(t, json.Number("20.5"), n.paid("plain").Amount)
	for id, code := range map[string]string{
		"plain": "", "free": "", "poor": "insufficient_funds", "stranger": "no_wallet", "foreign": "wrong_currency",
	} {
		assert.Equal(t, code, n.paid(id).Code, id)
	}
	events, requests := hook.await(t, 7+1+6)
	assert.Subset(t, events, []string{"approved order.reviewed", "approved payment.completed", "poor payment.refused",
		"declined order.scored"})
	s.awaitCount(14, `notify.deliveries WHERE state = 'delivered'`)
	s.awaitNoLag()
	require.NoError(t, n.Stop())
	assert.Equal(t, 6, strings.Count(n.Log(), "confirmation: payment"))

	audited, groups := s.count("audit.events"), s.ownGroups()
	assert.Len(t, groups, 6)
	for _, g := range groups {
		s.exits(0, s.kafkaOnly(), "groups", "seek", g.Name, "--to=start")
	}
	require.NoError(t, s.redisClient().FlushAll(t.Context()).Err())
	n = s.serve(byWallet)
	s.awaitNoLag()
	assert.Greater(t, len(s.records("payments")), 6, "the rewind did reach payments")
	assert.Equal(t, "479.5", n.balance("a"))
	assert.Equal(t, []int{6, 14, audited}, []int{s.count("payments.charges"), s.count("notify.deliveries"), s.count("audit.events")})
	_, later := hook.await(t, 0)
	assert.Equal(t, requests, later)
	assert.NotContains(t, n.Log(), "confirmation: payment")
	assert.Empty(t, n.letters(""))
	s.verify(0, s.program)

	// Charging is switched off for a while, and on again.
	require.NoError(t, n.Stop())
	n = s.serve("--payment-provider=none")
	n.score(`"id":"meanwhile","customer":"a","price":1`)
	require.NoError(t, n.Stop())
	n = s.serve(byWallet)
	n.score(`"id":"after","customer":"a","price":0.5`)
	n.paid("after")
	assert.Equal(t, "479", n.balance("a"))
}

func TestAnUnknownOutcomeIsAskedAgainAndThenHeld(t *testing.T) {
	t.Parallel()
	var mu sync.Mutex
	keys := map[string][]string{}
	provider := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var charge struct {
			OrderID string `json:"order_id"`
			Amount  string
		}
		assert.NoError(t, json.NewDecoder(r.Body).Decode(&charge))
		assert.Equal(t, []string{"Bearer hush", "1.5"}, []string{r.Header.Get("Authorization"), charge.Amount})
		mu.Lock()
		keys[charge.OrderID] = append(keys[charge.OrderID], r.Header.Get("Idempotency-Key"))
		first := len(keys[charge.OrderID]) == 1
		mu.Unlock()
		switch id := charge.OrderID; {
		case id == "slow" && first:
			<-r.Context().Done()
		case id == "refused":
			http.Error(w, `{"status":"refused","code":"card_expired"}`, http.StatusPaymentRequired)
		case id == "unknown":
			http.Error(w, "Payment Required, says a proxy", http.StatusPaymentRequired)
		default:
			fmt.Fprintf(w, `{"status":"completed","reference":"ch_%s"}`, id)
		}
	}))
	t.Cleanup(provider.Close)
	s := newSystem(t, addresses{})
	flags := []string{
		"--roles=payments", "--payment-provider=http", "--payment-url=" + provider.URL, "--payment-token=hush", "--payment-timeout=2s",
	}
	n, payer := s.serve("--roles=api,score"), s.serve(flags...)
	for _, id := range []string{"plain", "slow", "refused", "unknown"} {
		n.score(`"id":%q,"customer":"a","price":1.5`, id)
	}
	assert.Equal(t, paymentJSON{"completed", "http", "", "ch_plain", "1.5"}, n.paid("plain"))
	assert.Equal(t, "ch_slow", n.paid("slow").Reference)
	assert.Equal(t, "card_expired", n.paid("refused").Code)
	assert.Equal(t, "pending", get[paymentJSON](n, "/payments/unknown").Status)
	expect[problemJSON](n, 409, n.post("/payments/unknown/resolve", `{"decision":"refused"}`))
	require.NoError(t, payer.Stop())
	assert.NotContains(t, payer.Log(), "hush")

	// A day passes for the one, and more than the limit for the other.
	s.exec(`UPDATE payments.charges SET ask_at = now(), ask_until = ask_until - interval '24 hours' WHERE status = 'pending'`)
	n.score(`"id":"stale","customer":"a","price":1.5`)
	s.serve(append(flags, "--payment-max-wait=1us")...)
	s.awaitCount(2, `payments.charges WHERE status = 'held'`)
	held := get[pageJSON[paymentJSON]](n, "/payments?status=held").Items
	assert.Equal(t, []string{"waited_too_long", "outcome_unknown"}, []string{held[0].Code, held[1].Code})
	mu.Lock()
	assert.Empty(t, keys["stale"])
	assert.Equal(t, keys["slow"][0], keys["slow"][1])
	assert.NotEqual(t, keys["slow"][0], keys["plain"][0])
	mu.Unlock()

	expect[paymentJSON](n, 200, n.post("/payments/unknown/resolve", `{"decision":"completed","reference":"found"}`))
	expect[paymentJSON](n, 200, n.post("/payments/stale/resolve", `{"decision":"charge"}`))
	assert.Equal(t, []string{"found", "ch_stale"}, []string{n.paid("unknown").Reference, n.paid("stale").Reference})
	assert.Empty(t, s.records("dead-letters"))
	assert.Contains(t, s.exits(1, s.program, "serve", "--payment-provider=sandbox"), "only in sluice dev")
}

func TestARestoreBringsBackPaymentsAndChargesNobodyTwice(t *testing.T) {
	t.Parallel()
	s := newSystem(t, addresses{})
	n := s.serve(byWallet)
	n.fund("a", "USD", "10")
	n.score(`"id":"small","customer":"a","price":4`)
	first := n.paid("small")
	require.NoError(t, n.Stop())
	// As a backup from before the deposit leaves the payments' schema.
	s.exec(`TRUNCATE payments.charges, payments.transfers, payments.entries; UPDATE payments.wallets SET balance = 0`)
	assert.Equal(t, map[string][]string{"missing_payment": {"small"}}, s.verify(1, s.program).named())
	assert.Equal(t, []string{"small"}, s.verify(1, s.program, "--repair").named()["missing_debit"])

	s.exits(0, s.kafkaOnly(), "groups", "seek", s.name("order-processors.payments"), "--to=start")
	require.NoError(t, s.redisClient().FlushAll(t.Context()).Err())
	n = s.serve(byWallet)
	n.fund("a", "USD", "10")
	s.awaitNoLag()
	s.verify(0, s.program, "--repair")
	assert.Empty(t, s.verify(0, s.program).Differences)
	assert.Equal(t, "6", n.balance("a"))
	assert.Equal(t, first, get[paymentJSON](n, "/payments/small"))
	announced := s.records("payments")
	assert.Equal(t, string(announced[0].Value), string(announced[1].Value))
}
