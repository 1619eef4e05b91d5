// Bench times Sluice beside its baselines, in turns on the same servers.
// docs/performance.md gives the method.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/alecthomas/kong"

	"sluice/test/bench/baseline"
)

type options struct {
	Orders  int           `help:"Orders in the backlog; also the number of transfers and of ledger events." default:"300000"`
	Runs    int           `help:"Turns that each contender gets." default:"5"`
	Seed    uint64        `help:"Seed of the generated orders." default:"1"`
	Cap     time.Duration `help:"Stop a slow contender after this long and take its rate so far; 0 lets it finish." default:"10s"`
	Real    bool          `help:"Use Apache Kafka (see test/servers/fetch-kafka.sh), not the embedded broker."`
	Only    []string      `help:"Contenders to run, by name. The default is plain, stock and sluice; others include stock-chain, sluice-chain, transfers and ledger." placeholder:"NAME"`
	Profile string        `help:"Write a CPU profile of Sluice's first seconds to this file." placeholder:"FILE"`
}

type baselineCommand struct {
	Name string `arg:"" enum:"plain,stock,chain"`
	baseline.Config
}

func (c *baselineCommand) Run(ctx context.Context) error {
	return map[string]func(context.Context, baseline.Config) error{
		"plain": baseline.Plain, "stock": baseline.Stock, "chain": baseline.Chain,
	}[c.Name](ctx, c.Config)
}

func main() {
	var cli struct {
		Drain    options         `cmd:"" default:"withargs" help:"Drain a backlog."`
		Baseline baselineCommand `cmd:"" hidden:""`
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := kong.Parse(&cli, kong.BindFor(ctx)).Run()
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func (o *options) Run(ctx context.Context) (err error) {
	contenders, err := choose(o.Only)
	if err != nil {
		return err
	}
	b, err := newBench(*o)
	defer func() { err = errors.Join(err, b.close()) }()
	if err != nil {
		return err
	}
	results := map[string][]result{}
	for run := range o.Runs {
		for _, c := range contenders {
			r, err := b.drain(ctx, c)
			if err != nil {
				return fmt.Errorf("%s: %w", c.name, err)
			}
			fmt.Fprintf(os.Stderr, "run %d: %s: %.0f/s\n", run+1, c.name, r.rate)
			results[c.name] = append(results[c.name], r)
		}
	}
	return report(os.Stdout, *o, contenders, results)
}
