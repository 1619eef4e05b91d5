package server

import (
	"errors"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/alecthomas/kong"

	"sluice/app/api"
	"sluice/handlers/payment"
	"sluice/middleware/consumer"
)

// Config is all that an App needs. Its tags give each setting's flag, help and
// default; a zero field takes the default.
type Config struct {
	Servers
	Options
	Roles []Role `help:"What this process does: api, score, dead-letters, payments, notify, audit, ledger, or your own handler's name. By default, all that are configured." placeholder:"ROLE"`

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

// Topics names what Sluice uses in Kafka, and says how to create it.
type Topics struct {
	OrdersTopic      string        `help:"Topic of incoming orders." default:"orders"`
	DecidedTopic     string        `help:"Topic of verdicts." default:"orders.decided"`
	PaymentsTopic    string        `help:"Topic of payments' outcomes." default:"payments"`
	AuditTopic       string        `help:"Topic of audit events." default:"audit"`
	DeadLettersTopic string        `help:"Topic of messages that were given up on." default:"dead-letters"`
	ReplaysTopic     string        `help:"Topic of replayed dead letters." default:"dead-letters.replays"`
	Group            string        `help:"Consumer group that scores orders. The other groups' names start with it." default:"order-processors"`
	Partitions       int32         `help:"Partitions of a topic that Sluice creates." default:"3"`
	Retention        time.Duration `help:"How long a topic that Sluice creates keeps orders and verdicts." default:"168h"`
}

func (t Topics) lettersGroup() string { return t.Group + "." + string(RoleDeadLetters) }

func (t Topics) ownsGroup(name string) bool {
	return name == t.Group || strings.HasPrefix(name, t.Group+".")
}

// Role is a part of the work that a process can take on.
type Role = consumer.Role

// The roles.
const (
	RoleAPI         Role = "api"
	RoleScore       Role = "score"
	RoleDeadLetters Role = "dead-letters"
	RolePayments    Role = "payments"
	RoleNotify      Role = "notify"
	RoleAudit       Role = "audit"
	RoleLedger      Role = "ledger"
)

// minCardKey keeps fingerprints from being reversed by trying every key.
const minCardKey = 16

func (c *Config) complete() error {
	if err := kong.ApplyDefaults(c); err != nil {
		return err
	}
	if c.Log == nil {
		c.Log = slog.Default()
	}
	if c.Demo {
		// Webhooks, the ledger's queue and a program's own handlers all reach real systems.
		c.Roles = []Role{RoleAPI, RoleScore, RoleDeadLetters, RolePayments, RoleAudit}
		c.Payment.Provider, c.AMQPURL = payment.Sandbox, ""
	}
	var problems []error
	need := func(ok bool, message string) {
		if !ok {
			problems = append(problems, errors.New(message))
		}
	}
	topics := []string{c.OrdersTopic, c.DecidedTopic, c.PaymentsTopic, c.AuditTopic, c.DeadLettersTopic, c.ReplaysTopic}
	slices.Sort(topics)
	need(len(c.Kafka.Brokers) > 0, "SLUICE_KAFKA_BROKERS is not set")
	need(c.DatabaseURL != "", "SLUICE_DATABASE_URL is not set")
	need(c.RedisURL != "", "SLUICE_REDIS_URL is not set")
	need(c.CardKey == "" || len(c.CardKey) >= minCardKey, "SLUICE_CARD_KEY must have at least 16 characters")
	need(c.Partitions > 0, "SLUICE_PARTITIONS must be 1 or more")
	need(c.Retention >= time.Minute, "SLUICE_RETENTION must be a minute or more")
	need(len(slices.Compact(topics)) == 6, "the six topics must have different names")
	need(c.ExpireAfter >= 0, "SLUICE_EXPIRE_AFTER must not be negative")
	need(c.RateLimit > 0, "SLUICE_RATE_LIMIT must be 1 or more")
	need(c.BacktestMemory > 0, "SLUICE_BACKTEST_MEMORY must be 1 or more")
	c.checkPayments(need)
	c.checkWebhooks(need)
	c.checkLedger(need)
	return errors.Join(problems...)
}

func (c *Config) has(role Role) bool { return len(c.Roles) == 0 || slices.Contains(c.Roles, role) }
