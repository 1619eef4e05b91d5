package cli

import (
	"cmp"
	"errors"
	"io"
	"os"
	"strings"

	"sluice/app/internal/config"
	"sluice/handlers/scoring/rules"
)

type rulesCommand struct {
	Check    rulesCheckCommand    `cmd:"" help:"Find the mistakes in a rules file. Needs no server."`
	Apply    rulesApplyCommand    `cmd:"" help:"Fill a rules file's windows from the stored orders, then make it live."`
	List     rulesListCommand     `cmd:"" help:"List the versions, newest first."`
	Show     rulesShowCommand     `cmd:"" help:"Show how often each rule of a version has fired, or its file."`
	Rollback rulesRollbackCommand `cmd:"" help:"Make an earlier version live again."`
	Builtin  rulesBuiltinCommand  `cmd:"" help:"Print the built-in rules, to start your own from."`
}

type rulesCheckCommand struct {
	File  string `arg:"" optional:"" help:"The built-in rules, unless given."`
	Rules string `hidden:""`
	output
}

type checkResult struct {
	Valid   bool           `json:"valid"`
	Summary *rules.Summary `json:"summary,omitempty"`
	Errors  rules.Errors   `json:"errors,omitempty"`
}

func (c *rulesCheckCommand) Run() error {
	path := cmp.Or(c.File, c.Rules)
	set, err := rules.Parse(rules.Builtin())
	if path != "" {
		_, set, err = config.ReadRules(path)
	}
	if mistakes, ok := errors.AsType[rules.Errors](err); ok && c.JSON {
		return errors.Join(c.print(checkResult{Errors: mistakes}, nil), errReported)
	}
	if err != nil {
		return err
	}
	s := set.Summary()
	return c.print(checkResult{Valid: true, Summary: &s}, func(w io.Writer) error {
		return printLine(w, "%s: ok. Rules: %d. Features: %d, over %s. Amounts are in %s.",
			cmp.Or(path, "built-in rules"), s.Rules, s.Features, cmp.Or(strings.Join(s.Entities, ", "), "no entity"), s.Currency)
	})
}

type rulesBuiltinCommand struct{}

func (rulesBuiltinCommand) Run() error {
	_, err := os.Stdout.Write(rules.Builtin())
	return err
}
