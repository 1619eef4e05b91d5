package cli

import (
	"cmp"
	"context"
	"io"
	"net/http"
	"net/url"
	"os/user"
	"strings"

	"github.com/alecthomas/kong"

	"sluice/app/api"
	"sluice/app/internal/format"
	"sluice/handlers/order"
)

type reviewCommand struct {
	List    reviewListCommand   `cmd:"" help:"List the orders that wait for a decision, newest first."`
	Approve reviewDecideCommand `cmd:"" help:"Confirm an order that is in review."`
	Decline reviewDecideCommand `cmd:"" help:"Decline an order that is in review."`
}

type reviewListCommand struct {
	paging
	remote
}

func (c *reviewListCommand) Run(ctx context.Context) error {
	return listing[order.Scored]{
		path: "/orders", query: map[string]string{"status": string(order.Review), "live": "true"},
		empty:  "No orders wait for review.",
		header: []any{"ID", "CREATED", "CUSTOMER", "AMOUNT", "SCORE", "RULES"},
		row: func(o order.Scored) []any {
			var fired []string
			for _, reason := range o.Reasons {
				fired = append(fired, reason.Rule)
			}
			amount := format.Amount(o.Amount(), o.Currency) + " " + o.Currency
			return []any{o.ID, o.CreatedAt, shorten(o.Customer, 40), amount, o.Score, shorten(strings.Join(fired, ", "), 100)}
		},
	}.show(ctx, c.remote, c.paging)
}

type reviewDecideCommand struct {
	ID   string `arg:""`
	By   string `help:"Who decided. Your user name, unless given." placeholder:"NAME"`
	Note string `help:"Why." placeholder:"TEXT"`
	remote
}

func (c *reviewDecideCommand) Run(ctx context.Context, parsed *kong.Context) error {
	var decided order.Scored
	request := api.ReviewRequest{Decision: parsed.Selected().Name, By: cmp.Or(c.By, userName()), Note: c.Note}
	if err := c.client().Call(ctx, http.MethodPost, orderPath(c.ID, "review"), request, &decided); err != nil {
		return err
	}
	return c.print(decided, func(w io.Writer) error { return printLine(w, "Order %s is %s.", decided.ID, decided.Status) })
}

// userName returns the operating-system user's name, or "" if there is none, as in some containers.
func userName() string {
	me, err := user.Current()
	if err != nil {
		return ""
	}
	return me.Username
}

func orderPath(id, action string) string { return "/orders/" + url.PathEscape(id) + "/" + action }
