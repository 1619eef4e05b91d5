package cli_test

import (
	"context"
	"os"
	"strings"

	"sluice/app"
	"sluice/app/cli"
)

// A program that calls Main has every command of sluice, and they know of its handlers and signals.
// Here it checks rules that read two signals, of which it registers one.
func ExampleMain() {
	args, stderr := os.Args, os.Stderr
	defer func() { os.Args, os.Stderr = args, stderr }()
	os.Args = []string{"shop", "rules", "check", "testdata/signals.yaml"}
	os.Stderr = os.Stdout // to show the warning

	cli.Main(func(a *app.App) {
		app.RegisterSignal(a, app.Signal[bool]{Name: "guest", Read: func(_ context.Context, o *app.Order) (bool, error) {
			return strings.HasPrefix(o.Customer, "guest-"), nil
		}})
	})
	// Output:
	// testdata/signals.yaml: ok. Rules: 1. Features: 2, over no entity. Amounts are in USD.
	// Warning: this program would refuse to apply these rules:
	// line 3, column 18: this program registers no signal "ip_risk"; it has [guest]
}
