package e2e

import (
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sluice/app"
	"sluice/app/apptest"
	"sluice/test/rig"
)

// leastRole says who may use each route. It is written out here so that a change of role takes two hands.
var leastRole = map[string]string{
	"GET /health":       "anyone",
	"GET /ready":        "anyone",
	"GET /metrics":      "anyone",
	"GET /openapi.json": "anyone",
	"GET /sign-in":      "anyone",
	"POST /sign-in":     "anyone",

	"POST /orders":              "ingest",
	"POST /orders/batch":        "ingest",
	"GET /orders/{id}":          "ingest",
	"POST /orders/{id}/label":   "ingest",
	"POST /orders/{id}/outcome": "ingest",
	"POST /labels":              "ingest",

	"GET /session":                  "analyst",
	"POST /session":                 "analyst",
	"DELETE /session":               "analyst",
	"GET /orders":                   "analyst",
	"GET /stats":                    "analyst",
	"POST /orders/{id}/review":      "analyst",
	"GET /rules":                    "analyst",
	"GET /rules/live":               "analyst",
	"GET /rules/{version}":          "analyst",
	"POST /rules":                   "analyst",
	"POST /rules/check":             "analyst",
	"POST /rules/rollback":          "analyst",
	"POST /rules/backtest":          "analyst",
	"POST /rules/backtest/stream":   "analyst",
	"POST /rules/train":             "analyst",
	"GET /lists":                    "analyst",
	"POST /lists":                   "analyst",
	"POST /lists/remove":            "analyst",
	"GET /dead-letters":             "analyst",
	"GET /dead-letters/causes":      "analyst",
	"GET /dead-letters/{id}":        "analyst",
	"GET /losses":                   "analyst",
	"GET /groups":                   "analyst",
	"GET /wallets":                  "analyst",
	"GET /wallets/{id}":             "analyst",
	"GET /wallets/{id}/statement":   "analyst",
	"GET /payments":                 "analyst",
	"GET /payments/{id}":            "analyst",
	"GET /webhooks/{id}/deliveries": "analyst",
	"GET /audit":                    "analyst",
	"GET /ledger/v1/orders/{id}":    "analyst",
	"GET /activity":                 "analyst",
	"GET /waiting":                  "analyst",
	"GET /pipeline":                 "analyst",
	"GET /orders/{id}/timeline":     "analyst",

	"POST /dead-letters/{id}/replay":  "admin",
	"POST /dead-letters/{id}/discard": "admin",
	"POST /dead-letters/replay":       "admin",
	"POST /dead-letters/discard":      "admin",
	"POST /groups/{name}/seek":        "admin",
	"POST /losses/acknowledge":        "admin",
	"POST /payments/resolve":          "admin",
	"POST /verify":                    "admin",
	"POST /wallets":                   "admin",
	"POST /wallets/{id}/deposits":     "admin",
	"POST /wallets/transfer":          "admin",
	"POST /payments/{id}/resolve":     "admin",
	"GET /webhooks":                   "admin",
	"POST /webhooks":                  "admin",
	"DELETE /webhooks/{id}":           "admin",
	"POST /webhooks/{id}/retry":       "admin",
	"GET /keys":                       "admin",
	"POST /keys":                      "admin",
	"DELETE /keys/{name}":             "admin",
	"POST /privacy/erase":             "admin",
	"POST /privacy/expire":            "admin",

	"GET /{$}":                        "analyst",
	"GET /console/assets/{name}":      "analyst",
	"POST /console/sign-out":          "analyst",
	"GET /console/orders":             "analyst",
	"GET /console/search":             "analyst",
	"GET /console/orders/{id}":        "analyst",
	"POST /console/orders/{id}":       "analyst",
	"GET /console/review":             "analyst",
	"POST /console/review":            "analyst",
	"GET /console/rules":              "analyst",
	"GET /console/rules/{version}":    "analyst",
	"POST /console/rules/{version}":   "analyst",
	"GET /console/rules/edit":         "analyst",
	"POST /console/rules/edit":        "analyst",
	"GET /console/lists":              "analyst",
	"POST /console/lists":             "analyst",
	"GET /console/dead-letters":       "analyst",
	"GET /console/dead-letters/{id}":  "analyst",
	"POST /console/search":            "analyst",
	"POST /console/audit":             "analyst",
	"GET /console/pipeline":           "analyst",
	"GET /console/audit":              "analyst",
	"GET /console/wallets":            "analyst",
	"GET /console/wallets/{id}":       "analyst",
	"GET /console/{rest...}":          "analyst",
	"POST /console/dead-letters":      "admin",
	"POST /console/dead-letters/{id}": "admin",
	"POST /console/wallets":           "admin",
	"POST /console/wallets/{id}":      "admin",
}

// gets has what no key, an unknown key, a revoked admin's, and an ingest, analyst and admin key get.
var gets = map[string]string{
	"anyone":  " in  in  in  in  in  in",
	"ingest":  "401 401 401  in  in  in",
	"analyst": "401 401 401 403  in  in",
	"admin":   "401 401 401 403 403  in",
}

// embed runs an API in the test's own process, which can be asked for its route table.
func (s *system) embed() (*app.App, *node) {
	a, err := app.New(app.Config{
		Log: slog.New(slog.DiscardHandler), Roles: []app.Role{app.RoleAPI},
		Servers: app.Servers{Kafka: app.KafkaServers{Brokers: s.brokers}, DatabaseURL: s.database, RedisURL: s.redis},
		Options: app.Options{Listen: "127.0.0.1:0", Topics: app.Topics{
			OrdersTopic: s.name("orders"), DecidedTopic: s.name("decided"), PaymentsTopic: s.name("payments"), AuditTopic: s.name("audit"),
			DeadLettersTopic: s.name("dead-letters"), ReplaysTopic: s.name("replays"), Group: s.name("group"),
		}},
	})
	require.NoError(s, err)
	stopped := make(chan error, 1)
	go func() { stopped <- a.Run(s.Context()) }()
	select {
	case err := <-stopped:
		s.Fatal(err)
	case <-a.Ready():
	}
	s.Cleanup(func() { assert.NoError(s, <-stopped) })
	return a, &node{Process: &rig.Process{URL: "http://" + a.Addr().String()}, t: s.T, system: s}
}

// Run it with -v to see the table.
func TestEachRouteAdmitsItsRolesAndNobodyElse(t *testing.T) {
	t.Parallel()
	s := newSystem(t, addresses{})
	a, n := s.embed()
	s.key = s.newKey("admin")
	revoked := n.issue("admin", "revoked")
	expect[struct{}](n, 200, n.do(http.MethodDelete, "/keys/revoked", ""))
	callers := []string{
		noKey, bearer(unknownKey), bearer(revoked), bearer(n.issue("ingest", "i")), bearer(n.issue("analyst", "a")), bearer(s.key),
	}
	document := get[struct {
		Paths map[string]map[string]struct {
			Role     string `json:"x-role"`
			Security []map[string][]string
		}
	}](n, "/openapi.json")

	var served []string
	for _, route := range apptest.Routes(a) {
		served = append(served, route.Pattern)
		role, listed := leastRole[route.Pattern]
		if !listed {
			t.Errorf("a new route: if %s is the right role for it, add this line to leastRole in test/e2e/routes_test.go:\n\t%q: %q,",
				route.Role, route.Pattern, route.Role)
			continue
		}
		method, pattern, ok := strings.Cut(route.Pattern, " ")
		require.True(t, ok, "%s must name its method", route.Pattern)
		// The query and the body are wrong for every route, so that being let in changes nothing.
		path := regexp.MustCompile(`\{\w+(\.\.\.)?\}`).ReplaceAllString(strings.TrimSuffix(pattern, "{$}"), "0") + "?no=such"
		var got []string
		for _, caller := range callers {
			got = append(got, atTheGate(t, n.do(method, path, "{", caller), role))
		}
		t.Logf("%s  %s", strings.Join(got, " "), route.Pattern)
		assert.Equal(t, gets[role], strings.Join(got, " "), route.Pattern)

		op, documented := document.Paths[pattern][strings.ToLower(method)]
		browser := n.do(method, path, "", noKey, "Accept: text/html")
		switch {
		case documented:
			assert.Equal(t, role, op.Role, "/openapi.json on %s", route.Pattern)
			assert.Equal(t, role != "anyone", len(op.Security) == 1, "/openapi.json on %s", route.Pattern)
			assert.NotEqual(t, http.StatusSeeOther, browser.status, route.Pattern)
		case method == http.MethodGet && role != "anyone":
			assert.Equal(t, "/sign-in?next="+url.QueryEscape(path), browser.header.Get("Location"), route.Pattern)
		}
	}
	for pattern := range leastRole {
		assert.True(t, slices.Contains(served, pattern), "%s is gone: take it out of leastRole in test/e2e/routes_test.go", pattern)
	}
}

// atTheGate says whether a request was refused or let in.
func atTheGate(t *testing.T, r response, role string) string {
	assert.NotEmpty(t, r.header.Get("Content-Security-Policy"))
	assert.NotContains(t, string(r.body), "no such route")
	switch r.status {
	case http.StatusUnauthorized:
		assert.Contains(t, r.header.Get("WWW-Authenticate"), "Bearer")
	case http.StatusForbidden:
		assert.Contains(t, string(r.body), "needs the role "+role)
	default:
		assert.Less(t, r.status, 500, "%s", r.body)
		return " in"
	}
	assert.Equal(t, "application/problem+json", r.header.Get("Content-Type"))
	return fmt.Sprint(r.status)
}
