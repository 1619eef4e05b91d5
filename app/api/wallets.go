package api

import (
	"context"
	"net/http"
	"strconv"

	"github.com/danielgtaylor/huma/v2"

	"sluice/app/internal/apikey"
	"sluice/handlers/order"
	"sluice/handlers/wallet"
)

// NewWallet is the body of POST /wallets.
type NewWallet struct {
	ID       string `json:"id" maxLength:"128" doc:"To pay for orders, their customer."`
	Currency string `json:"currency" doc:"ISO 4217." example:"USD"`
}

// DepositRequest is the body of POST /wallets/{id}/deposits.
type DepositRequest struct {
	Amount Amount `json:"amount"`
}

// TransferRequest is the body of POST /wallets/transfer.
type TransferRequest struct {
	From   string `json:"from"`
	To     string `json:"to"`
	Amount Amount `json:"amount"`
}

// Amount is a sum of money as raw JSON: a number or a string.
type Amount string

// Schema implements huma.SchemaProvider.
func (Amount) Schema(huma.Registry) *huma.Schema {
	return &huma.Schema{
		Description: "Above zero, in major units, with at most the currency's decimals.",
		OneOf:       []*huma.Schema{{Type: huma.TypeNumber}, {Type: huma.TypeString}},
		Examples:    []any{12.5},
	}
}

// UnmarshalJSON keeps the digits, which a float would not.
func (a *Amount) UnmarshalJSON(data []byte) error {
	*a = Amount(data)
	return nil
}

// MarshalJSON implements json.Marshaler.
func (a Amount) MarshalJSON() ([]byte, error) { return []byte(a), nil }

func (a Amount) decimal() (d order.Decimal, err error) {
	if err := d.UnmarshalJSON([]byte(a)); err != nil {
		return d, invalid(order.FieldError{Field: "amount", Message: err.Error()})
	}
	return d, nil
}

// Idempotent is embedded in requests that take an Idempotency-Key header.
type Idempotent struct {
	Key string `header:"Idempotency-Key" maxLength:"256" doc:"A repeat under one key waits for the first, and gets its reply."`
}

type idRequest struct {
	ID string `path:"id"`
}

type depositRequest struct {
	Idempotent
	ID   string `path:"id"`
	Body DepositRequest
}

type transferRequest struct {
	Idempotent
	Body TransferRequest
}

type statementRequest struct {
	Paging
	ID string `path:"id"`
}

func created(op huma.Operation) huma.Operation {
	op.DefaultStatus = http.StatusCreated
	return op
}

func (r *router) walletRoutes() {
	route(r, created(operation(apikey.Admin, "create-wallet", http.MethodPost, "/wallets", "Make an empty wallet")),
		func(ctx context.Context, in *body[NewWallet]) (*wallet.Wallet, error) {
			return r.Wallets.Create(ctx, in.Body.ID, in.Body.Currency)
		})
	route(r, operation(apikey.Analyst, "get-wallet", http.MethodGet, "/wallets/{id}", "Read a wallet's balance"),
		func(ctx context.Context, in *idRequest) (*wallet.Wallet, error) { return r.Wallets.Get(ctx, in.ID) })
	route(r, operation(apikey.Analyst, "list-wallets", http.MethodGet, "/wallets", "List wallets by id"), r.listWallets)
	route(r, operation(apikey.Analyst, "get-statement", http.MethodGet, "/wallets/{id}/statement", "List a wallet's entries, newest first"),
		r.statement)
	route(r, operation(apikey.Admin, "deposit", http.MethodPost, "/wallets/{id}/deposits", "Add money to a wallet"), r.deposit)
	route(r, operation(apikey.Admin, "transfer", http.MethodPost, "/wallets/transfer", "Move money between two wallets"), r.transfer)
}

func (r *router) listWallets(ctx context.Context, in *Paging) (page Page[wallet.Wallet], err error) {
	after, err := in.after()
	if err != nil {
		return page, err
	}
	all, err := r.Wallets.List(ctx, after, in.Limit+1)
	return pageOf(*in, all, func(w wallet.Wallet) string { return textCursor(w.ID) }), err
}

func (r *router) statement(ctx context.Context, in *statementRequest) (page Page[wallet.Line], err error) {
	before, err := in.before()
	if err != nil {
		return page, err
	}
	all, err := r.Wallets.Statement(ctx, in.ID, before, in.Limit+1)
	return pageOf(in.Paging, all, func(e wallet.Line) string { return strconv.FormatInt(e.ID, 10) }), err
}

func (r *router) deposit(ctx context.Context, in *depositRequest) (*wallet.Transfer, error) {
	amount, err := in.Body.Amount.decimal()
	if err != nil {
		return nil, err
	}
	usageOf(ctx).releaseSlot() // all moves share one connection, and the more that wait, the fewer commits they need
	return r.Wallets.Deposit(ctx, in.Key, in.ID, amount)
}

func (r *router) transfer(ctx context.Context, in *transferRequest) (*wallet.Transfer, error) {
	amount, err := in.Body.Amount.decimal()
	if err != nil {
		return nil, err
	}
	usageOf(ctx).releaseSlot()
	return r.Wallets.Transfer(ctx, in.Key, in.Body.From, in.Body.To, amount)
}
