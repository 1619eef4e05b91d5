package app_test

import (
	"context"
	"errors"
	"fmt"

	"sluice/app"
	"sluice/app/apptest"
)

func ExampleEmit() {
	type parcel struct {
		Order string `json:"order"`
	}
	shipping := app.Handler[app.Event]{
		Name: "shipping", Topic: "payments", Emits: []string{"parcels"},
		Handle: func(ctx context.Context, e app.Event) error {
			return app.Emit(ctx, "parcels", e.Order.Customer, parcel{e.Order.ID})
		},
	}

	fmt.Println(apptest.Call(context.Background(), shipping, `{"order":{"id":"42","customer":"alice"}}`))
	// Output: [{parcels alice {"order":"42"}}] <nil>
}

func ExamplePermanent() {
	type refund struct {
		Amount app.Decimal `json:"amount"`
	}
	refunds := app.Handler[refund]{Name: "refunds", Topic: "refunds", Handle: func(_ context.Context, r refund) error {
		if !r.Amount.IsPos() {
			return app.Permanent(errors.New("a refund must be above zero"))
		}
		return app.Outage("bank", errors.New("no answer"))
	}}

	for _, payload := range []string{`{"amount":-1}`, `{"amount":5}`} {
		_, err := apptest.Call(context.Background(), refunds, payload)
		fmt.Printf("%v (gives up: %t)\n", err, apptest.GivesUp(err))
	}
	// Output:
	// a refund must be above zero (gives up: true)
	// bank: no answer (gives up: false)
}

func ExampleHandler_batch() {
	type refund struct {
		Order  string      `json:"order"`
		Amount app.Decimal `json:"amount"`
	}
	refunds := app.Handler[refund]{
		Name: "refunds", Topic: "refunds", Emits: []string{"refunded"},
		HandleBatch: func(ctx context.Context, batch []refund) error {
			failed := app.BatchError{}
			for i, r := range batch {
				if !r.Amount.IsPos() {
					failed[i] = app.Permanent(errors.New("a refund must be above zero")) // only this one becomes a dead letter
					continue
				}
				if err := app.Emit(ctx, "refunded", r.Order, r.Amount); err != nil {
					return err
				}
			}
			return failed.OrNil()
		},
	}

	emitted, err := apptest.CallBatch(context.Background(), refunds,
		`{"order":"1","amount":5}`, `{"order":"2","amount":-1}`, `{"order":"3","amount":7.5}`)
	fmt.Println(emitted)
	fmt.Println(err)
	// Output:
	// [{refunded 1 5} {refunded 3 7.5}]
	// 1 of the batch's values failed, the first with: a refund must be above zero
}
