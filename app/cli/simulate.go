package cli

import (
	"context"
	"errors"
	"net/http"
	"os"

	"sluice/app/api"
	"sluice/app/simulator"
)

type simulateCommand struct {
	Rate  int    `help:"Orders a second; 0 is as fast as possible." default:"500"`
	Count int    `help:"Orders to send; 0 goes on until Ctrl-C." default:"2000"`
	Seed  uint64 `help:"The same seed gives the same shoppers and attacks." default:"1"`
	Force bool   `help:"Send to sluice serve too, where made-up orders will mix with real ones."`
	remote
}

func (c *simulateCommand) Run(ctx context.Context) error {
	var health api.Health
	if err := c.client().Call(ctx, http.MethodGet, "/health", nil, &health); err != nil {
		return err
	}
	if health.Mode != "dev" && !c.Force {
		return errors.New("this is sluice serve, where made-up orders would mix with real ones for good; add --force if you mean it")
	}
	options := simulator.Options{Rate: c.Rate, Count: c.Count, Seed: c.Seed}
	if isTerminal(os.Stderr) {
		options.Progress = os.Stderr
	}
	report, err := simulator.Run(ctx, c.client(), options)
	if err != nil && ctx.Err() == nil {
		return err
	}
	return c.print(report, report.WriteText)
}
