package e2e

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"net/url"
	"testing"

	json "github.com/go-json-experiment/json/v1"
	"github.com/stretchr/testify/assert"
)

// These times are valid, but some fall outside the years 0 to 9999 in UTC, which JSON then cannot spell.
// Generated requests seldom store one and read it back.
func TestAwkwardTimesAndCursorsBreakNoLaterRead(t *testing.T) {
	_, n := running(t)
	n.score(`"id":"o","customer":"a","price":1`)
	rules, _ := json.Marshal(countingRules)
	answers := func(method, path, body string) {
		t.Helper()
		r, err := n.try(method, path, body, "Prefer: wait=5")
		assert.True(t, err == nil && r.status < 500 && json.Valid(r.body), "%s %s %s: %v %d %s", method, path, body, err, r.status, r.body)
	}
	for i, at := range []string{"0000-01-01T00:00:00+23:59", "0000-01-01T00:00:00Z", "0001-01-01T00:00:00Z",
		"1969-12-31T23:59:59Z", "9999-12-31T23:59:59.9999999Z", "9999-12-31T23:59:59-23:59"} {
		answers(http.MethodPost, "/orders", fmt.Sprintf(`{"id":"o%d","customer":"a","price":1,"created_at":%q}`, i, at))
		answers(http.MethodPost, "/orders/o/label", fmt.Sprintf(`{"fraud":%t,"known_at":%q}`, i%2 == 0, at))
		answers(http.MethodPost, "/lists", fmt.Sprintf(`{"entries":[{"list":"block","field":"card","value":"c","expires_at":%q}]}`, at))
		answers(http.MethodPost, "/dead-letters/discard", fmt.Sprintf(`{"since":%q,"until":%[1]q}`, at))
		for _, bound := range []string{"from", "to", "as_of"} {
			answers(http.MethodPost, "/rules/backtest", fmt.Sprintf(`{"source":%s,%q:%q}`, rules, bound, at))
		}
		answers(http.MethodGet, "/orders/o", "")
		for _, list := range []string{"/orders", "/audit", "/dead-letters", "/lists", "/wallets", "/payments"} {
			answers(http.MethodGet, list, "")
			answers(http.MethodGet, list+"?since="+url.QueryEscape(at)+"&until="+url.QueryEscape(at), "")
			for _, id := range []string{"o", "\x00", "\xff"} {
				answers(http.MethodGet, list+"?cursor="+base64.RawURLEncoding.EncodeToString([]byte(at+" "+id)), "")
			}
		}
	}
}
