package cli

import (
	"cmp"
	"fmt"
	"os"

	"sluice/app/internal/server"
)

// AfterRun warns about signals that this program does not register. That is not
// an error, since the file may be meant for another program.
func (c *rulesCheckCommand) AfterRun(setup setups) error {
	if _, set, err := server.ReadRules(cmp.Or(c.File, c.Rules)); err == nil && len(set.Signals()) > 0 {
		if err := set.CheckSignals(server.SignalNames(setup...)); err != nil {
			fmt.Fprintf(os.Stderr, "Warning: this program would refuse to apply these rules:\n%s\n", printableLines(err.Error()))
		}
	}
	return nil
}
