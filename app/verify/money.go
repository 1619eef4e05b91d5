package verify

import (
	"context"
	"fmt"
	"slices"

	"sluice/handlers/order"
	"sluice/handlers/payment"
	"sluice/middleware/consumer"
)

// checkPayments checks that each announced outcome has a row, which is stored before
// the announcement. Without the row, a repeat of the verdict could be charged again.
func (r *run) checkPayments(ctx context.Context) error {
	spans, err := r.Kafka.Spans(ctx, r.Payments.Topic)
	if err != nil {
		return err
	}
	return r.Kafka.Read(ctx, r.Payments.Topic, spans, func(records []consumer.Record) error {
		var announced []*order.PartialEvent
		var ids []string
		for _, record := range records {
			e, err := order.ReadPartialEvent(record.Payload)
			if err == nil && e.Payment != nil {
				announced, ids = append(announced, e), append(ids, e.Order.ID)
			}
		}
		stored, err := r.Payments.Find(ctx, ids)
		if err != nil {
			return err
		}
		var missing []*order.PartialEvent
		for _, e := range announced {
			said := fmt.Sprintf("%s announces it as %s for %s %s", r.Payments.Topic, e.Payment.Status, e.Payment.Amount, e.Payment.Currency)
			switch c := stored[e.Order.ID]; {
			case c == nil || !c.Settled():
				missing = append(missing, e)
				stored[e.Order.ID] = &payment.Charge{Payment: *e.Payment}
				r.addRepairable(MissingPayment, e.Order.ID, "%s, and no outcome is stored", said)
			case c.Status != e.Payment.Status || !c.Amount.Equal(e.Payment.Amount.Decimal):
				r.addUnrepairable(WrongPayment, e.Order.ID, "%s, and it is stored as %s for %s", said, c.Status, c.Amount)
			}
		}
		if !r.Repair || len(missing) == 0 {
			return nil
		}
		return r.restorePayments(ctx, missing)
	})
}

// restorePayments leaves the customer off an erased order's charge, unless checkDebits needs it to find the wallet.
func (r *run) restorePayments(ctx context.Context, announced []*order.PartialEvent) error {
	ids := make([]string, len(announced))
	for i, e := range announced {
		ids[i] = e.Order.ID
	}
	rows, err := r.Orders.FindAll(ctx, ids)
	if err != nil {
		return err
	}
	for i, e := range announced {
		owed := e.Payment.Provider == payment.Wallet && e.Payment.Status == order.PaymentCompleted
		if rows[i] != nil && rows[i].Erased() && !owed {
			e.Order.Customer = ""
		}
	}
	return r.Payments.Restore(ctx, announced)
}

// checkDebits finds completed charges that no wallet has paid. It runs after checkPayments, which restores outcomes but no money.
func (r *run) checkDebits(ctx context.Context) error {
	charges, err := r.Payments.Undebited(ctx)
	if err != nil {
		return err
	}
	for page := range slices.Chunk(charges, pageSize) {
		repaired := make([]bool, len(page))
		if r.Repair {
			results, err := r.Payments.Debit(ctx, page)
			if err != nil {
				return err
			}
			for i := range results {
				repaired[i] = results[i].Refusal == nil
			}
		}
		var debited []string
		for i, c := range page {
			if repaired[i] {
				debited = append(debited, c.OrderID)
			} else {
				r.undebited[c.OrderID] = true
			}
			detail := fmt.Sprintf("it is completed, and wallet %q has not paid its %s %s", c.Customer, c.Amount, c.Currency)
			r.add(Difference{MissingDebit, c.OrderID, detail, repaired[i]})
		}
		if err := r.eraseDebited(ctx, debited); err != nil {
			return err
		}
	}
	return nil
}

func (r *run) checkWallets(ctx context.Context) error {
	balances, err := r.Wallets.WrongBalances(ctx)
	if err != nil {
		return err
	}
	for _, f := range balances {
		r.add(Difference{Kind: WrongBalance, Subject: f.Subject, Detail: f.Detail})
	}
	transfers, err := r.Wallets.Unbalanced(ctx)
	for _, f := range transfers {
		r.add(Difference{Kind: UnbalancedTransfer, Subject: f.Subject, Detail: f.Detail})
	}
	return err
}
