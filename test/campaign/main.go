//go:build unix

// Command campaign sends orders through Sluice while it breaks the processes,
// the servers and the connections between them, then has the outcome audited.
// See docs/internals/fault-campaign.md.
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
)

type options struct {
	Seed     uint64        `help:"Decides the orders, the poison and the faults." default:"1"`
	Orders   int           `help:"Orders to send." default:"500000"`
	Faults   int           `help:"Faults to cause." default:"200"`
	Pace     time.Duration `help:"Least time from one fault to the next." default:"600ms"`
	Provider string        `help:"Who charges the orders: http or wallet." enum:"http,wallet" default:"http"`
	Plant    string        `help:"Plant a bug: early-commit, double-count, fresh-key, forget-labels or forget-blocks." placeholder:"NAME"`
	Keep     bool          `help:"Keep the logs and data of a run that passes, too."`
}

// Validate is called by kong.
func (o options) Validate() error {
	if o.Faults < 1 || o.Orders < 100*o.Faults {
		return errors.New("a campaign needs a fault, and at least 100 orders for each")
	}
	return nil
}

func main() {
	var o options
	cli := kong.Parse(&o, kong.Description("Runs a seeded fault campaign on loopback."))
	cli.FatalIfErrorf(o.run())
}

func (o options) run() error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	dir, err := os.MkdirTemp("", "sluice-campaign-")
	if err != nil {
		return err
	}
	c := &campaign{options: o, dir: dir, began: time.Now()}
	if err := c.run(ctx); err != nil {
		return fmt.Errorf("%w\nlogs and data are kept in %s", err, dir)
	}
	if o.Keep {
		c.logf("passed; logs and data are kept in %s", dir)
		return nil
	}
	c.logf("passed")
	return os.RemoveAll(dir)
}
