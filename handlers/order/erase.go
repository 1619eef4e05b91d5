package order

// Erased reports whether this is what Erase leaves of an order. Any other has a customer.
func (o *Order) Erased() bool { return o.Customer == "" }

// Erase returns the id, the money, the times and the verdict, and nothing that
// says who ordered what. It names what stays, so that a new field is erased too.
func (s *Scored) Erase() *Scored {
	left := &Scored{
		Order: Order{
			Quantity: s.Quantity, Price: s.Price, History: s.History,
			CreatedAt: s.CreatedAt, ArrivedAt: s.ArrivedAt, Status: s.Status,
		},
		Decision:     Decision{Verdict: s.Verdict, Score: s.Score},
		RulesVersion: s.RulesVersion,
		ScoredAt:     s.ScoredAt,
	}
	for _, f := range TextFields {
		if f.KeptOnErasure {
			f.Set(&left.Order, f.Get(&s.Order))
		}
	}
	for _, r := range s.Reasons {
		// The text goes too: that of a failed signal may quote the order.
		left.Reasons = append(left.Reasons, Reason{Rule: r.Rule, Points: r.Points, Action: r.Action})
	}
	if r := s.Review; r != nil {
		left.Review = &Reviewed{Decision: r.Decision, By: r.By, At: r.At}
	}
	return left
}

// CustomerEntity returns the spelling of a customer by which its orders are grouped.
func CustomerEntity(customer string) string { return TextField("customer").Entity(customer) }

// EventIDs names every event that an order can have.
func EventIDs(orderID string) (ids []string) {
	for sequence := range int64(paymentSequence) {
		ids = append(ids, EventID(orderID, sequence+1))
	}
	return ids
}
