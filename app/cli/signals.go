package cli

import (
	"cmp"
	"fmt"
	"os"

	"sluice/app"
	"sluice/app/internal/config"
	"sluice/app/internal/server"
)

// AfterRun warns about signals that this program does not register. That is not
// an error, since the file may be meant for another program.
func (c *rulesCheckCommand) AfterRun(setup setups) error {
	if _, set, err := config.ReadRules(cmp.Or(c.File, c.Rules)); err == nil && len(set.Signals()) > 0 {
		if err := set.CheckSignals(setup.signalNames()); err != nil {
			fmt.Fprintf(os.Stderr, "Warning: this program would refuse to apply these rules:\n%s\n", printableLines(err.Error()))
		}
	}
	return nil
}

// signalNames returns the signals that the setups register. It needs no server.
func (all setups) signalNames() []string {
	return server.SignalNames(func(s *server.Server) {
		for _, setup := range all {
			setup((*app.App)(s))
		}
	})
}
