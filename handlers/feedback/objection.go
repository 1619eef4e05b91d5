package feedback

import (
	"context"

	"github.com/jmoiron/sqlx"

	"sluice/handlers/order"
)

// Objections says, of each of the orders that must not be charged, why: "it was refunded".
func Objections(ctx context.Context, db sqlx.QueryerContext, ids []string) (map[string]string, error) {
	all, err := read(ctx, db, ids)
	objections := map[string]string{}
	for id, given := range all {
		switch label, outcome := given.Label(), given.Outcome(); {
		case outcome != nil && outcome.Result == order.Refunded:
			objections[id] = "it was refunded"
		case outcome != nil && outcome.Result == order.Refused:
			objections[id] = "its payment was refused by the processor"
		case label != nil && label.Fraud:
			objections[id] = "it is labelled fraud"
		}
	}
	return objections, err
}
