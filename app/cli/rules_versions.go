package cli

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"strconv"
	"strings"

	"sluice/app/api"
	"sluice/app/internal/config"
	"sluice/app/internal/format"
	"sluice/handlers/scoring/rules"
	"sluice/handlers/scoring/state"
)

type rulesApplyCommand struct {
	File string `arg:""`
	remote
}

func (c *rulesApplyCommand) Run(ctx context.Context) error {
	source, _, err := config.ReadRules(c.File)
	if err != nil {
		return err
	}
	return c.deployRules(ctx, "/rules", api.RulesRequest{Source: string(source)})
}

type rulesRollbackCommand struct {
	Version int64 `arg:"" optional:"" help:"The one that was live before, unless given."`
	remote
}

func (c *rulesRollbackCommand) Run(ctx context.Context) error {
	return c.deployRules(ctx, "/rules/rollback", api.RollbackRequest{To: c.Version})
}

func (r remote) deployRules(ctx context.Context, path string, request any) error {
	if isTerminal(os.Stderr) {
		fmt.Fprintln(os.Stderr, "Filling any new windows from the stored orders. Scoring goes on meanwhile.")
	}
	var v state.Version
	if err := r.client().Call(ctx, http.MethodPost, path, request, &v); err != nil {
		return err
	}
	return r.print(v, func(w io.Writer) error { return printLine(w, "Version %s is live.", strconv.FormatInt(v.Version, 10)) })
}

type rulesListCommand struct{ remote }

func (c *rulesListCommand) Run(ctx context.Context) error {
	var page api.Page[state.Version]
	if err := c.client().Call(ctx, http.MethodGet, "/rules", nil, &page); err != nil {
		return err
	}
	return c.print(page, func(w io.Writer) error { return versionTable(w, page.Items...) })
}

func versionTable(w io.Writer, versions ...state.Version) error {
	rows := [][]any{{"VERSION", "CREATED", "ORDERS", "STATE"}}
	for _, v := range versions {
		state := ""
		if v.Live {
			state = "live"
		}
		rows = append(rows, []any{v.Version, v.CreatedAt, format.Number(v.Orders), state})
	}
	return columns(w, rows...)
}

type rulesShowCommand struct {
	Version int64 `arg:"" optional:"" help:"The live one, unless given."`
	Source  bool  `help:"Print only the rules file."`
	remote
}

func (c *rulesShowCommand) Run(ctx context.Context) error {
	path := "/rules/live"
	if c.Version != 0 {
		path = fmt.Sprint("/rules/", c.Version)
	}
	var v state.Version
	if err := c.client().Call(ctx, http.MethodGet, path, nil, &v); err != nil {
		return err
	}
	return c.print(v, func(w io.Writer) error {
		if c.Source && isTerminal(os.Stdout) {
			v.Source = printableLines(v.Source)
		}
		if c.Source {
			_, err := io.WriteString(w, v.Source)
			return err
		}
		rows := [][]any{{}, {"RULE", "EFFECT", "HITS", "OF ORDERS"}}
		for _, r := range v.Rules {
			hitRate := float64(r.Hits) / float64(max(1, v.Orders))
			rows = append(rows, []any{r.Name, effect(r.Rule), format.Number(r.Hits), percent(&hitRate)})
		}
		if err := versionTable(w, v); err != nil {
			return err
		}
		return columns(w, rows...)
	})
}

// effect says what a rule does when it fires.
func effect(r rules.Rule) string {
	var words []string
	if r.Action != "" {
		words = append(words, r.Action)
	}
	if r.Points != 0 || r.Action == "" {
		words = append(words, fmt.Sprintf("%+d", r.Points))
	}
	if r.Shadow {
		words = append(words, "(shadow)")
	}
	return strings.Join(words, " ")
}
