package e2e

import (
	"net/http"
	"os/user"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// cliFails runs a client command that must fail, and returns what it printed.
func (n *node) cliFails(args ...string) string {
	n.t.Helper()
	out, code := run(n.t, n.program, args...)
	require.NotZero(n.t, code, out)
	return out
}

func TestRulesCommands(t *testing.T) {
	s, n := running(t)
	shadowed := strings.Replace(countingRules, "points: 60,", "points: 60, shadow: true,", 1)
	assert.Contains(t, n.cliFails("rules", "apply", s.file("bad.yaml", "rulez: []")), "line 1")
	assert.Contains(t, n.cli("rules", "apply", s.file("shadow.yaml", shadowed)), "Version 2 is live")
	assert.Equal(t, "confirmed", n.score(`"customer":"a","price":2000`).Status)
	assert.Regexp(t, `large +\+60 \(shadow\) +1 +100.0%\nhuge +decline +0 `, n.cli("rules", "show"))
	assert.Equal(t, shadowed, n.cli("rules", "show", "--source"))

	assert.Contains(t, n.cli("rules", "rollback"), "Version 1 is live")
	assert.Regexp(t, `\n2 +\S+ +1 *\n1 +\S+ +0 +live`, n.cli("rules", "list"))
	assert.Contains(t, n.cliFails("rules", "rollback", "9"), "no such version")
	assert.Contains(t, n.cli("rules", "rollback", "2"), "Version 2 is live")
}

func TestReviewCommands(t *testing.T) {
	s, n := running(t)
	n.score(`"id":"a/1?","customer":"\u001b[2Jx","price":2000`)
	n.score(`"id":"b","customer":"b","price":3000`)
	n.score(`"id":"old","customer":"b","price":3000,"history":true`)
	queue := n.cli("review", "list")
	assert.Regexp(t, `a/1\? .*\\x1b\[2Jx +2,000.00 USD +60 +large`, queue)
	assert.NotContains(t, queue, "old")
	assert.Contains(t, n.cli("review", "list", "--limit=1"), "--cursor")

	assert.Contains(t, n.cli("review", "approve", "a/1?"), "is confirmed")
	assert.Contains(t, n.cli("review", "decline", "b", "--by=night shift", "--note=no answer"), "is declined")
	assert.Contains(t, n.cliFails("review", "approve", "b"), "night shift has already decided")
	me, err := user.Current()
	require.NoError(t, err)
	assert.Equal(t, []string{me.Username, "night shiftno answer"},
		query[string](s, `SELECT concat(review->>'by', review->>'note') FROM orders WHERE NOT history ORDER BY id`))
	assert.Contains(t, n.cli("review", "list"), "No orders wait")
}

func TestLabelsCommands(t *testing.T) {
	s, n := running(t)
	label := func(id string) string { return string(n.do(http.MethodGet, "/orders/"+id, "").body) }
	for _, id := range []string{"a", "b"} {
		n.score(`"id":%q,"customer":"c","price":1,"created_at":"2020-01-01T00:00:00Z"`, id)
	}
	expect[struct{}](n, http.StatusOK, n.post("/orders/b/outcome", `{"result":"authorized","reference":"ch_1"}`))

	file := s.file("labels.csv", "Order;Fraud;Known At\na;yes;24.03.2020\na;yes;24.03.2020\nearly;no;\nb;maybe;\n;1;\n")
	for _, says := range []string{"2 stored, 1 already there, 2 refused", "0 stored, 3 already there, 2 refused"} {
		out := n.cliFails("labels", "import", file, "--map=id=Order")
		for _, part := range []string{
			says, "fraud must be true or false", "line 5", "neither an id nor a reference", "No stored order matches 1 label",
		} {
			assert.Contains(t, out, part)
		}
	}
	assert.Contains(t, label("a"), `"label":{"fraud":true,"known_at":"2020-03-24T00:00:00Z"}`)

	disputes := []string{"labels", "import", s.file("disputes.csv", "id,charge\ndp_1,ch_1\n"), "--map=reference=charge", "--label-delay=1w"}
	assert.Contains(t, n.cliFails(disputes...), "--all-fraud")
	n.cli(append(disputes, "--all-fraud")...)
	assert.Contains(t, label("b"), `"label":{"fraud":true,"known_at":"2020-01-08T00:00:00Z"}`)
	n.cli("labels", "set", "ch_1", "genuine", "--reference")
	assert.Contains(t, label("b"), `"label":{"fraud":false`)
}

func TestListsCommands(t *testing.T) {
	s, n := running(t)
	status := func(members string) string { return n.score(`"customer":"a","price":1,%s`, members).Status }
	assert.Contains(t, n.cliFails("lists", "add", "block", "ip", "203.0.113.0/24", "nonsense", "--note=testing", "--expires=2d"),
		"Refused nonsense")
	assert.Equal(t, "declined", status(`"ip":"203.0.113.9"`))
	assert.Regexp(t, `block +ip +203.0.113.0/24 +\S+ +2\S+ +testing`, n.cli("lists", "show"))
	assert.Contains(t, n.cli("lists", "remove", "ip", "203.0.113.0/24"), "1 removed")
	assert.Equal(t, "confirmed", status(`"ip":"203.0.113.9"`))
	assert.Contains(t, n.cliFails("lists", "add", "block", "device", "d", "--expires=2020-01-01"), "in the future")

	mixed := s.file("mixed.csv",
		"List,Field,Value,Expires At\nBlock,Email,A+x@example.com,\nblock,device,old,2020-01-24\ngrey,device,d,\nblock,ip,x,\n")
	out := n.cliFails("lists", "import", mixed)
	assert.Regexp(t, `(?s)2 stored.*list must be allow or block.*line 4.*must be an IP address.*line 5`, out)
	assert.Equal(t, "declined", status(`"email":"a@example.com"`))
	assert.Equal(t, "confirmed", status(`"device":"old"`))

	plain := []string{
		"lists", "import", s.file("plain.txt", "# devices, all of them\n"+lines(10_001, "d%d")), "--list=block", "--field=device",
	}
	assert.Contains(t, n.cliFails(plain...), "--no-header")
	assert.Contains(t, n.cli(append(plain, "--no-header")...), "Read 10,001 rows: 10,001 stored")
	assert.Equal(t, "declined", status(`"device":"d10000"`))
	assert.Equal(t, 1+1500+1, strings.Count(n.cli("lists", "show", "--field=device", "--limit=1500"), "\n"))
}
