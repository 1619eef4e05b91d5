package privacy

import (
	"context"
	"slices"

	"sluice/handlers/order"
	"sluice/handlers/payment"
	"sluice/handlers/sink"
)

// batch is orders that can be erased, with their charges.
type batch struct {
	rows    []*sink.Row
	charges []*payment.Charge
}

// finished returns the orders that nothing more can happen to, and counts the rest as
// left. It needs no lock: an order that is finished stays so.
func (r *run) finished(ctx context.Context, ids []string) (b batch, err error) {
	rows, err := r.Orders.FindAll(ctx, ids)
	if err != nil {
		return b, err
	}
	rows = slices.DeleteFunc(rows, func(row *sink.Row) bool { return row == nil || row.Erased() && r.expiry == nil })
	ids, orders := idsAndOrders(rows)
	dues, err := r.Payments.Dues(ctx, orders)
	if err != nil {
		return b, err
	}
	announced, err := r.Paid.Announced(ctx, ids)
	if err != nil {
		return b, err
	}
	left := &r.report.Left
	for _, row := range rows {
		due := dues[row.ID]
		// An outcome can be announced only while the order is whole.
		unpaid := due != nil && (due.Awaited(r.horizon) || due.Announced() && due.At.After(r.horizon) && !slices.Contains(announced, row.ID))
		switch {
		case row.Status == order.Review && !row.History:
			left.InReview++
			left.addExample(row.ID)
		case unpaid:
			left.Unpaid++
			left.addExample(row.ID)
		case r.expiry != nil && r.inKafka(row, due):
			left.InKafka++
		default:
			b.rows = append(b.rows, row)
			if due != nil {
				b.charges = append(b.charges, due)
			}
		}
	}
	return b, nil
}

func (l *LeftOrders) addExample(id string) {
	if len(l.Examples) < maxExamples {
		l.Examples = append(l.Examples, id)
	}
}
