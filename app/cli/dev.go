package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"time"

	"github.com/lmittmann/tint"

	"sluice/app"
	"sluice/app/api"
	"sluice/app/embedded"
	"sluice/handlers/payment"
)

type devCommand struct {
	Data      string `help:"Folder that keeps the data." default:".sluice" placeholder:"DIR"`
	KafkaPort int    `help:"Port of the embedded broker; 0 picks a free one." default:"9092"`
	CardKey   string `help:"Secret that turns full card numbers into fingerprints. By default one is made in the data folder." placeholder:"SECRET"`
	app.Options
	process
}

func (c *devCommand) Run(ctx context.Context, own setups) (err error) {
	if !api.IsLoopback(c.Listen) {
		return fmt.Errorf("dev asks for no key, so it listens only on loopback, not on %s; use sluice serve", c.Listen)
	}
	if c.Rules != "" {
		if _, _, err := app.ReadRules(c.Rules); err != nil {
			return err // before the servers take their time to start
		}
	}
	log := slog.New(tint.NewTextHandler(os.Stderr, &tint.Options{
		Level: c.LogLevel, TimeFormat: time.TimeOnly, NoColor: !isTerminal(os.Stderr),
	}))
	stack, err := embedded.Start(ctx, embedded.Config{Dir: c.Data, KafkaPort: c.KafkaPort, Log: log})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, stack.Close()) }()

	c.Payment.Provider = cmp.Or(c.Payment.Provider, payment.Sandbox)
	return c.run(ctx, app.Config{Options: c.Options, Dev: true, Log: log, Servers: app.Servers{
		Kafka:       app.KafkaServers{Brokers: stack.KafkaBrokers},
		DatabaseURL: stack.DatabaseURL,
		RedisURL:    stack.RedisURL,
		CardKey:     cmp.Or(c.CardKey, stack.CardKey),
	}}, own, func(a *app.App) {
		fmt.Printf(banner, a.Addr(), c.Data, stack.KafkaKind, stack.KafkaBrokers[0], c.DecidedTopic,
			stack.PostgresKind, stack.DatabaseURL, stack.RedisKind, stack.RedisURL, describeProvider(c.Payment.Provider))
	})
}

func describeProvider(name string) string {
	if name == payment.Sandbox {
		return "sandbox (no money moves)"
	}
	return name
}

const banner = `
Sluice is ready on http://%[1]s, with its data in %[2]s. Ctrl-C stops it.

  Place an order and wait for its verdict
    curl http://%[1]s/orders -H 'Prefer: wait=5' -H 'Content-Type: application/json' \
      -d '{"customer":"Alice","product":"Mechanical Keyboard","quantity":1,"price":89.99}'
  Kafka: %[3]s
    kcat -b %[4]s -C -t %[5]s
  Database: %[6]s
    psql '%[7]s' -c 'SELECT id, customer, price, status FROM orders'
  Windows: %[8]s
    %[9]s
  Payments: %[10]s

`
