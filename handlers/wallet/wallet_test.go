package wallet

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"

	"github.com/jmoiron/sqlx"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sluice/handlers/order"
	"sluice/middleware/postgres"
	"sluice/test/servers"
)

func TestMain(m *testing.M) { servers.Main(m) }

// newStore returns a store with empty USD wallets of these ids.
func newStore(t *testing.T, ids ...string) *Store {
	s := New(servers.MigratedDB(t))
	for _, id := range ids {
		_, err := s.Create(t.Context(), id, "usd")
		require.NoError(t, err)
	}
	return s
}

func cents(n int64) order.Decimal {
	amount, _ := order.ParseDecimal(fmt.Sprint(n, "e-2")) // always a number
	return amount
}

func post(t *testing.T, s *Store, transfers []Transfer) (results []Result) {
	assert.NoError(t, postgres.RetryOnConflict(t.Context(), s.db, func(tx *sqlx.Tx) (err error) {
		results, err = Post(t.Context(), tx, transfers)
		return err
	}))
	return results
}

func balances(t *testing.T, s *Store) map[string]string {
	wallets, err := s.List(t.Context(), "", 100)
	require.NoError(t, err)
	all := map[string]string{}
	for _, w := range wallets {
		all[w.ID] = w.Balance.String()
	}
	return all
}

// faults returns what the store's own checks find.
func faults(t *testing.T, s *Store) []Fault {
	wallets, err := s.WrongBalances(t.Context())
	require.NoError(t, err)
	transfers, err := s.Unbalanced(t.Context())
	require.NoError(t, err)
	return append(wallets, transfers...)
}

var walletIDs = []string{"a", "b", "c", "d"}

// randomTransfer returns a deposit, a payment or a transfer between two wallets, and its amount in cents.
func randomTransfer(random *rand.Rand, id string) (Transfer, int64) {
	amount, pair := 1+random.Int64N(1000), random.Perm(len(walletIDs))
	from, to := walletIDs[pair[0]], walletIDs[pair[1]]
	switch random.IntN(4) {
	case 0:
		return Transfer{ID: order.DeriveID(id), Kind: Deposit, To: to, Amount: cents(amount)}, amount
	case 1:
		return PaymentFor(id, from, cents(amount), "USD"), amount
	}
	return Transfer{ID: order.DeriveID(id), Kind: Between, From: from, To: to, Amount: cents(amount)}, amount
}

func TestRandomBatchesWithRepeatsAgreeWithAModel(t *testing.T) {
	t.Parallel()
	s := newStore(t, walletIDs...)
	model := map[string]int64{}  // cents, by wallet
	refused := map[string]bool{} // by the id of each transfer that is stored
	random := rand.New(rand.NewPCG(1, 2))
	var sent []Transfer
	amounts := map[string]int64{}
	for range 40 {
		var batch []Transfer
		for range 1 + random.IntN(20) {
			next, amount := randomTransfer(random, fmt.Sprint(len(sent)))
			amounts[next.ID] = amount
			if len(sent) > 0 && random.IntN(4) == 0 {
				next = sent[random.IntN(len(sent))]
			}
			sent = append(sent, next)
			batch = append(batch, next)
		}
		for i, result := range post(t, s, batch) {
			tr, amount := batch[i], amounts[batch[i].ID]
			wantRefused, repeat := refused[tr.ID]
			if !repeat {
				wantRefused = tr.From != "" && model[tr.From] < amount
			}
			if !repeat && !wantRefused {
				model[tr.From] -= amount
				model[tr.To] += amount
			}
			if !wantRefused || tr.Kind != Payment { // a refused payment is not stored here
				refused[tr.ID] = wantRefused
			}
			require.Equal(t, repeat, result.Repeat, "%+v", tr)
			require.Equal(t, wantRefused, result.Refusal != nil, "%+v", tr)
		}
		for id, balance := range balances(t, s) {
			require.Equal(t, cents(model[id]).String(), balance, id)
		}
	}
	assert.Empty(t, faults(t, s))
}

func TestConcurrentRepeatsConserveMoneyAndOverdrawNoWallet(t *testing.T) {
	t.Parallel()
	s := newStore(t, walletIDs...)
	random := rand.New(rand.NewPCG(3, 4))
	transfers, amounts := make([]Transfer, 120), map[string]int64{}
	for i := range transfers {
		tr, amount := randomTransfer(random, fmt.Sprint(i))
		transfers[i], amounts[tr.ID] = tr, amount
	}

	var mu sync.Mutex
	var inWallets int64
	moved := map[string]int{}
	var workers sync.WaitGroup
	for range 4 { // each posts them all, in an order of its own
		shuffled := random.Perm(len(transfers))
		workers.Go(func() {
			for indexes := range slices.Chunk(shuffled, 5) {
				var batch []Transfer
				for _, i := range indexes {
					batch = append(batch, transfers[i])
				}
				results := post(t, s, batch)
				mu.Lock()
				for _, r := range results {
					if r.Refusal != nil || r.Repeat {
						continue
					}
					moved[r.ID]++
					inWallets += map[Kind]int64{Deposit: 1, Payment: -1}[r.Kind] * amounts[r.ID]
				}
				mu.Unlock()
			}
		})
	}
	workers.Wait()

	require.NotEmpty(t, moved)
	for id, times := range moved {
		assert.Equal(t, 1, times, id)
	}
	var total, overdrawn int64
	require.NoError(t, s.db.Get(&total, `SELECT (sum(balance) * 100)::bigint FROM payments.wallets`))
	require.NoError(t, s.db.Get(&overdrawn, `SELECT count(*) FROM payments.entries WHERE balance < 0`))
	assert.Equal(t, inWallets, total)
	assert.Zero(t, overdrawn)
	assert.Empty(t, faults(t, s))
}

func TestARepeatUnderOneKeyGetsTheFirstReply(t *testing.T) {
	t.Parallel()
	s, ctx := newStore(t, "a", "b"), t.Context()
	_, err := s.Transfer(ctx, "early", "a", "b", cents(100))
	require.ErrorContains(t, err, "insufficient funds")
	first, err := s.Deposit(ctx, "deposit", "a", cents(1050))
	require.NoError(t, err)

	again, err := s.Deposit(ctx, "deposit", "a", cents(1050))
	require.NoError(t, err)
	assert.Equal(t, []string{first.ID, "10.5"}, []string{again.ID, again.Balance.String()})
	_, err = s.Transfer(ctx, "early", "a", "b", cents(100))
	assert.ErrorContains(t, err, "insufficient funds", "a refusal stands, though the money has come")
	_, err = s.Deposit(ctx, "deposit", "a", cents(1))
	assert.ErrorContains(t, err, "was first sent with another request")

	assert.Equal(t, map[string]string{"a": "10.5", "b": "0"}, balances(t, s))
	var audited int
	require.NoError(t, s.db.Get(&audited, `SELECT count(*) FROM outbox`))
	assert.Equal(t, 1, audited)
}

func TestAnInvalidTransferMovesNothing(t *testing.T) {
	t.Parallel()
	s, ctx := newStore(t, "a", "b"), t.Context()
	_, err := s.Create(ctx, "yen", "JPY")
	require.NoError(t, err)
	_, err = s.Deposit(ctx, "", "a", cents(500))
	require.NoError(t, err)
	tenthOfACent, err := order.ParseDecimal("0.001")
	require.NoError(t, err)

	for want, tr := range map[string]Transfer{
		"must be another wallet":    {To: "a", Amount: cents(1)},
		`there is no wallet "c"`:    {To: "c", Amount: cents(1)},
		"holds JPY":                 {To: "yen", Amount: cents(100)},
		"must be more than zero":    {To: "b", Amount: cents(-1)},
		"at most 2 decimals in USD": {To: "b", Amount: tenthOfACent},
		"insufficient funds":        {To: "b", Amount: cents(501)},
	} {
		_, err := s.Transfer(ctx, "", "a", tr.To, tr.Amount)
		assert.ErrorContains(t, err, want)
	}
	assert.Equal(t, map[string]string{"a": "5", "b": "0", "yen": "0"}, balances(t, s))
}

func TestTheChecksFindAMissingEntry(t *testing.T) {
	t.Parallel()
	s := newStore(t, "a")
	deposit, err := s.Deposit(t.Context(), "", "a", cents(500))
	require.NoError(t, err)
	s.db.MustExec(`DELETE FROM payments.entries WHERE wallet = 'a'`)
	found := faults(t, s)
	require.Len(t, found, 2)
	assert.Equal(t, []string{"a", deposit.ID}, []string{found[0].Subject, found[1].Subject})
}
