package config

import (
	"time"

	"sluice/app/internal/rabbitmq"
	"sluice/handlers/ledger"
)

// Payments chooses and configures the provider that charges confirmed orders.
type Payments struct {
	Provider string `help:"Who charges orders from now on: wallet, http, none, or sandbox (dev only, its default)." placeholder:"NAME"`

	URL     string        `name:"url" help:"Where the http provider takes charges." placeholder:"URL"`
	Token   string        `help:"Sent to the http provider as a bearer token." placeholder:"SECRET"`
	Timeout time.Duration `help:"How long to wait for the http provider, before asking again." default:"10s"`
	MaxWait time.Duration `help:"An order whose verdict is older than this is held for a person, not charged." default:"1h"`
	KeyLife time.Duration `help:"How long the http provider remembers an idempotency key." default:"24h"`
}

// Webhooks sets the timeout and the retries of webhook deliveries.
type Webhooks struct {
	Timeout time.Duration   `help:"How long an endpoint has to answer." default:"15s"`
	Retries []time.Duration `help:"The pauses after each failed attempt." default:"5s,30s,2m,10m,30m,1h,2h,5h,10h,12h"`
}

// Ledger says where the ledger's events are.
type Ledger struct {
	AMQPURL string `name:"amqp-url" help:"RabbitMQ, as amqp://user:password@host:5672/. Turns the ledger on." placeholder:"URL"`

	LedgerExchange           string `help:"Exchange of the ledger's events." default:"crypto.ledger.events"`
	LedgerQueue              string `help:"Queue that the projection reads." default:"go-ledger-order-projections"`
	LedgerDeadLetterExchange string `help:"Exchange for invalid events." default:"crypto.ledger.events.dlx"`
	LedgerDeadLetterQueue    string `help:"Queue for invalid events." default:"go-ledger-order-projections.dlq"`
}

// RabbitMQ returns the settings as the transport takes them.
func (l Ledger) RabbitMQ() rabbitmq.Config {
	return rabbitmq.Config{
		URL: l.AMQPURL, Exchange: l.LedgerExchange, Queue: l.LedgerQueue,
		DeadExchange: l.LedgerDeadLetterExchange, DeadQueue: l.LedgerDeadLetterQueue,
		RoutingKeys: []string{ledger.Created, ledger.Canceled},
	}
}
