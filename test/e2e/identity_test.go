package e2e

import (
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"

	json "github.com/go-json-experiment/json/v1"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
)

type listEntryJSON struct{ List, Field, Value string }

func (n *node) entries(query string) []listEntryJSON {
	n.t.Helper()
	return get[pageJSON[listEntryJSON]](n, "/lists?"+query).Items
}

// list adds one entry, and returns why it was refused.
func (n *node) list(list, field, value string) string {
	n.t.Helper()
	entry, _ := json.Marshal(map[string]string{"list": list, "field": field, "value": value})
	reply := expect[struct{ Refused []struct{ Error string } }](n, http.StatusOK, n.post("/lists", `{"entries":[`+string(entry)+`]}`))
	if len(reply.Refused) == 0 {
		return ""
	}
	return reply.Refused[0].Error
}

// submit posts a form of the console.
func (n *node) submit(path string, form url.Values) response {
	n.t.Helper()
	req, err := http.NewRequestWithContext(n.t.Context(), http.MethodPost, n.URL+path, strings.NewReader(form.Encode()))
	require.NoError(n.t, err)
	req.Header = http.Header{"Authorization": {"Bearer " + n.system.key}, "Content-Type": {"application/x-www-form-urlencoded"}}
	resp, err := httpClient.Do(req)
	require.NoError(n.t, err)
	defer resp.Body.Close()
	var page strings.Builder
	require.NoError(n.t, resp.Write(&page))
	return response{resp.StatusCode, resp.Header, []byte(page.String())}
}

func TestListsMatchWhatTheySay(t *testing.T) {
	s, n := running(t)
	part := func(name string, test func(t *testing.T, n *node)) {
		t.Run(name, func(t *testing.T) { test(t, &node{n.Process, t, s, n.program}) })
	}

	part("a block covers every spelling", func(t *testing.T, n *node) {
		require.Empty(t, n.list("block", "email", "josé@bücher.example"))
		for _, spelling := range []string{
			`jose\u0301@bücher.example`, `jo\u200bsé@bücher.example`, `ｊｏｓé@bücher.example`, `josé@bücher.example.`,
			`\"josé\"@bücher.example`, `josé@xn--bcher-kva.example`, `José+x@bücher.example`,
		} {
			assert.Equal(t, "declined", n.score(`"customer":"a","price":1,"email":"%s"`, spelling).Status, spelling)
			assert.Equal(t, "declined", n.score(`"customer":"%s","price":1`, spelling).Status, spelling)
		}
		assert.Len(t, get[pageJSON[orderJSON]](n, "/orders?email="+url.QueryEscape("josé@bücher.example")).Items, 7)
	})

	part("a NAT64 address is its IPv4 host", func(t *testing.T, n *node) {
		from := func(ip string) orderJSON { return n.score(`"customer":"a","price":1,"ip":"%s"`, ip) }
		from("192.0.2.1")
		assert.Equal(t, json.Number("2"), from("64:ff9b::192.0.2.1").Features["ip_orders"])
		assert.Equal(t, json.Number("1"), from("64:ff9b::192.0.2.2").Features["ip_orders"])
		assert.Len(t, get[pageJSON[orderJSON]](n, "/orders?ip=192.0.2.1").Items, 2)
		n.cli("lists", "add", "block", "ip", "203.0.113.0/24", "64:ff9b::198.51.100.7", "64:ff9b::198.18.0.0/120", "2002:c000:209::/48")
		for ip, want := range map[string]string{
			"64:ff9b::203.0.113.9": "declined", "2002:cb00:7109::1": "declined", "198.51.100.7": "declined", "198.18.0.5": "declined",
			"2002:c000:209::1": "declined", "64:ff9b::198.51.100.8": "confirmed",
		} {
			assert.Equal(t, want, from(ip).Status, ip)
		}
	})

	part("an allowed address allows only itself", func(t *testing.T, n *node) {
		huge := func(members string) orderJSON { return n.score(`"price":9000,%s`, members) }
		n.cli("lists", "add", "allow", "email", "vip@example.com", "V.ip+shop@gmail.com")
		n.cli("lists", "add", "allow", "customer", "guest@example.com")
		for members, want := range map[string]string{
			`"customer":"a","email":"VIP@Example.com"`: "confirmed", `"customer":"a","email":"vip+zz@example.com"`: "declined",
			`"customer":"a","email":"v.ip+shop@gmail.com"`: "confirmed", `"customer":"a","email":"vip@gmail.com"`: "declined",
			`"customer":"Guest@example.com"`: "confirmed", `"customer":"guest+zz@example.com"`: "declined",
			`"customer":"a","email":"ｖip@example.com"`: "declined", `"customer":"vip+zz@example.com"`: "declined",
		} {
			assert.Equal(t, want, huge(members).Status, members)
		}
		n.list("block", "card", "tok_stolen")
		assert.Regexp(t, `block-list.*allow-list`, string(huge(`"customer":"a","email":"vip@example.com","card":"tok_stolen"`).Reasons))

		spellings := "field=email&value=vip@gmail.com"
		n.list("allow", "email", "vip+2@gmail.com")
		assert.Contains(t, n.cli("lists", "remove", "email", "vip+2@gmail.com", "vip+3@gmail.com"), "1 removed, 1 not listed")
		assert.Equal(t, []listEntryJSON{{"allow", "email", "v.ip+shop@gmail.com"}}, n.entries(spellings))
		n.list("block", "email", "vi.p@gmail.com")
		assert.Equal(t, []listEntryJSON{{"block", "email", "vip@gmail.com"}}, n.entries(spellings))
		n.cli("lists", "add", "allow", "email", "vi.p@gmail.com", "--yes")
		assert.Equal(t, []listEntryJSON{{"allow", "email", "vi.p@gmail.com"}}, n.entries(spellings))
	})

	part("an entry that cannot match is refused", func(t *testing.T, n *node) {
		before := n.entries("")
		for _, c := range [][3]string{
			{"email", "*@spam.com", "patterns"}, {"email", "@spam.com", "whole domains"}, {"email", "not an email", "no @"},
			{"email", "Name <a@b.c>", "without a name"}, {"email", "a@b.c # note", "comment"}, {"email", "a@b.c,d@e.f", "own entry"},
			{"email", "a@", "not a domain"}, {"customer", "*@spam.com", "pattern"}, {"customer", "Name <a@b.c>", "not one address"},
			{"card", "411111*", "pattern"}, {"device", "d-1 # stolen", "comment"},
			{"ip", "198.51.100.77/2", "192.0.0.0/2"}, {"ip", "2001:db8::/4", "very wide"}, {"ip", "::ffff:0:0/96", "very wide"},
		} {
			assert.Contains(t, n.list("block", c[0], c[1]), c[2], c[1])
		}
		out, code := run(t, n.program, "lists", "import", s.file("emails.txt", "a@b.c # note\n"), "--list=block", "--field=email", "--no-header")
		assert.Equal(t, 1, code)
		assert.Contains(t, out, "comment")
		form := url.Values{"list": {"block"}, "field": {"ip"}, "value": {"224.0.0.1/4"}}
		assert.Contains(t, string(n.submit("/console/lists", form).body), `name="confirm"`)
		require.Equal(t, before, n.entries(""))

		form.Set("confirm", "yes")
		assert.Equal(t, http.StatusSeeOther, n.submit("/console/lists", form).status)
		n.cli("lists", "add", "block", "ip", "240.0.0.0/4", "--yes")
		n.cli("lists", "import", s.file("ranges.txt", "fc00::/7\n"), "--list=block", "--field=ip", "--no-header", "--yes")
		n.cli("lists", "add", "block", "email", "o'neil@example.com", `"a b"@example.com`, "a..b.@docomo.example", "acct@tenant")
		assert.Len(t, n.entries(""), len(before)+7)
	})

	part("such an entry that was stored can be removed", func(t *testing.T, n *node) {
		s.exec(`INSERT INTO list_entries (version, list, field, value, note) VALUES (1, 'block', 'email', 'name <x@y.z>', '')`)
		n.list("block", "email", "x@y.z")
		assert.Len(t, n.entries("field=email&value="+url.QueryEscape("name <x@y.z>")), 1)
		assert.Contains(t, n.cli("lists", "remove", "email", "Name <x@y.z>"), "1 removed")
		assert.Len(t, n.entries("field=email&value=x@y.z"), 1)
		assert.Contains(t, n.cli("lists", "remove", "ip", "240.0.0.0/4"), "1 removed")
	})
}

func TestNoSpellingOfACardNumberIsWrittenAnywhere(t *testing.T) {
	s, n := running(t)
	const number = "4111111111111111"
	card := n.score(`"customer":"a","price":1,"card":"%s"`, number).Card
	for _, spelling := range []string{"4111.1111.1111.1111", number + "|12|29|123", number + ".0", "４１１１１１１１１１１１１１１１"} {
		assert.Equal(t, card, n.score(`"customer":"a","price":1,"card":"%s"`, spelling).Card)
	}
	n.score(`"customer":"a","price":1,"card":"4111111111111121"`)
	n.score(`"customer":"%[1]s","price":1,"card":"%[1]s"`, number)
	n.score(`"customer":"a","price":1,"attributes":{"card_number":%s}`, number)
	assert.Equal(t, "4242424242424242", n.score(`"id":"4242424242424242","customer":"4242424242424242","price":1`).Customer)
	letter := record(number, `{"customer":"`+number+`","price":1,"card":{"cvc":"123","number":"4111 1111 1111 1111"}}`)
	letter.Headers = []kgo.RecordHeader{{Key: "paid-with", Value: []byte(number)}}
	s.produce(letter, record(number, `{"customer":"`+number+`","price":1,"card":"`+number+`"}`))
	n.settle(10, 1)
	n.cli("lists", "add", "block", "card", number+"|12|29", "--note=Stolen: "+number)
	eventually(t, "the block is audited", func() bool {
		return strings.Contains(string(n.do(http.MethodGet, "/audit", "").body), "lists.add")
	})

	written := n.Log() + strings.Join(query[string](s, `
		SELECT orders::text FROM orders UNION ALL SELECT list_entries::text FROM list_entries UNION ALL SELECT events::text FROM audit.events
		UNION ALL SELECT encode(key || payload, 'escape') || error FROM dead_letters`), "")
	for _, r := range slices.Concat(s.records("orders.decided"), s.records("dead-letters"), s.records("audit")) {
		written += string(r.Key) + string(r.Value) + fmt.Sprintf("%s", r.Headers)
	}
	assert.NotRegexp(t, `4111.?1111.?1111|４１`, written)

	t.Run("the console keeps it out of addresses", func(t *testing.T) {
		for _, path := range []string{"/console/lists", "/console/audit"} {
			assert.NotRegexp(t, `<form class="(filters|search)"( action="[^"]*")?( role="search")?>`, string(n.do(http.MethodGet, path, "").body))
		}
		for path, name := range map[string]string{"/console/lists": "value", "/console/search": "q", "/console/audit": "subject"} {
			r := n.submit(path, url.Values{"do": {"filter"}, name: {number}})
			assert.Less(t, r.status, 400, path)
			assert.NotRegexp(t, `(Location: |href="|action=")\S*`+number, string(r.body), path)
			assert.Equal(t, name != "subject", strings.Contains(string(r.body), card), path)
			assert.Equal(t, path+"?"+name+"=tok", n.submit(path, url.Values{"do": {"filter"}, name: {"tok"}}).header.Get("Location"))
		}
	})
}

func TestNumericTokensWorkBeforeAndAfterACardKeyIsSet(t *testing.T) {
	t.Parallel()
	s := newSystem(t, addresses{})
	const token, blocked, ruled = "4000000000000003", "6011000000000005", "5100000000000001"
	rules := "--rules=" + s.file("cards.yaml", `
features: {card_orders: {by: card, window: 1h, agg: count}}
rules: [{name: ruled, when: 'card in ["`+ruled+`"]', action: decline}]`)
	order := func(id string) string { return `{"id":"` + id + `","customer":"a","price":1,"card":"` + token + `"}` }
	repeats := func(n *node, id string) {
		t.Helper()
		r := n.post("/orders", order(id), wait, "Idempotency-Key: "+id)
		expect[orderJSON](n, http.StatusCreated, r)
		assert.Equal(t, "true", r.header.Get("Idempotent-Replayed"), id)
	}
	n := s.serve(rules, "--card-key=")
	assert.Equal(t, token, expect[orderJSON](n, http.StatusCreated, n.post("/orders", order("stored"), wait, "Idempotency-Key: stored")).Card)
	n.cli("lists", "add", "block", "card", blocked)
	n.cli("lists", "add", "block", "customer", "4242424242424242")
	require.NoError(t, n.Stop())
	keyless := s.serve(rules, "--card-key=", "--roles=api")
	expect[orderJSON](keyless, http.StatusCreated, keyless.post("/orders", order("waiting"), "Idempotency-Key: waiting"))

	n = s.serve(rules, "--roles=api")
	assert.Equal(t, "true", n.post("/orders", order("waiting"), "Idempotency-Key: waiting").header.Get("Idempotent-Replayed"))
	s.serve(rules, "--roles=score,audit") // or verify would in time report the audit trail's backlog
	n.settle(2, 0)
	for _, id := range []string{"stored", "waiting"} {
		repeats(n, id)
		repeats(keyless, id)
	}
	expect[problemJSON](n, 422, n.post("/orders", strings.Replace(order("stored"), token, blocked, 1)))
	assert.Equal(t, json.Number("3"), n.score(`"customer":"b","price":1,"card":"%s"`, token).Features["card_orders"])
	assert.Equal(t, json.Number("4"), keyless.score(`"id":"x","customer":"b","price":1,"card":"%s"`, token).Features["card_orders"])
	assert.Len(t, get[pageJSON[orderJSON]](n, "/orders?card="+token).Items, 4)
	assert.Equal(t, "declined", n.score(`"customer":"b","price":1,"card":"%s"`, blocked).Status)
	assert.Equal(t, "declined", n.score(`"customer":"b","price":1,"card":"%s"`, ruled).Status)
	assert.Equal(t, "declined", n.score(`"customer":"4242424242424242","price":1,"card":"4242424242424242"`).Status)
	assert.NotContains(t, query[string](s, `SELECT card FROM orders`), token)
	n.settle(7, 0)
	n.cli("verify")
}
