package cli_test

import (
	"context"

	"sluice/app"
	"sluice/app/cli"
)

func ExampleMain() {
	cli.Main(func(a *app.App) {
		app.Register(a, app.Handler[app.Event]{
			Name: "receipts", Topic: a.Topics().DecidedTopic,
			Handle: func(ctx context.Context, e app.Event) error {
				a.Log().InfoContext(ctx, "receipt", "order", e.Order.ID)
				return nil
			},
		})
	})
}
