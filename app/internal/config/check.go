package config

import (
	"errors"
	"fmt"
	"log/slog"
	"regexp"
	"slices"
	"time"

	"github.com/alecthomas/kong"

	"sluice/app/internal/rabbitmq"
	"sluice/handlers/payment"
	"sluice/middleware/consumer"
	"sluice/middleware/httppost"
)

// minCardKey keeps fingerprints from being reversed by trying every key.
const minCardKey = 16

// Complete returns c with its defaults filled in, and an error that names every bad setting.
func Complete(c Config) (Config, error) {
	if err := kong.ApplyDefaults(&c); err != nil {
		return c, err
	}
	if c.Log == nil {
		c.Log = slog.Default()
	}
	if c.Demo {
		// Webhooks, the ledger's queue and a program's own handlers all reach real systems.
		c.Roles = []consumer.Role{RoleAPI, RoleScore, RoleDeadLetters, RolePayments, RoleAudit}
		c.Payment.Provider, c.AMQPURL = payment.Sandbox, ""
	}
	var problems []error
	need := func(ok bool, message string) {
		if !ok {
			problems = append(problems, errors.New(message))
		}
	}
	checkCore(&c, need)
	checkPayments(&c, need)
	checkWebhooks(&c, need)
	checkLedger(&c, need)
	return c, errors.Join(problems...)
}

// needFunc notes message as a problem unless ok is true.
type needFunc func(ok bool, message string)

func checkCore(c *Config, need needFunc) {
	topics := c.Names()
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
}

func checkPayments(c *Config, need needFunc) {
	p := c.Payment
	need(slices.Contains([]string{"", payment.None, payment.Wallet, payment.HTTP, payment.Sandbox}, p.Provider),
		"SLUICE_PAYMENT_PROVIDER must be wallet, http, sandbox or none")
	need(p.Provider != payment.Sandbox || c.Dev,
		"SLUICE_PAYMENT_PROVIDER can be sandbox only in sluice dev: it calls orders paid and moves no money")
	need(p.Timeout > 0 && p.MaxWait > 0, "SLUICE_PAYMENT_TIMEOUT and SLUICE_PAYMENT_MAX_WAIT must be above zero")
	if p.Provider == payment.HTTP {
		err := httppost.CheckURL(p.URL)
		need(err == nil, fmt.Sprint("SLUICE_PAYMENT_URL ", err))
		need(p.KeyLife > p.MaxWait+p.Timeout,
			"SLUICE_PAYMENT_KEY_LIFE must be longer than SLUICE_PAYMENT_MAX_WAIT plus SLUICE_PAYMENT_TIMEOUT")
	}
}

func checkWebhooks(c *Config, need needFunc) {
	durations := append([]time.Duration{c.Webhook.Timeout}, c.Webhook.Retries...)
	need(slices.Min(durations) > 0, "SLUICE_WEBHOOK_TIMEOUT and SLUICE_WEBHOOK_RETRIES must be above zero")
}

func checkLedger(c *Config, need needFunc) {
	need(c.AMQPURL != "" || !slices.Contains(c.Roles, RoleLedger), "the role ledger needs SLUICE_AMQP_URL")
	need(c.AMQPURL == "" || rabbitmq.ValidURL(c.AMQPURL) && !HasStrayAt(c.AMQPURL),
		"SLUICE_AMQP_URL must look like amqp://user:password@host:5672/vhost, with special characters percent-encoded")
	need(c.LedgerQueue != c.LedgerDeadLetterQueue && c.LedgerExchange != c.LedgerDeadLetterExchange,
		"the ledger's dead-letter exchange and queue must differ from those of its events")
}

var strayAt = regexp.MustCompile(`^\w+://.*[/?#@].*@`)

// HasStrayAt reports whether a URL has an @ after the place of its password. A password with unescaped
// special characters can still parse, as part of a host or a database, and errors would then quote it.
func HasStrayAt(url string) bool { return strayAt.MatchString(url) }
