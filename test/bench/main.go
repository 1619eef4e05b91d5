// Bench times Sluice beside its baselines, in turns on the same servers, and
// prints the tables of docs/operations/performance.md, which gives the method.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"syscall"
	"time"

	"github.com/alecthomas/kong"

	"sluice/test/bench/baseline"
)

type options struct {
	Only    []string `placeholder:"NAME" help:"Rows to measure (docs/operations/performance.md). By default all but transfers and ledger."`
	Against string   `placeholder:"COMMIT" help:"Also measure this commit, with its built-in rules for both builds."`

	Runs   int           `default:"5" help:"Turns that each contender gets."`
	Turn   time.Duration `default:"3s" placeholder:"DURATION" help:"Length of a timed turn, and of a profile (${default})."`
	WarmUp time.Duration `default:"30s" placeholder:"DURATION" help:"How long Apache Kafka is warmed up (${default})."`

	Orders  int    `default:"150000" help:"Orders in the main backlog. The smaller inputs are fractions of it."`
	Window  int    `default:"500000" help:"Orders in the busy address's window."`
	Stored  int    `default:"5000000" help:"Orders in the largest database. The others hold 60%, 10% and 6% of it."`
	Callers []int  `default:"1,16,64" help:"Numbers of callers in the row wait."`
	Seed    uint64 `default:"1" help:"Seed of the generated orders."`

	Handbook string `type:"existingdir" placeholder:"DIR" help:"Folder of the handbook's monthly CSV files, for the row handbook."`
	Keep     string `type:"path" placeholder:"DIR" help:"Keep the large databases here, and reuse them until a migration changes."`
	Prepare  bool   `help:"Only make the large databases, for --keep."`
	Embedded bool   `help:"Use the embedded broker, not Apache Kafka."`
	Profile  string `placeholder:"FILE" help:"Write a CPU profile of this build's last turn to this file."`
}

type baselineCommand struct {
	Name string `arg:"" enum:"plain,stock,chain,endpoint"`
	baseline.Config
}

func (c *baselineCommand) Run(ctx context.Context) error {
	baselines := map[string]func(context.Context, baseline.Config) error{
		"plain": baseline.Plain, "stock": baseline.Stock, "chain": baseline.Chain, "endpoint": baseline.Endpoint,
	}
	return baselines[c.Name](ctx, c.Config)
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
	case len(o.Callers) == 0 || slices.Min(o.Callers) < 1:
		return errors.New("give at least 1 to --callers")
	case o.Prepare && o.Keep == "":
		return errors.New("--prepare needs --keep")
	}
	return nil
}

func (o *options) Run(ctx context.Context) (err error) {
	groups, err := o.chosenGroups()
	if err != nil {
		return err
	}
	b, err := newBench(ctx, *o)
	defer func() { err = errors.Join(err, b.servers.run()) }()
	if err != nil {
		return err
	}
	if o.Prepare {
		return b.prepare(ctx)
	}
	return b.measure(ctx, groups, os.Stdout)
}
