package server

import (
	"fmt"
	"slices"
	"time"

	"sluice/app/internal/rabbitmq"
	"sluice/handlers/ledger"
	"sluice/handlers/payment"
	"sluice/middleware/httppost"
)

// Payments chooses and configures the provider that charges confirmed orders.
type Payments struct {
	Provider string        `help:"Who charges confirmed orders: wallet, http, sandbox (the default of dev, and only there), or none to stop. Only later verdicts are charged." placeholder:"NAME"`
	URL      string        `name:"url" help:"Where the http provider takes charges." placeholder:"URL"`
	Token    string        `help:"Sent to the http provider as a bearer token." placeholder:"SECRET"`
	Timeout  time.Duration `help:"How long to wait for the http provider, before asking again." default:"10s"`
	MaxWait  time.Duration `help:"An order whose verdict is older than this is held for a person, not charged." default:"1h"`
	KeyLife  time.Duration `help:"How long the http provider remembers an idempotency key." default:"24h"`
}

// Webhooks sets the timeout and the retries of webhook deliveries.
type Webhooks struct {
	Timeout time.Duration   `help:"How long an endpoint has to answer." default:"15s"`
	Retries []time.Duration `help:"The pauses after each failed attempt." default:"5s,30s,2m,10m,30m,1h,2h,5h,10h,12h"`
}

// Ledger says where the ledger's events are.
type Ledger struct {
	AMQPURL                  string `name:"amqp-url" help:"RabbitMQ, as amqp://user:password@host:5672/. Setting it runs the ledger projection." placeholder:"URL"`
	LedgerExchange           string `help:"Exchange of the ledger's events." default:"crypto.ledger.events"`
	LedgerQueue              string `help:"Queue that the projection reads." default:"go-ledger-order-projections"`
	LedgerDeadLetterExchange string `help:"Exchange for invalid events." default:"crypto.ledger.events.dlx"`
	LedgerDeadLetterQueue    string `help:"Queue for invalid events." default:"go-ledger-order-projections.dlq"`
}

func (l Ledger) rabbit() rabbitmq.Config {
	return rabbitmq.Config{
		URL: l.AMQPURL, Exchange: l.LedgerExchange, Queue: l.LedgerQueue,
		DeadExchange: l.LedgerDeadLetterExchange, DeadQueue: l.LedgerDeadLetterQueue,
		RoutingKeys: []string{ledger.Created, ledger.Canceled},
	}
}

func (c *Config) checkPayments(need func(ok bool, message string)) {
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

func (c *Config) checkWebhooks(need func(ok bool, message string)) {
	durations := append([]time.Duration{c.Webhook.Timeout}, c.Webhook.Retries...)
	need(slices.Min(durations) > 0, "SLUICE_WEBHOOK_TIMEOUT and SLUICE_WEBHOOK_RETRIES must be above zero")
}

func (c *Config) checkLedger(need func(ok bool, message string)) {
	need(c.AMQPURL != "" || !slices.Contains(c.Roles, RoleLedger), "the role ledger needs SLUICE_AMQP_URL")
	need(c.AMQPURL == "" || rabbitmq.ValidURL(c.AMQPURL) && !strayAt(c.AMQPURL),
		"SLUICE_AMQP_URL must look like amqp://user:password@host:5672/vhost, with special characters percent-encoded")
	need(c.LedgerQueue != c.LedgerDeadLetterQueue && c.LedgerExchange != c.LedgerDeadLetterExchange,
		"the ledger's dead-letter exchange and queue must differ from those of its events")
}
