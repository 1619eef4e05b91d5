package e2e

import (
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sluice/test/servers"
)

// secret is in each password that must never be printed.
const secret = "hunter2"

// with returns the system with more variables, for one test.
func (s *system) with(t *testing.T, env ...string) *system {
	changed := *s
	changed.T, changed.dir, changed.program = t, t.TempDir(), s.program.With(env...)
	return &changed
}

// refused requires serve to exit by itself, to say why, and to keep the secret.
func (s *system) refused(says string, env ...string) {
	s.Helper()
	out := s.exits(1, s.program.With(env...), "serve", "--listen=127.0.0.1:0", "--log-level=debug")
	assert.Contains(s, out, says)
	assert.NotContains(s, out, secret)
}

// hinted requires serve to wait, and to say what may be wrong.
func (s *system) hinted(says string, env ...string) {
	s.Helper()
	n := s.with(s.T, env...).launch("serve")
	eventually(s.T, "it says "+says, func() bool { return strings.Contains(n.Log(), "waiting for a server") })
	assert.Contains(s, n.Log(), says)
	require.NoError(s, n.Kill())
}

// works requires an order to go all the way, with no secret in the log.
func (s *system) works(secrets ...string) {
	s.Helper()
	n := s.serve("--log-level=debug")
	assert.Equal(s, "confirmed", n.score(`"customer":"a","price":1`).Status)
	n.cli("verify")
	n.cli("groups")
	require.NoError(s, n.Stop())
	for _, hidden := range append(secrets, secret, "ERROR") {
		assert.NotContains(s, n.Log(), hidden)
	}
}

func changeURL(t *testing.T, address string, change func(*url.URL)) string {
	u, err := url.Parse(address)
	require.NoError(t, err)
	change(u)
	return u.String()
}

func wrongPassword(u *url.URL) { u.User = url.UserPassword(u.User.Username(), secret) }

func passwordOf(t *testing.T, address string) (password string) {
	changeURL(t, address, func(u *url.URL) { password, _ = u.User.Password() })
	return password
}

func TestSecretsComeFromFilesAndAreNeverPrinted(t *testing.T) {
	t.Parallel()
	s := newSystem(t, addresses{})
	s.with(t,
		"SLUICE_DATABASE_URL=", "SLUICE_DATABASE_URL_FILE="+s.file("database", s.database+"\n"),
		"SLUICE_REDIS_URL=", "SLUICE_REDIS_URL_FILE="+s.file("redis", s.redis+"\r\n"),
		"SLUICE_CARD_KEY=", "SLUICE_CARD_KEY_FILE="+s.file("card", "a key for the tests only\n"),
	).works(passwordOf(t, s.database), passwordOf(t, s.redis), "a key for")

	s.refused("SLUICE_CARD_KEY is not the key", "SLUICE_CARD_KEY=a different key, "+secret)
	s.refused("password in SLUICE_DATABASE_URL was refused", "SLUICE_DATABASE_URL="+changeURL(t, s.database, wrongPassword))
	s.refused("password in SLUICE_REDIS_URL was refused", "SLUICE_REDIS_URL="+changeURL(t, s.redis, wrongPassword))
	s.refused("does not speak TLS", "SLUICE_DATABASE_URL="+strings.Replace(s.database, "sslmode=disable", "sslmode=require", 1))
	s.refused("SLUICE_KAFKA_BROKERS must look like", "SLUICE_KAFKA_BROKERS=me:"+secret+"@127.0.0.1:1")
	s.refused("the key: cannot read", "SLUICE_KAFKA_CERT="+s.file("cert", newIdentity(t, "me").cert), "SLUICE_KAFKA_KEY="+secret)
	// Each of these would parse, were it let through, to the loopback host and a closed port.
	for _, rest := range []string{"%zz" + secret + "@127.0.0.1:1", "1/" + secret + "@127.0.0.1:1/0",
		"1?" + secret + "=@127.0.0.1:1", "1#" + secret + "@127.0.0.1:1"} {
		s.refused("SLUICE_DATABASE_URL must look like", "SLUICE_DATABASE_URL=postgres://localhost:"+rest)
		s.refused("SLUICE_REDIS_URL must look like", "SLUICE_REDIS_URL=redis://localhost:"+rest)
	}
	s.refused("SLUICE_DATABASE_URL must look like", "SLUICE_DATABASE_URL=host=127.0.0.1 port=1 password=a "+secret+" dbname=x")

	for says, env := range map[string][]string{
		"SLUICE_REDIS_URL_FILE: cannot read": {"SLUICE_REDIS_URL=", "SLUICE_REDIS_URL_FILE=redis://:" + secret + "@127.0.0.1:1"},
		"not both":                           {"SLUICE_REDIS_URL_FILE=" + s.file("both", secret)},
	} {
		out, code := run(t, s.program.With(env...), "serve")
		assert.NotZero(t, code)
		assert.Contains(t, out, says)
		assert.NotContains(t, out, secret)
	}
}

func TestPostgresOverTLS(t *testing.T) {
	t.Parallel()
	server := newIdentity(t, "postgres")
	postgres := servers.OwnPostgres(t, servers.PostgresOptions{Parameters: map[string]string{"ssl": "on"}, Files: map[string][]byte{
		"server.crt": []byte(server.cert), "server.key": []byte(server.key),
		"pg_hba.conf": []byte("hostssl all all 127.0.0.1/32 scram-sha-256\nhost postgres all 127.0.0.1/32 scram-sha-256\n"),
	}})
	s := newSystem(t, addresses{database: postgres.URL()})
	mode := func(query string) string {
		return "SLUICE_DATABASE_URL=" + strings.Replace(s.database, "sslmode=disable", "sslmode="+query, 1)
	}
	trusted, other := "&sslrootcert="+s.file("ca.pem", server.cert), "&sslrootcert="+s.file("other.pem", newIdentity(t, "other").cert)
	s.with(t, mode("verify-full"+trusted)).works(passwordOf(t, s.database))
	s.refused("certificate is not trusted; check sslrootcert", mode("verify-full"+other))
	s.refused("certificate is not trusted; check sslrootcert", mode("verify-ca"+other))
	s.refused("for another host name", strings.Replace(mode("verify-full"+trusted), "127.0.0.1", "localhost", 1))
	s.refused("names a file that cannot be read", mode("verify-full&sslrootcert="+s.dir+"/none"))
	s.refused("check the user and sslmode", mode("disable"))
}
