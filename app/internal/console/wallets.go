package console

import (
	"crypto/rand"
	"net/http"
	"net/url"
	"strings"

	"sluice/app/api"
	"sluice/app/internal/format"
	"sluice/handlers/order"
	"sluice/handlers/wallet"
)

type walletsPage struct {
	*pageRequest
	api.Page[wallet.Wallet]
}

func walletPath(id string) string { return "/wallets/" + url.PathEscape(id) }

func loadWallets(v *pageRequest) any {
	if id := v.Query("id"); id != "" {
		return redirect{to: "/console" + walletPath(id)}
	}
	return walletsPage{v, list[wallet.Wallet](v, "/wallets")}
}

func createWallet(v *pageRequest) (redirect, error) {
	id := strings.TrimSpace(v.Form("id"))
	err := v.post("/wallets", api.NewWallet{ID: id, Currency: v.Form("currency")}, nil)
	return redirect{"/console" + walletPath(id), "The wallet is ready."}, err
}

type walletPage struct {
	*pageRequest
	api.Page[wallet.Line]
	Wallet wallet.Wallet
}

func loadWallet(v *pageRequest) any {
	path := walletPath(v.r.PathValue("id"))
	return walletPage{v, list[wallet.Line](v, path+"/statement"), get[wallet.Wallet](v, path, nil)}
}

// Once is a form's idempotency key, so that sending it twice moves money once.
// After a server's failure it stays the same, as the money may have moved.
func (p walletPage) Once(form string) string {
	if p.refusal != nil && p.refusal.Status >= http.StatusInternalServerError && p.Form("do") == form {
		return p.Form("once")
	}
	return rand.Text()
}

func moveMoney(v *pageRequest) (redirect, error) {
	sum, err := order.ParseDecimal(strings.TrimSpace(v.Form("amount")))
	if err != nil {
		return redirect{}, invalid("the amount " + err.Error())
	}
	id, amount := v.r.PathValue("id"), api.Amount(sum.String())
	path, verb, body := walletPath(id)+"/deposits", "Deposited ", any(api.DepositRequest{Amount: amount})
	if v.Form("do") == "transfer" {
		path, verb = "/wallets/transfer", "Transferred "
		body = api.TransferRequest{From: id, To: strings.TrimSpace(v.Form("to")), Amount: amount}
	}
	var moved wallet.Transfer
	err = v.api.PostOnce(v.r.Context(), path, v.Form("once"), body, &moved)
	return redirect{v.With("cursor", ""), verb + format.Money(sum, moved.Currency) + "."}, err
}
