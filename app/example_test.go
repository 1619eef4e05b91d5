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

func ExampleRegisterSignal() {
	setup := func(a *app.App) {
		// Rules read it as a feature: {signal: guest}
		app.RegisterSignal(a, app.Signal[bool]{Name: "guest", Read: func(_ context.Context, o *app.Order) (bool, error) {
			return o.Customer == o.Email, nil
		}})
	}

	fmt.Println(app.SignalNames(setup))
	// Output: [guest]
}
