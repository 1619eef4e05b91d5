package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"sync/atomic"
	"time"

	"sluice/app/api"
)

// transfers times 64 clients that move money among ten wallets.
func transfers(ctx context.Context, t *turn) (r result, err error) {
	const clients, wallets = 64, 10
	if err := t.open(ctx); err != nil {
		return r, err
	}
	if err := t.serveAPI(ctx, "admin", "--roles=api,audit"); err != nil {
		return r, err
	}
	for i := range wallets {
		if err := t.fundWallet(ctx, fmt.Sprint(i)); err != nil {
			return r, err
		}
	}
	var sent atomic.Int64
	clock := t.startClock()
	err = t.callers(ctx, clients, "/wallets/transfer", func(_ context.Context, c *caller) (err error) {
		for err == nil && time.Since(clock.start) < t.Turn {
			from := rand.IntN(wallets)
			to := (from + 1 + rand.IntN(wallets-1)) % wallets
			body := fmt.Appendf(nil, `{"from":"%d","to":"%d","amount":1.25}`, from, to)
			err = c.post(fmt.Sprintf("Idempotency-Key: %d\r\n", sent.Add(1)), body, http.StatusOK)
		}
		return err
	})
	if err != nil {
		return r, err
	}
	r = clock.stop(int(sent.Load()))
	return r, t.checkCount(ctx, r.count, "payments.transfers WHERE kind = 'transfer' AND NOT refused")
}

func (t *turn) fundWallet(ctx context.Context, id string) error {
	if err := t.api.Call(ctx, http.MethodPost, "/wallets", api.NewWallet{ID: id, Currency: "USD"}, &struct{}{}); err != nil {
		return err
	}
	return t.api.Call(ctx, http.MethodPost, "/wallets/"+id+"/deposits", api.DepositRequest{Amount: "1000000000"}, &struct{}{})
}
