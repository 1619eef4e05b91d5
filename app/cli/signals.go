package cli

import (
	"cmp"
	"fmt"
	"os"

	"sluice/app/internal/server"
)

// AfterRun warns of signals that this program lacks. The file is not wrong for
// that: it may be meant for another program.
func (c *rulesCheckCommand) AfterRun(own setups) error {
	if _, set, err := server.ReadRules(cmp.Or(c.File, c.Rules)); err == nil && len(set.Signals()) > 0 {
		if err := set.CheckSignals(server.SignalNames(own...)); err != nil {
			fmt.Fprintf(os.Stderr, "Warning: this program would refuse to apply these rules:\n%s\n", printableLines(err.Error()))
		}
	}
	return nil
}
