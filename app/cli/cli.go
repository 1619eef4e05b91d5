// Package cli is the sluice command.
package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/alecthomas/kong"
	completion "github.com/jotaen/kong-completion"

	"sluice/app"
	"sluice/app/internal/config"
)

type commands struct {
	Dev   devCommand   `cmd:"" help:"Run everything in one process, on embedded servers."`
	Serve serveCommand `cmd:"" help:"Run on your own Kafka, PostgreSQL and Redis."`
	analystCommands
	DLQ      dlqCommand      `cmd:"" name:"dlq" help:"Inspect, replay and discard dead letters."`
	Groups   groupsCommand   `cmd:"" help:"Show consumer groups with their members and lag, or move one."`
	Verify   verifyCommand   `cmd:"" help:"Reconcile Kafka, PostgreSQL, Redis and wallets, and repair what differs."`
	Losses   lossesCommand   `cmd:"" help:"List and acknowledge the records that Kafka deleted unread."`
	Payments paymentsCommand `cmd:"" help:"List payments, and decide about held ones."`
	keyCommands
	privacyCommands
	programCommands
}

// errReported makes the process exit with 1 and print nothing more: the command has already reported the failure.
var errReported = errors.New("reported")

// setups are what a program adds to Sluice.
type setups []app.Setup

// Main runs the command line and exits. Under dev and serve, the App is given to each setup.
func Main(setup ...app.Setup) {
	parser := kong.Must(&commands{},
		kong.Name("sluice"),
		kong.Description("Sluice scores payments for fraud. "+
			"Each flag can also be set by its variable, or by a file named in that variable plus _FILE."),
		listVars,
		kong.DefaultEnvars("SLUICE"),
		kong.Resolvers(kong.ResolverFunc(fromFile)),
		kong.ConfigureHelp(kong.HelpOptions{Compact: true, NoExpandSubcommands: true}),
	)
	completion.Register(parser) // prints completions and exits, if a shell asked for them
	args := os.Args[1:]
	switch {
	case len(args) == 0:
		args = []string{"--help"}
	case args[0] == "--version": // as a flag, it would show in every command's help
		args[0] = "version"
	}
	command, err := parser.Parse(args)
	parser.FatalIfErrorf(err)

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal ends the process at once
	command.BindTo(ctx, (*context.Context)(nil))
	command.Bind(setups(setup))
	if err := command.Run(); err != nil {
		if !errors.Is(err, errReported) {
			fmt.Fprintln(os.Stderr, "sluice:", printableLines(err.Error()))
		}
		os.Exit(1)
	}
}

// fromFile reads a flag from the file that its variable plus _FILE names, which
// is how container platforms hand over secrets.
func fromFile(_ *kong.Context, _ *kong.Path, flag *kong.Flag) (any, error) {
	for _, variable := range flag.Envs {
		path := os.Getenv(variable + "_FILE")
		if path == "" {
			continue
		}
		if os.Getenv(variable) != "" {
			return nil, fmt.Errorf("set %s or %[1]s_FILE, not both", variable)
		}
		value, err := config.ReadSecret(path)
		if err != nil {
			return nil, fmt.Errorf("%s_FILE: %w", variable, err)
		}
		return strings.TrimRight(string(value), "\r\n"), nil
	}
	return nil, nil
}
