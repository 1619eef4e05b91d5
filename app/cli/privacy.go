package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"time"

	"sluice/app/api"
	"sluice/app/internal/format"
	"sluice/app/internal/privacy"
)

type privacyCommands struct {
	Erase  eraseCommand  `cmd:"" help:"Erase one customer's personal data. Ids, amounts and verdicts stay."`
	Expire expireCommand `cmd:"" help:"Delete old orders. Payments and wallets stay."`
}

// irreversible holds the flags of a command that deletes data, and so asks for confirmation first.
type irreversible struct {
	DryRun bool `help:"Only say what would be erased."`
	Yes    bool `help:"Do not ask first."`
	remote
}

type expireCommand struct {
	OlderThan timeFlag `required:"" help:"An age (90d), a day (2026-03-01) or a time, by the orders' created_at." placeholder:"AGE"`
	irreversible
}

func (c *expireCommand) Run(ctx context.Context) error {
	var done privacy.Expiry
	return c.act(&done, func(confirm api.Confirmation) error {
		done = privacy.Expiry{}
		request := api.ExpireRequest{Before: c.OlderThan.at, Confirmation: confirm}
		return c.client().Call(ctx, http.MethodPost, "/privacy/expire", request, &done)
	}, func(w io.Writer) error {
		if c.OlderThan.at.Sub(done.Before) > time.Second {
			fmt.Fprintf(w, "The rules' windows reach back to %s, so only orders from before then expire.\n", done.Before.Format(time.RFC3339))
		}
		return showErasure(w, done.Erasure, "Expired", "Would expire")
	})
}

// act does a dry run and asks for confirmation, unless the flags say otherwise, and then does the real run.
// call makes the request and fills in result, and show prints result as text.
func (c irreversible) act(result any, call func(api.Confirmation) error, show func(io.Writer) error) error {
	if !c.DryRun && !c.Yes {
		if err := call(api.Confirmation{}); err != nil {
			return err
		}
		if err := show(os.Stderr); err != nil {
			return err
		}
		if !isTerminal(os.Stdin) {
			return errors.New("nothing was erased; add --yes to go ahead")
		}
		if !askYes("This cannot be undone. Type yes to go ahead: ") {
			return errors.New("nothing was erased")
		}
	}
	if err := call(api.Confirmation{Confirm: !c.DryRun}); err != nil {
		return err
	}
	return c.print(result, show)
}

var stdin = bufio.NewReader(os.Stdin)

func askYes(question string) bool {
	fmt.Fprint(os.Stderr, question)
	answer, _ := stdin.ReadString('\n')
	return strings.TrimSpace(answer) == "yes"
}

func showErasure(w io.Writer, e privacy.Erasure, verb, dryVerb string) error {
	if e.DryRun {
		verb = dryVerb
	}
	rows := [][]any{{fmt.Sprintf("%s %s, %s (%d open) and %s.",
		verb, format.Count(e.Orders, "order"), format.Count(e.DeadLetters, "dead letter"), e.OpenDeadLetters,
		format.Count(e.Webhooks, "undelivered webhook"))}}
	addLine := func(orders int, text string) {
		if orders > 0 {
			rows = append(rows, []any{fmt.Sprintf(text, format.Count(orders, "order"))})
		}
	}
	addLine(e.Left.InKafka, "Left: %s that Kafka still holds.")
	addLine(e.Left.InReview, "Left: %s in review. Run this again after the review.")
	addLine(e.Left.Unpaid, "Left: %s whose payment is on its way, pending or held. Run this again when it has ended.")
	if len(e.Left.Examples) > 0 {
		rows = append(rows, []any{"Among them: " + strings.Join(e.Left.Examples, ", ")})
	}
	return columns(w, rows...)
}
