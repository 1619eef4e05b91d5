package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"

	"sluice/app/internal/format"
	"sluice/handlers/payment"
)

type paymentsCommand struct {
	List    paymentsListCommand    `cmd:"" help:"List payments by order id."`
	Resolve paymentsResolveCommand `cmd:"" help:"Charge held payments, or record their outcome."`
}

type paymentsListCommand struct {
	Status string `help:"Only pending, held, completed or refused ones."`
	paging
	remote
}

func (c *paymentsListCommand) Run(ctx context.Context) error {
	return listing[payment.Charge]{
		path: "/payments", query: map[string]string{"status": c.Status},
		empty:  "There are no such payments.",
		header: []any{"ORDER", "STATUS", "CODE", "AMOUNT", "CUSTOMER", "SINCE"},
		row: func(p payment.Charge) []any {
			return []any{p.OrderID, p.Status, p.Code, format.Amount(p.Amount, p.Currency) + " " + p.Currency, shorten(p.Customer, 40), p.At}
		},
	}.show(ctx, c.remote, c.paging)
}

type paymentsResolveCommand struct {
	Decision  string   `arg:"" enum:"charge,completed,refused" help:"charge, or else completed or refused, which move no money."`
	IDs       []string `arg:"" optional:"" name:"order-id"`
	Code      []string `help:"Take all that are held for these reasons: waited_too_long, provider_changed, verdict_lost, outcome_unknown."`
	Reference string   `help:"The provider's id for the charge of one order." placeholder:"ID"`
	Note      string   `help:"Why." placeholder:"TEXT"`
	DryRun    bool     `help:"Only count them."`
	remote
}

func (c *paymentsResolveCommand) Run(ctx context.Context) error {
	if (len(c.IDs) > 0) == (len(c.Code) > 0) {
		return errors.New("name the payments by order id, or else by --code")
	}
	request := payment.BulkResolution{
		Resolution: payment.Resolution{Decision: c.Decision, Reference: c.Reference, Note: c.Note},
		OrderIDs:   c.IDs, Codes: c.Code, DryRun: c.DryRun,
	}
	var result payment.Resolved
	if err := c.client().Call(ctx, http.MethodPost, "/payments/resolve", request, &result); err != nil {
		return err
	}
	verb := "Resolved"
	if c.DryRun {
		verb = "Would resolve"
	}
	err := c.print(result, func(w io.Writer) error {
		rows := [][]any{{fmt.Sprintf("%s %s.", verb, format.Count(result.Resolved, "payment"))}}
		for _, s := range result.Skipped {
			rows = append(rows, []any{fmt.Sprintf("Skipped order %s, because %s.", s.OrderID, s.Reason)})
		}
		return columns(w, rows...)
	})
	if err == nil && len(result.Skipped) > 0 {
		return errReported
	}
	return err
}
