package e2e

import (
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"

	json "github.com/go-json-experiment/json/v1"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

type entryJSON struct {
	Kind, Counterparty string
	Amount, Balance    json.Number
}

func (n *node) fund(id, currency, amount string) {
	n.t.Helper()
	expect[struct{}](n, 201, n.post("/wallets", fmt.Sprintf(`{"id":%q,"currency":%q}`, id, currency)))
	expect[struct{}](n, 200, n.post("/wallets/"+id+"/deposits", `{"amount":`+amount+`}`))
}

func (n *node) balance(id string) string { return get[entryJSON](n, "/wallets/"+id).Balance.String() }

func (s *system) count(from string) int { return query[int](s, `SELECT count(*) FROM `+from)[0] }

func (s *system) awaitCount(want int, from string) {
	s.Helper()
	require.Positive(s, want, "this waits for a count to rise, never to fall")
	eventually(s.T, fmt.Sprint(from, " has ", want), func() bool { return s.count(from) >= want })
	require.Equal(s, want, s.count(from), from)
}

func TestWalletsMoveExactSumsOnceAndSayWhyNot(t *testing.T) {
	s, n := running(t)
	n.fund("a", "usd", `"90071992547409.93"`)
	n.fund("b", "USD", "0.1")
	n.fund("yen", "JPY", "5")
	expect[problemJSON](n, 409, n.post("/wallets", `{"id":"a","currency":"EUR"}`))
	expect[problemJSON](n, 422, n.post("/wallets", `{"id":"x","currency":"gold"}`))
	expect[problemJSON](n, 404, n.post("/wallets/transfer", `{"from":"a","to":"nobody","amount":1}`))
	expect[problemJSON](n, 422, n.post("/wallets/yen/deposits", `{"amount":0.5}`))
	for body, says := range map[string]string{
		`"a","to":"a","amount":1`: "another wallet", `"a","to":"yen","amount":1`: "another currency",
		`"a","to":"b","amount":0`: "more than zero", `"a","to":"b","amount":-1`: "more than zero", `"a","to":"b","amount":"lots"`: "decimal",
		`"a","to":"b","amount":0.001`: "at most 2 decimals", `"b","to":"a","amount":0.11`: "insufficient funds",
	} {
		assert.Contains(t, expect[problemJSON](n, 422, n.post("/wallets/transfer", `{"from":`+body+`}`)).Detail, says)
	}

	const tooMuch, key = `{"from":"b","to":"a","amount":0.3}`, "Idempotency-Key: k"
	refused := n.post("/wallets/transfer", tooMuch, "Idempotency-Key: early")
	nodes, replies := []*node{n, s.serve("--roles=api")}, make([]response, 20)
	var sending sync.WaitGroup
	for i := range replies {
		sending.Go(func() {
			replies[i], _ = nodes[i%2].try(http.MethodPost, "/wallets/transfer", `{"from":"a","to":"b","amount":0.2}`, key)
		})
	}
	sending.Wait()
	for _, r := range replies {
		require.Equal(t, 200, r.status)
		assert.Equal(t, string(replies[0].body), string(r.body))
	}
	assert.Equal(t, []string{"90071992547409.73", "0.3"}, []string{n.balance("a"), n.balance("b")})
	assert.Contains(t, expect[problemJSON](n, 422, n.post("/wallets/transfer", tooMuch, key)).Detail, "Idempotency-Key")
	assert.Equal(t, refused.body, n.post("/wallets/transfer", tooMuch, "Idempotency-Key: early").body, "a refusal is a reply too")

	first := get[pageJSON[entryJSON]](n, "/wallets/b/statement?limit=1")
	rest := get[pageJSON[entryJSON]](n, "/wallets/b/statement?limit=1&cursor="+first.NextCursor)
	assert.Equal(t, []entryJSON{{"transfer", "a", "0.2", "0.3"}, {"deposit", "", "0.1", "0.1"}}, append(first.Items, rest.Items...))
	assert.Empty(t, rest.NextCursor)
	assert.Len(t, get[pageJSON[entryJSON]](n, "/wallets").Items, 3)

	s.verify(0, s.program)
	s.exec(`UPDATE payments.entries SET amount = 6 WHERE wallet = 'yen'`)
	named := s.verify(1, s.program, "--repair").named()
	assert.Equal(t, []string{"yen"}, named["wrong_balance"])
	assert.Len(t, named["unbalanced_transfer"], 1)
}

func TestOppositeTransfersAcrossAKillKeepTheTotal(t *testing.T) {
	const transfers, wallets = 20_000, 10
	s, n := running(t)
	for i := range wallets {
		n.fund(fmt.Sprint("w", i), "USD", "100")
	}
	nodes := []*node{s.serve("--roles=api"), n}
	var next, moved, retried atomic.Int64
	var clients sync.WaitGroup
	for range 60 {
		clients.Go(func() {
			for i := next.Add(1); i <= transfers; i = next.Add(1) {
				ends := [2]int64{i / 2 % wallets, (i/2 + 1 + i/20%(wallets-1)) % wallets}
				body := fmt.Sprintf(`{"from":"w%d","to":"w%d","amount":"%d.%02d"}`, ends[i%2], ends[1-i%2], i*7%60, 1+i%99)
				r, err := nodes[i%2].try(http.MethodPost, "/wallets/transfer", body, fmt.Sprint("Idempotency-Key: ", i))
				if err != nil {
					retried.Add(1)
					r, err = n.try(http.MethodPost, "/wallets/transfer", body, fmt.Sprint("Idempotency-Key: ", i))
				}
				if r.status == 200 {
					moved.Add(1)
				} else if !assert.Contains(t, string(r.body), "insufficient funds", err) {
					return
				}
			}
		})
	}
	eventually(t, "the transfers are under way", func() bool { return next.Load() > transfers/2 })
	require.NoError(t, nodes[0].Kill())
	clients.Wait()

	t.Logf("%d moved, %d refused, %d sent again", moved.Load(), transfers-moved.Load(), retried.Load())
	assert.Equal(t, transfers, s.count(`payments.transfers WHERE kind = 'transfer'`))
	assert.Equal(t, []string{"1000.00"}, query[string](s, `SELECT sum(balance)::numeric(9, 2) FROM payments.wallets`))
	assert.Zero(t, s.count(`payments.entries WHERE balance < 0`))
	s.awaitCount(int(moved.Load()), `audit.events WHERE action = 'wallet.transfer'`)
	assert.EqualValues(t, moved.Load(),
		s.count(`payments.transfers t JOIN audit.subjects ON subject = 'transfer:' || t.id WHERE kind = 'transfer' AND NOT refused`))
	assert.Zero(t, s.count(`pg_stat_database WHERE datname = current_database() AND deadlocks > 0`))
	s.verify(0, s.program)
}

func TestMovesThatWaitForACommitLeaveRoomForTheKeysOtherRequests(t *testing.T) {
	s, n := running(t)
	n.fund("locked", "USD", "100")
	n.fund("other", "USD", "100")
	lock := s.db.MustBegin()
	defer lock.Rollback()
	lock.MustExec(`SELECT FROM payments.wallets WHERE id = 'locked' FOR UPDATE`)
	var moves sync.WaitGroup
	for range 16 { // twice the requests that one key may have at work
		moves.Go(func() {
			assert.Equal(t, 200, n.post("/wallets/transfer", `{"from":"locked","to":"other","amount":1}`).status)
		})
		moves.Go(func() { assert.Equal(t, 200, n.post("/wallets/locked/deposits", `{"amount":2}`).status) })
	}
	eventually(t, "the moves wait for the lock", func() bool {
		return s.count(`pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'`) > 0
	})
	for range 10 {
		assert.Equal(t, "100", n.balance("other"))
	}

	require.NoError(t, lock.Commit())
	moves.Wait()
	assert.Equal(t, "116", n.balance("locked"))
}
