// Package config holds Sluice's settings, with their flags, defaults and checks.
package config

import (
	"log/slog"
	"slices"
	"time"

	"sluice/app/api"
	"sluice/middleware/consumer"
)

// Config is all that an App needs. Its tags give each setting's flag, help and
// default; a zero field takes the default.
type Config struct {
	Servers
	Options
	Roles []consumer.Role `help:"Run only: api, score, dead-letters, payments, notify, audit, ledger, your handler." placeholder:"ROLE"`

	// Dev refuses requests that do not come from this machine's own programs.
	Dev bool `kong:"-"`
	// Demo says that the orders are made up. Nothing that they cause leaves the
	// process, whatever the other settings say.
	Demo bool         `kong:"-"`
	Log  *slog.Logger `kong:"-"`
}

// Servers says how to reach Kafka, PostgreSQL and Redis.
type Servers struct {
	Kafka       KafkaServers `embed:"" prefix:"kafka-"`
	DatabaseURL string       `name:"database-url" help:"PostgreSQL, as postgres://user:password@host/database." placeholder:"URL"`
	RedisURL    string       `name:"redis-url" help:"Redis, as redis://:password@host:6379, or rediss:// for TLS." placeholder:"URL"`
	RedisCA     string       `name:"redis-ca" help:"PEM file of the authority that signed Redis's certificate." placeholder:"FILE"`
	CardKey     string       `help:"Secret that turns full card numbers into fingerprints. Without it they are refused." placeholder:"SECRET"`
}

// KafkaServers says how to reach Kafka.
type KafkaServers struct {
	Brokers       []string `help:"Kafka brokers." placeholder:"HOST:PORT"`
	TLS           bool     `name:"tls" help:"Connect to Kafka with TLS."`
	CA            string   `name:"ca" help:"PEM file of the authority that signed the brokers' certificates. Implies TLS." placeholder:"FILE"`
	Cert          string   `help:"PEM file of a client certificate. Implies TLS." placeholder:"FILE"`
	Key           string   `help:"PEM file of the client certificate's key." placeholder:"FILE"`
	SASLMechanism string   `name:"sasl-mechanism" help:"PLAIN, SCRAM-SHA-256 or SCRAM-SHA-512." placeholder:"NAME"`
	SASLUsername  string   `name:"sasl-username" help:"Kafka account." placeholder:"NAME"`
	SASLPassword  string   `name:"sasl-password" help:"The account's password." placeholder:"SECRET"`
}

// Options are the settings that do not depend on where the servers are.
type Options struct {
	Listen string `help:"Address for HTTP." default:"127.0.0.1:8080"`
	Rules  string `help:"Rules file. It is applied if it differs from the one given last time." placeholder:"FILE"`
	Topics
	Payment Payments `embed:"" prefix:"payment-"`
	Webhook Webhooks `embed:"" prefix:"webhook-"`
	Ledger
	Expiry
	api.Limits
	Tracing
}

// Expiry says how long orders are kept.
type Expiry struct {
	ExpireAfter time.Duration `help:"Each day, delete orders older than this, such as 2160h. Off by default." placeholder:"DURATION"`
}

// Tracing says where traces go. OpenTelemetry's own OTEL_ variables set the rest.
type Tracing struct {
	TraceURL string `name:"trace-url" help:"OTLP/HTTP collector of traces. By default OTEL_EXPORTER_OTLP_ENDPOINT." placeholder:"URL"`

	TraceRatio *float64 `help:"Share of new traces to keep, 0 to 1. By default OTEL_TRACES_SAMPLER, or all." placeholder:"SHARE"`
}

// The built-in roles. Each but RoleAPI is also the name of a handler.
const (
	RoleAPI         consumer.Role = "api"
	RoleScore       consumer.Role = "score"
	RoleDeadLetters consumer.Role = "dead-letters"
	RolePayments    consumer.Role = "payments"
	RoleNotify      consumer.Role = "notify"
	RoleAudit       consumer.Role = "audit"
	RoleLedger      consumer.Role = "ledger"
)

// HasRole reports whether this process takes on a role.
func (c *Config) HasRole(role consumer.Role) bool {
	return len(c.Roles) == 0 || slices.Contains(c.Roles, role)
}

// RunsLedger reports whether this process reads the ledger's events from RabbitMQ.
func (c *Config) RunsLedger() bool { return c.AMQPURL != "" && c.HasRole(RoleLedger) }
