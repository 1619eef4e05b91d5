package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"

	"sluice/app"
	"sluice/app/api"
	"sluice/app/client"
	"sluice/app/embedded"
	"sluice/app/internal/config"
	"sluice/app/internal/demo"
	"sluice/app/internal/kafka"
	"sluice/handlers/payment"
)

type devCommand struct {
	Data      string `help:"Folder that keeps the data." default:".sluice" placeholder:"DIR"`
	KafkaPort int    `help:"Port of the embedded broker; 0 picks a free one." default:"9092"`
	CardKey   string `help:"Secret for fingerprinting card numbers. By default one is made in the data folder." placeholder:"SECRET"`
	Demo      bool   `help:"Show a made-up shop under attack. It starts afresh in its own folder, and charges and notifies nobody."`
	config.Options
	process
}

func (c *devCommand) Run(ctx context.Context, setup setups) (err error) {
	if !api.IsLoopback(c.Listen) {
		return fmt.Errorf("dev asks for no key, so it listens only on loopback, not on %s; use sluice serve", c.Listen)
	}
	if c.Rules != "" {
		if _, _, err := config.ReadRules(c.Rules); err != nil {
			return err // fail before the slow start of the servers
		}
	}
	log := textLog(os.Stderr, c.LogLevel, isTerminal(os.Stderr))
	if c.Demo {
		var release func() error
		c.Data, release, err = embedded.Scratch(c.Data, "demo")
		if err != nil {
			return err
		}
		defer func() { err = errors.Join(err, release()) }()
	}
	stack, err := embedded.Start(ctx, embedded.Config{Dir: c.Data, KafkaPort: c.KafkaPort, Log: log})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, stack.Close()) }()

	c.Payment.Provider = cmp.Or(c.Payment.Provider, payment.Sandbox)
	return c.run(ctx, app.Config{Options: c.Options, Dev: true, Demo: c.Demo, Log: log, Servers: config.Servers{
		Kafka:       config.KafkaServers{Brokers: stack.KafkaBrokers},
		DatabaseURL: stack.DatabaseURL,
		RedisURL:    stack.RedisURL,
		CardKey:     cmp.Or(c.CardKey, stack.CardKey),
	}}, setup, func(a *app.App) {
		fmt.Printf(banner, a.Addr(), c.Data, stack.KafkaKind, stack.KafkaBrokers[0], c.DecidedTopic,
			stack.PostgresKind, stack.DatabaseURL, stack.RedisKind, stack.RedisURL, c.describePayments())
		if !c.Demo {
			return
		}
		err := demo.Run(ctx, demo.Config{
			Client: client.Client{URL: a.Addr().String()}, Kafka: kafka.Config{Brokers: stack.KafkaBrokers}, OrdersTopic: c.OrdersTopic, Log: log,
		})
		if err != nil && ctx.Err() == nil {
			log.Error("running the demo failed", "error", err)
		}
	})
}

func (c *devCommand) describePayments() string {
	switch {
	case c.Demo:
		return "sandbox. This is a demo: its orders are made up, no money moves and no webhook is sent"
	case c.Payment.Provider == payment.Sandbox:
		return "sandbox (no money moves)"
	}
	return c.Payment.Provider
}

const banner = `
Open the console: http://%[1]s

Sluice is ready, with its data in %[2]s. Ctrl-C stops it.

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
