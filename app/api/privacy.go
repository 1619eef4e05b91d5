package api

import (
	"context"
	"net/http"
	"time"

	"sluice/app/internal/apikey"
	"sluice/app/internal/privacy"
)

// Privacy is what erasure and expiry act on.
type Privacy struct{ Eraser *privacy.Eraser }

// Confirmation makes the caller ask for what cannot be undone.
type Confirmation struct {
	Confirm bool `json:"confirm,omitempty" doc:"Without it, this is a dry run that only counts."`
}

// EraseRequest is the body of POST /privacy/erase. The customer is not in the URL, which proxies log.
type EraseRequest struct {
	Customer string   `json:"customer" maxLength:"1024" doc:"A customer as in the orders, or an e-mail address in any spelling."`
	Accounts []string `json:"accounts,omitempty" maxItems:"1000" doc:"Other accounts that matched, and are to be erased too."`
	Confirmation
}

// ExpireRequest is the body of POST /privacy/expire.
type ExpireRequest struct {
	Before time.Time `json:"before" doc:"Orders created before this time expire."`
	Confirmation
}

func (r *router) privacyRoutes() {
	route(r, operation(apikey.Admin, "erase-customer", http.MethodPost, "/privacy/erase", "Erase one customer's personal data"),
		func(ctx context.Context, in *body[EraseRequest]) (privacy.CustomerErasure, error) {
			return r.Eraser.Erase(ctx, in.Body.Customer, in.Body.Accounts, !in.Body.Confirm)
		})
	route(r, operation(apikey.Admin, "expire-orders", http.MethodPost, "/privacy/expire", "Delete old orders"),
		func(ctx context.Context, in *body[ExpireRequest]) (privacy.Expiry, error) {
			return r.Eraser.Expire(ctx, in.Body.Before, !in.Body.Confirm)
		})
}
