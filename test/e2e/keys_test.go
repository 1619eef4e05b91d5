package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sluice/test/servers"
)

const (
	noKey      = "Authorization: "
	unknownKey = "sluice_aaaaaaaa_aaaaaaaaaaaaaaaaaaaaaaaaaa"
)

func bearer(key string) string { return "Authorization: Bearer " + key }

func (n *node) issue(role, name string) string {
	n.t.Helper()
	return expect[struct{ Key string }](n, 201, n.post("/keys", fmt.Sprintf(`{"role":%q,"name":%q}`, role, name))).Key
}

func (n *node) awaitRefusal(headers ...string) {
	n.t.Helper()
	eventually(n.t, "it is refused", func() bool { return n.do(http.MethodGet, "/session", "", headers...).status == 401 })
}

func TestAKeyIsShownOnceWorksEverywhereAndEndsEverywhere(t *testing.T) {
	t.Parallel()
	s := newSystem(t, addresses{})
	shell := sluice.With("SLUICE_DATABASE_URL=" + s.database)
	out, code := run(t, shell, "keys", "create", "--role", "admin", "--name", "first")
	require.Zero(t, code, out)
	require.Regexp(t, `^sluice_\w+\n$`, out)
	s.key = strings.TrimSpace(out)
	n, other := s.serve(), s.serve("--roles=api")

	out, _ = run(t, n.overHTTP(), "keys", "create", "--role=analyst", "--name=night shift")
	key := strings.TrimSpace(out)
	assert.JSONEq(t, `{"name":"night shift","role":"analyst","dev":false}`, string(other.do(http.MethodGet, "/session", "", bearer(key)).body))
	n.score(`"id":"o","customer":"a","price":2000`)
	assert.Contains(t, string(other.post("/orders/o/review", `{"decision":"approve"}`, bearer(key)).body), `"by":"night shift"`)

	out, code = run(t, shell, "keys", "revoke", key)
	require.Zero(t, code, out)
	n.awaitRefusal(bearer(key))
	other.awaitRefusal(bearer(key))
	expect[struct{}](n, 200, n.do(http.MethodDelete, "/keys/night%20shift", ""))
	expect[problemJSON](n, 409, n.post("/keys", `{"role":"admin","name":"night shift"}`))
	expect[problemJSON](n, 422, n.post("/keys", `{"role":"admin","name":"shell:root"}`))
	expect[problemJSON](n, 404, n.do(http.MethodDelete, "/keys/nobody", ""))

	s.awaitCount(5, "audit.events")
	assert.Equal(t, []string{"key.create", "key.revoke"}, n.trail("subject=key:night+shift"))
	assert.Equal(t, []string{"key.create"}, n.trail("actor=first"))
	assert.Equal(t, []string{"order.review"}, n.trail("actor=night+shift"))

	direct, _ := run(t, shell, "keys", "list")
	overHTTP, _ := run(t, n.overHTTP(), "keys", "list")
	assert.Equal(t, direct, overHTTP)
	assert.Regexp(t, `first +admin +\S+Z +-\n.*night shift +analyst +\S+Z +\S+Z\n`, direct)
	kept := fmt.Sprint(query[string](s,
		`SELECT k::text || encode(hash, 'escape') FROM api_keys k UNION ALL SELECT e::text FROM audit.events e`), direct, n.Log())
	assert.NotContains(t, kept, key[strings.LastIndex(key, "_"):])
}

func TestASessionStandsForItsKeyUntilEitherEnds(t *testing.T) {
	s, n := running(t)
	other, key := s.serve("--roles=api"), n.issue("analyst", "desk")
	signIn := func(headers ...string) (*http.Cookie, string) {
		cookie, err := http.ParseSetCookie(n.post("/session", "", append(headers, bearer(key))...).header.Get("Set-Cookie"))
		require.NoError(t, err)
		header := "Cookie: " + cookie.Name + "=" + cookie.Value
		assert.Equal(t, "desk", get[struct{ Name string }](other, "/session", noKey, header).Name)
		return cookie, header
	}
	cookie, session := signIn()
	assert.True(t, cookie.HttpOnly && cookie.SameSite == http.SameSiteLaxMode && cookie.MaxAge == 12*3600 && !cookie.Secure, cookie)
	assert.NotContains(t, key, cookie.Value)
	assert.NotContains(t, query[string](s, `SELECT encode(hash, 'escape') FROM sessions`)[0], cookie.Value)
	expect[problemJSON](n, 403, n.do(http.MethodGet, "/keys", "", noKey, session))
	expect[problemJSON](n, 403, n.post("/orders", alice, noKey, session, "Origin: https://shop.example"))
	expect[problemJSON](n, 401, n.post("/session", "", noKey, session))
	expect[problemJSON](n, 401, n.do(http.MethodGet, "/session", "", bearer(cookie.Value)))
	expect[problemJSON](n, 401, n.do(http.MethodGet, "/session", "", noKey, "Cookie: "+cookie.Name+"="+key))

	require.Equal(t, 204, other.do(http.MethodDelete, "/session", "", noKey, session).status)
	expect[problemJSON](other, 401, other.do(http.MethodGet, "/session", "", noKey, session))
	n.awaitRefusal(noKey, session)

	cookie, session = signIn("X-Forwarded-Proto: https")
	assert.True(t, cookie.Secure)
	s.exec(`UPDATE sessions SET expires_at = now()`)
	other.awaitRefusal(noKey, session)

	for range 60 {
		n.post("/session", "", bearer(key))
	}
	_, session = signIn()
	assert.Equal(t, 50, s.count("sessions"))
	n.cli("keys", "revoke", "desk")
	other.awaitRefusal(noKey, session)
}

func TestKeysAskLittleOfPostgreSQLAndOutlastIt(t *testing.T) {
	t.Parallel()
	postgres := servers.OwnPostgres(t, servers.PostgresOptions{})
	s := newSystem(t, addresses{database: postgres.URL()})
	n := s.serve("--roles=api")
	key, revoked := n.issue("ingest", "checkout"), n.issue("ingest", "old")
	expect[struct{}](n, 200, n.do(http.MethodDelete, "/keys/old", ""))

	// A view that counts how often the sessions, and so the keys, are read.
	s.exec(`CREATE SEQUENCE reads; ALTER TABLE sessions RENAME TO kept;
		CREATE VIEW sessions AS SELECT * FROM kept
		UNION ALL SELECT now() + interval '1h', sha256(nextval('reads')::text::bytea), (SELECT id FROM api_keys WHERE name = 'old')`)
	began := time.Now()
	var guessing sync.WaitGroup
	for i := range 50 {
		guessing.Go(func() {
			for j := range 10 {
				r, err := n.try(http.MethodPost, "/orders", alice, bearer(fmt.Sprintf("sluice_%08d_%026d", i, j)))
				assert.True(t, err == nil && r.status == 401, "%v %s", err, r.body)
			}
		})
	}
	guessing.Wait()
	reads := query[float64](s, `SELECT last_value FROM reads`)[0]
	assert.GreaterOrEqual(t, reads, 10.0)
	assert.LessOrEqual(t, reads, 20*time.Since(began).Seconds()+5)

	require.NoError(t, postgres.Stop())
	assert.Contains(t, expect[problemJSON](n, 503, n.post("/orders", alice, bearer(unknownKey))).Detail, "postgres")
	expect[orderJSON](n, 201, n.post("/orders", alice, bearer(key)))
	expect[problemJSON](n, 401, n.post("/orders", alice, bearer(revoked)))
	expect[problemJSON](n, 401, n.post("/orders", alice, bearer("nonsense")))
}

func TestAnIngestKeyCannotSetHistoryAndCommandsSayWhatKeyTheyNeed(t *testing.T) {
	s, n := running(t)
	key := n.issue("ingest", "checkout")
	const past = `{"customer":"a","price":1,"history":true}`
	assert.Equal(t, "history", expect[problemJSON](n, 403, n.post("/orders", past, bearer(key))).Errors[0].Field)
	batch := expect[batchJSON](n, 200, n.post("/orders/batch", past+"\n"+alice, bearer(key)))
	assert.Equal(t, []int{403, 201}, []int{batch.Results[0].Status, batch.Results[1].Status})

	file := s.file("orders.csv", "created_at,customer,price\n2020-01-02T10:00:00Z,a,1\n")
	for _, c := range []struct{ key, says, command string }{
		{"", "SLUICE_API_KEY is not set", "dlq list"},
		{"", "SLUICE_DATABASE_URL", "keys list"},
		{unknownKey, "SLUICE_API_KEY was refused: this is not a key", "import " + file},
		{key, "needs the role analyst, and the key has the role ingest", "rules list"},
		{key, "sluice: history needs the role analyst", "import " + file},
		{key, "history needs the role analyst", "simulate --force --rate=0 --count=20"},
	} {
		out, code := run(t, n.overHTTP().With("SLUICE_API_KEY="+c.key), strings.Fields(c.command)...)
		assert.Equal(t, 1, code, c.command)
		assert.Contains(t, out, c.says, c.command)
	}
	assert.Zero(t, s.count("orders WHERE history"))
	out, code := run(t, n.overHTTP().With("SLUICE_API_KEY="+key+"\n"), "import", "--live", file)
	assert.Zero(t, code, out)
	out, code = run(t, n.overHTTP().With("SLUICE_API_KEY="+n.issue("analyst", "desk")), "simulate", "--force", "--rate=0", "--count=20")
	assert.Zero(t, code, out)
}
