package e2e

import (
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestDevKeepsItsDataAcrossAKill(t *testing.T) {
	t.Parallel()
	s := &system{T: t, dir: t.TempDir(), program: sluice}
	dev := func() *node { return s.launch("dev", "--kafka-port=0", "--data="+filepath.Join(s.dir, "data")).ready() }
	n := dev()
	first := expect[orderJSON](n, http.StatusCreated, n.post("/orders", alice, wait))
	assert.Equal(t, "confirmed", first.Status)
	card := n.score(`"customer":"b","price":1,"card":"4242424242424242"`).Card
	eventually(t, "the banner shows", func() bool {
		return strings.Contains(n.Log(), "curl "+n.URL) && strings.Contains(n.Log(), "kcat -b") && strings.Contains(n.Log(), "psql 'postgres")
	})
	expect[problemJSON](n, 403, n.post("/orders", alice, "Origin: https://shop.example"))
	expect[problemJSON](n, 403, n.do(http.MethodGet, "/orders", "", "Host: shop.example"))
	n.post("/orders/batch", lines(500, `{"customer":"c%d","price":1}`))
	require.NoError(t, n.Kill())

	n = dev()
	n.settle(502, 0)
	assert.Equal(t, first, get[orderJSON](n, "/orders/"+first.ID))
	assert.Equal(t, card, n.score(`"customer":"b","price":1,"card":"4242424242424242"`).Card)
	assert.Contains(t, n.cli("simulate", "--rate=0", "--count=500"), "card")
	require.NoError(t, n.Stop())
	assert.Zero(t, n.ExitCode())
}

func TestImportingAgainChangesNothing(t *testing.T) {
	s, n := running(t)
	file := s.file("orders.csv",
		"When;Buyer;Price\n2020-01-02 10:00;a;1,50\n2020-01-02 10:00;a;1,50\n2020-01-01 10:00;a;2,25\n2020-01-03 10:00;;9,00\n")
	for _, stored := range []string{`"stored": 3`, `"stored": 0`} {
		out, code := run(t, n.program, "import", file, "--map", "created_at=When,customer=Buyer", "--json")
		assert.Equal(t, 1, code, "a row was refused")
		assert.Contains(t, out, stored)
		assert.Contains(t, out, "customer is required")
		assert.Equal(t, []string{"2.25", "3.75", "5.25"}, query[string](s, `SELECT features->>'spent' FROM orders WHERE history ORDER BY 1`))
	}
	n.settle(3, 0)
	assert.Len(t, s.records("orders"), 3)

	out, code := run(t, n.program, "simulate", "--count=10")
	assert.Equal(t, 1, code)
	assert.Contains(t, out, "--force")
}

func TestMistakesAreNamedBeforeAnythingStarts(t *testing.T) {
	t.Parallel()
	s := &system{T: t, dir: t.TempDir()}
	bad := s.file("bad.yaml", strings.Replace(countingRules, "by: ip", "by: ipp", 1))
	for says, args := range map[string][]string{
		"line 5":               {"rules", "check", bad},
		`"line": 5`:            {"rules", "check", bad, "--json"},
		"ipp":                  {"dev", "--rules", bad},
		"only on loopback":     {"dev", "--listen", ":8080"},
		"SLUICE_KAFKA_BROKERS": {"serve"},
		"cannot reach Sluice":  {"dlq", "list", "--url", "127.0.0.1:1"},
	} {
		out, code := run(t, sluice, args...)
		assert.Equal(t, 1, code, args)
		assert.Contains(t, out, says)
	}
	out, code := run(t, sluice, "rules", "check", s.file("good.yaml", countingRules))
	assert.Zero(t, code, out)
}
