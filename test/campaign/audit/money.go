package audit

import "strconv"

// JudgeSideEffects adds the findings on charges and webhooks.
func (r *Report) JudgeSideEffects(e Evidence) {
	charges := groupBy(e.Charges, func(c Charge) string { return c.OrderID })
	type subject struct{ order, kind string }
	hooks := groupBy(e.Webhooks, func(w Webhook) subject { return subject{w.OrderID, w.Type} })
	expect := func(s subject) {
		r.checkWebhook(s.order, s.kind, hooks[s])
		delete(hooks, s)
	}
	for _, row := range e.Rows {
		expect(subject{row.ID, "order.scored"})
		if row.Verdict.Verdict != "confirmed" {
			continue
		}
		own := charges[row.ID]
		delete(charges, row.ID)
		switch {
		case len(own) == 0:
			r.add(Uncharged, "%s is confirmed and was never charged", row.ID)
			continue
		case len(own) > 1:
			r.add(ChargedTwice, "%s was charged %d times", row.ID, len(own))
		case own[0].Amount != strconv.FormatInt(row.Price, 10):
			r.add(WrongCharge, "%s costs %d and was charged %s", row.ID, row.Price, own[0].Amount)
		}
		expect(subject{row.ID, "payment." + own[0].status()})
	}
	for id := range charges {
		r.add(WrongCharge, "%q was charged and is not confirmed", id)
	}
	for s := range hooks {
		r.add(WrongWebhook, "%q of %q was sent and did not happen", s.kind, s.order)
	}
	for id, same := range groupBy(e.Webhooks, func(w Webhook) string { return w.ID }) {
		if len(groupBy(same, func(w Webhook) [32]byte { return w.Body })) > 1 {
			r.add(WrongWebhook, "the id %s was sent with different bodies", id)
		}
	}
}

func (r *Report) checkWebhook(order, kind string, sent []Webhook) {
	taken := false
	for _, w := range sent {
		taken = taken || w.Taken
		if w.Forged != "" {
			r.add(WrongWebhook, "%s of %s: %s", kind, order, w.Forged)
		} else if w.ID != sent[0].ID {
			r.add(WrongWebhook, "%s of %s was sent as %s and as %s", kind, order, sent[0].ID, w.ID)
		}
	}
	if !taken {
		r.add(Undelivered, "%s of %s was never taken, in %d attempts", kind, order, len(sent))
	}
}
