//go:build real

package e2e

import (
	"fmt"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"sluice/app/embedded/child"
	"sluice/test/servers"
)

func TestRedisOverTLS(t *testing.T) {
	t.Parallel()
	files, server := &system{T: t, dir: t.TempDir()}, newIdentity(t, "redis")
	port, err := child.FreePort()
	require.NoError(t, err)
	authority := files.file("cert.pem", server.cert)
	redis := servers.OwnRedis(t, servers.RedisOptions{Args: []string{
		"--tls-port", fmt.Sprint(port), "--tls-cert-file", authority, "--tls-key-file", files.file("key.pem", server.key),
		"--tls-auth-clients", "no",
	}})
	plain := changeURL(t, redis.URL(), func(u *url.URL) { u.Host = child.Loopback(port) })
	secure := strings.Replace(plain, "redis:", "rediss:", 1)
	s, trusted := newSystem(t, addresses{redis: secure}), "SLUICE_REDIS_CA="+authority

	s.with(t, trusted).works(passwordOf(t, secure))
	s.refused("certificate is not trusted; check SLUICE_REDIS_CA")
	s.refused("password in SLUICE_REDIS_URL was refused", trusted, "SLUICE_REDIS_URL="+changeURL(t, secure, wrongPassword))
	s.refused("must start with rediss://", trusted, "SLUICE_REDIS_URL="+plain)
	s.hinted("check rediss://", "SLUICE_REDIS_URL="+plain)
	s.hinted("check rediss://", "SLUICE_REDIS_URL="+strings.Replace(redis.URL(), "redis:", "rediss:", 1))
}

// securedKafka has a listener of each kind. Only its plain-text ones, which the
// test itself uses, may do anything without an ACL.
func securedKafka(t *testing.T, server, client identity) *servers.KafkaBroker {
	const login = "org.apache.kafka.common.security."
	properties := map[string]string{
		"ssl.keystore.type": "PEM", "ssl.keystore.certificate.chain": server.cert, "ssl.keystore.key": server.key,
		"ssl.truststore.type": "PEM", "ssl.truststore.certificates": client.cert,
		"listener.name.mutual.ssl.client.auth": "required",
		"ssl.principal.mapping.rules":          "RULE:^CN=(.*)$/$1/,DEFAULT",
		"authorizer.class.name":                "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
		"super.users":                          "User:ANONYMOUS",

		"listener.name.sasl.sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-256,SCRAM-SHA-512",
		"listener.name.sasl.plain.sasl.jaas.config": login + `plain.PlainLoginModule required user_sluice="right-` +
			secret + `" user_nobody="` + secret + `";`,
		"listener.name.sasl.scram-sha-256.sasl.jaas.config":  login + "scram.ScramLoginModule required;",
		"listener.name.sasl.scram-sha-512.sasl.jaas.config":  login + "scram.ScramLoginModule required;",
		"listener.name.clear.sasl.enabled.mechanisms":        "SCRAM-SHA-512",
		"listener.name.clear.scram-sha-512.sasl.jaas.config": login + "scram.ScramLoginModule required;",
	}
	return servers.OwnKafka(t, servers.KafkaOptions{
		Properties: properties,
		Listeners:  map[string]string{"TLS": "SSL", "MUTUAL": "SSL", "SASL": "SASL_SSL", "CLEAR": "SASL_PLAINTEXT"},
	}).Brokers[0]
}

// provision does what docs/operations/connections.md asks of a cluster's owner.
func (s *system) provision(admin *kadm.Client) {
	ctx := s.Context()
	topics := []string{
		s.name("orders"), s.name("orders.decided"), s.name("payments"), s.name("audit"), s.name("dead-letters"), s.name("replays"),
	}
	for _, acl := range []*kadm.ACLBuilder{
		kadm.NewACLs().Topics(topics...).ResourcePatternType(kadm.ACLPatternLiteral).Operations(kadm.OpRead, kadm.OpWrite),
		kadm.NewACLs().Groups(s.name("order-processors")).ResourcePatternType(kadm.ACLPatternPrefixed).Operations(kadm.OpRead),
	} {
		results, err := admin.CreateACLs(ctx, acl.Allow("User:sluice").AllowHosts("*"))
		require.NoError(s, err)
		require.NoError(s, results[0].Err)
	}
	for _, mechanism := range []kadm.ScramMechanism{kadm.ScramSha256, kadm.ScramSha512} {
		results, err := admin.AlterUserSCRAMs(ctx, nil, []kadm.UpsertSCRAM{
			{User: "sluice", Mechanism: mechanism, Iterations: 4096, Password: "right-" + secret},
		})
		require.NoError(s, err)
		require.NoError(s, results.Error())
	}
	s.refused("does not exist, and creating it failed")
	created, err := admin.CreateTopics(ctx, 2, 1, nil, topics...)
	require.NoError(s, err)
	require.NoError(s, created.Error())
}

func TestKafkaOverTLSAndSASL(t *testing.T) {
	t.Parallel()
	server, client := newIdentity(t, "kafka"), newIdentity(t, "sluice")
	broker := securedKafka(t, server, client)
	s := newSystem(t, addresses{brokers: []string{broker.Addr}})
	at := func(listener string, env ...string) []string {
		return append(env, "SLUICE_KAFKA_BROKERS="+broker.Listeners[listener])
	}
	account := func(mechanism, user, password string) []string {
		return []string{"SLUICE_KAFKA_SASL_MECHANISM=" + mechanism, "SLUICE_KAFKA_SASL_USERNAME=" + user,
			"SLUICE_KAFKA_SASL_PASSWORD_FILE=" + s.file(password, password+"\n")}
	}
	trusted := "SLUICE_KAFKA_CA=" + s.file("ca.pem", server.cert)
	sasl := func(mechanism, user, password string) []string {
		return slices.Concat(at("SASL", trusted), account(mechanism, user, password))
	}
	certificate := func(who identity, name string) []string {
		return at("MUTUAL", trusted, "SLUICE_KAFKA_CERT="+s.file(name+".crt", who.cert), "SLUICE_KAFKA_KEY_FILE="+s.file(name+".key", who.key))
	}
	const right = "right-" + secret
	s.with(t, sasl("PLAIN", "sluice", right)...).provision(kadm.NewClient(s.kafka()))

	for name, env := range map[string][]string{
		"TLS":                at("TLS", trusted),
		"client certificate": certificate(client, "client"),
		"PLAIN":              sasl("PLAIN", "sluice", right),
		"SCRAM-SHA-256":      sasl("scram-sha-256", "sluice", right),
		"SCRAM-SHA-512":      sasl("SCRAM-SHA-512", "sluice", right),
		"SCRAM without TLS":  at("CLEAR", account("SCRAM-SHA-512", "sluice", right)...),
	} {
		t.Run(name, func(t *testing.T) { s.with(t, env...).works(strings.Split(client.key, "\n")[1]) })
	}
	for name, c := range map[string]struct {
		says string
		env  []string
	}{
		"wrong PLAIN password":  {"SLUICE_KAFKA_SASL_PASSWORD was refused", sasl("PLAIN", "sluice", secret)},
		"wrong SCRAM password":  {"SLUICE_KAFKA_SASL_PASSWORD was refused", sasl("SCRAM-SHA-512", "sluice", secret)},
		"mechanism not offered": {"SLUICE_KAFKA_SASL_MECHANISM was refused", at("CLEAR", account("PLAIN", "sluice", right)...)},
		"SASL not expected":     {"SLUICE_KAFKA_SASL_MECHANISM was refused", at("HOST", account("PLAIN", "sluice", right)...)},
		"no topic permission":   {"lacks a permission: topic", sasl("PLAIN", "nobody", secret)},
		"no group permission":   {"lacks a permission", append(sasl("PLAIN", "sluice", right), "SLUICE_GROUP=other")},
		"untrusted broker":      {"not trusted; check SLUICE_KAFKA_CA", at("TLS", "SLUICE_KAFKA_TLS=true")},
		"no client certificate": {"wants a client certificate", at("MUTUAL", trusted)},
		"untrusted client":      {"wants a client certificate", certificate(newIdentity(t, "sluice"), "stranger")},
		"plain text to TLS":     {"set SLUICE_KAFKA_TLS", at("TLS")},
	} {
		t.Run(name, func(t *testing.T) {
			s := s.with(t, c.env...)
			s.refused(c.says)
			assert.Contains(t, s.exits(1, s.program, "verify"), c.says)
		})
	}
	// Here because only Apache Kafka lets a client of the new protocol into a classic group.
	t.Run("foreign member of the new protocol", func(t *testing.T) {
		s := s.with(t, sasl("PLAIN", "sluice", right)...)
		n := s.serve()
		n.score(`"customer":"a","price":1`)
		s.join("order-processors", "intruder", kgo.ServerSideBalancer())
		eventually(t, "it is logged", func() bool { return strings.Contains(n.Log(), `"client_id":"intruder"`) })
		assert.Equal(t, "consumer", s.group(s.program, "order-processors").Type)
	})
	t.Run("TLS to plain text", func(t *testing.T) { s.with(t).hinted("check SLUICE_KAFKA_TLS", at("HOST", trusted)...) })
	t.Run("SASL missing", func(t *testing.T) { s.with(t).hinted("SLUICE_KAFKA_SASL_MECHANISM", at("SASL", trusted)...) })
}
