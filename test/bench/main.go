// Bench times Sluice beside its baselines, in turns on the same servers, and
// prints the tables of docs/operations/performance.md, which gives the method.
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
	Only     []string      `help:"Rows to measure, by the names in docs/operations/performance.md. By default, all but transfers and ledger." placeholder:"NAME"`
	Runs     int           `help:"Turns that each contender gets." default:"5"`
	Orders   int           `help:"Orders in the main backlog. The smaller inputs are fractions of it." default:"150000"`
	Turn     time.Duration `help:"Length of a turn that is bounded by time, and of a profile." default:"3s"`
	Window   int           `help:"Orders in the busy address's window." default:"500000"`
	Stored   int           `help:"Orders in the largest database. The others hold 60%, 10% and 6% of it." default:"5000000"`
	Seed     uint64        `help:"Seed of the generated orders." default:"1"`
	Handbook string        `help:"Folder of the handbook's monthly CSV files. Without it those rows are left out." type:"existingdir" placeholder:"DIR"`
	Embedded bool          `help:"Use the embedded broker, not Apache Kafka."`
	Keep     string        `help:"Keep the large databases in this folder, and reuse them while the migrations are the same." type:"path" placeholder:"DIR"`
	Prepare  bool          `help:"Only make the large databases, for --keep."`
	Profile  string        `help:"Write a CPU profile of Sluice's last turn to this file." placeholder:"FILE"`
}

type baselineCommand struct {
	Name string `arg:"" enum:"plain,stock,chain,endpoint"`
	baseline.Config
}

func (c *baselineCommand) Run(ctx context.Context) error {
	return map[string]func(context.Context, baseline.Config) error{
		"plain": baseline.Plain, "stock": baseline.Stock, "chain": baseline.Chain, "endpoint": baseline.Endpoint,
	}[c.Name](ctx, c.Config)
}

func main() {
	var cli struct {
		Run      options         `cmd:"" default:"withargs" help:"Measure, and print the tables."`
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

func (o *options) Validate() error {
	switch {
	case o.Runs < 1 || o.Turn < time.Second:
		return errors.New("give at least 1 to --runs, and 1s to --turn")
	case o.Orders < 15_000 || o.Stored < 15_000 || o.Window < 1:
		return errors.New("give at least 15000 to --orders and --stored, and 1 to --window: less cannot be timed")
	case o.Prepare && o.Keep == "":
		return errors.New("--prepare needs --keep")
	}
	return nil
}

func (o *options) Run(ctx context.Context) (err error) {
	groups, err := o.choose(o.table())
	if err != nil {
		return err
	}
	b, err := newBench(ctx, *o)
	defer func() { err = errors.Join(err, b.servers.run()) }()
	switch {
	case err != nil:
		return err
	case o.Prepare:
		return b.prepare(ctx)
	}
	return b.measure(ctx, groups, os.Stdout)
}
