package cli

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"

	"sluice/app/api"
	"sluice/app/internal/format"
	"sluice/app/internal/privacy"
)

type eraseCommand struct {
	Customer string   `required:"" help:"A customer as in the orders, or an e-mail address, which matches in any spelling."`
	Account  []string `sep:"none" help:"Another account that matches, to be erased too. Can be repeated." placeholder:"CUSTOMER"`
	irreversible
}

func (c *eraseCommand) Run(ctx context.Context) error {
	var done privacy.CustomerErasure
	call := func(confirm api.Confirmation) error {
		done = privacy.CustomerErasure{}
		request := api.EraseRequest{Customer: c.Customer, Accounts: c.Account, Confirmation: confirm}
		return c.client().Call(ctx, http.MethodPost, "/privacy/erase", request, &done)
	}
	chosen := len(c.Account) > 0
	if !chosen && !c.DryRun && !c.Yes && isTerminal(os.Stdin) {
		if err := call(api.Confirmation{}); err != nil {
			return err
		}
		c.Account, chosen = confirmAccounts(done.Accounts), true
	}
	err := c.act(&done, call, func(w io.Writer) error { return showCustomerErasure(w, done) })
	if err != nil || done.DryRun {
		return err
	}
	selected := slices.ContainsFunc(done.Accounts, func(a privacy.Account) bool { return a.Selected })
	if !selected || !chosen && slices.ContainsFunc(done.Accounts, unconfirmed) || done.Left.InReview+done.Left.Unpaid > 0 {
		return errReported // so that a script does not take an incomplete erasure for a complete one
	}
	return nil
}

func unconfirmed(a privacy.Account) bool { return !a.Selected }

// confirmAccounts returns the accounts that are already selected, and those that the user confirms.
func confirmAccounts(accounts []privacy.Account) (customers []string) {
	for _, a := range accounts {
		question := fmt.Sprintf("The account %q matches, with %s and %s. Type yes to erase it too: ",
			a.Customer, format.Count(a.Orders, "order"), format.Count(a.DeadLetters, "dead letter"))
		if a.Selected || askYes(question) {
			customers = append(customers, a.Customer)
		}
	}
	return customers
}

func showCustomerErasure(w io.Writer, e privacy.CustomerErasure) error {
	if len(e.Accounts) == 0 {
		return printLine(w, "Nothing was found: no order or dead letter has this customer or e-mail address, or all are erased already.")
	}
	rows := [][]any{{"ACCOUNT", "ORDERS", "DEAD LETTERS", "ERASE"}}
	for _, a := range e.Accounts {
		erase := "yes"
		if !a.Selected {
			erase = "not confirmed"
		}
		rows = append(rows, []any{a.Customer, a.Orders, a.DeadLetters, erase})
	}
	if slices.ContainsFunc(e.Accounts, unconfirmed) {
		rows = append(rows, []any{"An account that is not confirmed may be someone else's. To erase it, name it with --account."})
	}
	if err := columns(w, rows...); err != nil {
		return err
	}
	return showErasure(w, e.Erasure, "Erased", "Would erase")
}
