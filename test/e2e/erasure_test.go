package e2e

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/twmb/franz-go/pkg/kgo"
)

func TestErasureFindsAnAddressWhereverItIs(t *testing.T) {
	s, n := running(t)
	n.score(`"id":"hers","customer":"c-17","email":"Zelda@example.org","price":1`)
	n.score(`"id":"other","customer":"c-18","email":"link@example.org","price":1`)
	assert.Equal(t, 1, n.erasure(0, "erase", "--customer=zelda@example.org", "--yes").Orders)
	assert.Equal(t, []string{"other"}, query[string](s, `SELECT id FROM orders WHERE customer <> ''`))

	s.produce(
		kgo.StringRecord(`{"email":"zelda@example.org","price":1}`),
		kgo.StringRecord(`{"price":1,,"customer":"zelda@example.org"}`),
		kgo.StringRecord(`o-1,ZELDA@example.org,12.50`),
		kgo.StringRecord(`{"price":,"customer":17}`),
		kgo.StringRecord(`customer=c-18&price=17`),
		kgo.StringRecord(`o-2,not.zelda@example.org,c-180`),
	)
	n.settle(2, 6)
	assert.Equal(t, 3, n.erasure(0, "erase", "--customer=zelda@example.org", "--yes").DeadLetters)
	assert.Equal(t, 1, n.erasure(0, "erase", "--customer=17", "--yes").DeadLetters)
	assert.Equal(t, 1, n.erasure(0, "erase", "--customer=c-18", "--yes").DeadLetters)
	assert.Equal(t, []string{"o-2,not.zelda@example.org,c-180"},
		query[string](s, `SELECT encode(payload, 'escape') FROM dead_letters WHERE NOT erased`))

	n.score(`"customer":"4242424242424242","card":"4242424242424242","price":1`)
	assert.Equal(t, 1, n.erasure(0, "erase", "--customer=4242424242424242", "--yes").Orders, "it is stored as its fingerprint")

	assert.Contains(t, s.exits(1, n.program, "erase", "--customer=nobody@example.org", "--yes"), "Nothing was found")
}

func TestErasureTakesOnlyTheAccountsThatAreNamed(t *testing.T) {
	s, n := running(t)
	for _, members := range []string{
		`"customer":"acct+1@tenant"`, `"customer":"Acct+1@tenant"`, `"customer":"ACCT+2@tenant"`,
		`"customer":"c-1","email":"family@example.org"`, `"customer":"c-2","email":"family@example.org"`, `"customer":"c-2"`,
	} {
		n.score(`%s,"price":1`, members)
	}
	s.produce(record("k", `{"customer":"acct+2@tenant","price":-1}`))
	n.settle(6, 1)
	left := func() []string {
		return query[string](s, `SELECT customer FROM orders WHERE customer <> '' ORDER BY customer COLLATE "C"`)
	}
	// The second time, the other account is the only one that matches.
	for range 2 {
		assert.Regexp(t, `ACCT\+2@tenant +1 +1 +not confirmed`, s.exits(1, n.program, "erase", "--customer=acct+1@tenant", "--yes"))
		assert.Equal(t, []string{"ACCT+2@tenant", "c-1", "c-2", "c-2"}, left())
		assert.Zero(t, s.count(`dead_letters WHERE erased`))
	}
	assert.Contains(t, n.tell("/privacy/erase", `{"customer":"family@example.org","confirm":true}`), `"accounts":[`+
		`{"customer":"c-1","orders":1,"dead_letters":0,"selected":false},{"customer":"c-2","orders":1,"dead_letters":0,"selected":false}]`)
	n.cli("erase", "--customer=family@example.org", "--account=c-2", "--yes")
	assert.Equal(t, []string{"ACCT+2@tenant", "c-1", "c-2"}, left())
	assert.Equal(t, 1, n.erasure(0, "erase", "--customer=acct@tenant", "--account=acct+2@tenant", "--yes").DeadLetters)
	assert.Equal(t, []string{"c-1", "c-2"}, left())

	// Were the guest erased alone, a repeat of the command would take c-3 for the only account.
	n.score(`"customer":"ann@example.org","price":1`)
	n.score(`"customer":"c-3","email":"ann@example.org","price":1`)
	for range 2 {
		s.exits(1, n.program, "erase", "--customer=ann@example.org", "--yes")
		assert.Equal(t, []string{"ann@example.org", "c-1", "c-2", "c-3"}, left())
	}
	n.cli("erase", "--customer=ann@example.org", "--account=ann@example.org", "--yes")
	assert.Equal(t, []string{"c-1", "c-2", "c-3"}, left())

	s.produce(kgo.StringRecord(`o-1,ann@example.org,12.50`))
	n.settle(8, 1)
	both := n.erasure(0, "erase", "--customer=ann@example.org", "--yes")
	assert.Equal(t, []int{1, 1}, []int{both.Orders, both.DeadLetters}, "a letter that names no customer is no second account")
}
