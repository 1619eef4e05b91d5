package audit

import "bytes"

// stored is a row beside the order that it came from.
type stored struct {
	*Row
	order *Order
}

// Judge compares the evidence with the client's log.
func Judge(log Log, e Evidence) Report {
	r := Report{Findings: map[Kind][]string{}}
	rows := r.checkRows(log.Orders, e.Rows)
	r.checkWindows(rows, log.Poison, knownFrauds(log))
	r.checkLabels(log.Labels, e.Labels)
	r.checkLists(log.ListChanges, e.Entries, e.Rows)
	r.checkEvents(e.Rows, e.Events)
	r.checkLetters(log.Poison, e.Letters)
	r.checkStats(e)
	return r
}

func (r *Report) checkRows(orders []*Order, rows []*Row) (all []stored) {
	byProduct := groupBy(rows, func(row *Row) string { return row.Product })
	for _, o := range orders {
		own := byProduct[o.Product]
		delete(byProduct, o.Product)
		switch {
		case o.Refusal != "":
			r.add(Refused, "%s: %s", o.Product, o.Refusal)
		case len(o.Replies) == 0:
			r.Unanswered++
		default:
			r.Accepted++
		}
		switch {
		case len(own) > 1:
			r.add(StoredTwice, "%s is stored as %s and as %s", o.Product, own[0].ID, own[1].ID)
		case len(own) == 1:
			r.checkRow(o, own[0])
		case len(o.Replies) > 0:
			r.add(Lost, "%s was accepted as %s and has no row", o.Product, o.Replies[0].ID)
		}
		for _, row := range own {
			all = append(all, stored{row, o})
		}
	}
	for _, strays := range byProduct {
		r.add(WrongRow, "row %s was never sent", strays[0].ID)
	}
	return all
}

func (r *Report) checkRow(o *Order, row *Row) {
	if row.Customer != o.Customer || row.IP != o.IP || row.Price != o.Price {
		r.add(WrongRow, "%s is stored as %+v", o.Product, *row)
	}
	for _, reply := range o.Replies {
		if reply.ID != row.ID {
			r.add(WrongRow, "%s was accepted as %s and is stored as %s", o.Product, reply.ID, row.ID)
		}
		if reply.Verdict == nil {
			continue
		}
		r.Verdicts++
		if !reply.Verdict.equal(row.Verdict) {
			r.add(Conflict, "%s: a reply said %+v, the row says %+v", row.ID, *reply.Verdict, row.Verdict)
		}
	}
}

// checkEvents allows an event to be repeated, but only under its first id.
func (r *Report) checkEvents(rows []*Row, events []Event) {
	byOrder := groupBy(events, func(e Event) string { return e.Order.ID })
	for _, row := range rows {
		own := byOrder[row.ID]
		delete(byOrder, row.ID)
		if len(own) == 0 {
			r.add(Unannounced, "%s has no event", row.ID)
		}
		for _, event := range own {
			if !event.Order.equal(row.Verdict) {
				r.add(Conflict, "%s: an event said %+v, the row says %+v", row.ID, event.Order.Verdict, row.Verdict)
			} else if event.ID != own[0].ID {
				r.add(Conflict, "%s was announced as event %s and as %s", row.ID, own[0].ID, event.ID)
			}
		}
	}
	for id := range byOrder {
		r.add(Conflict, "%s was announced and has no row", id)
	}
}

func (r *Report) checkLetters(poison []*Poison, letters []Letter) {
	type position struct{ partition, offset int64 }
	positionOf := func(l Letter) position { return position{int64(l.Partition), l.Offset} }
	found := groupBy(letters, positionOf)
	for _, p := range poison {
		own := found[positionOf(p.Letter)]
		delete(found, positionOf(p.Letter))
		if len(own) != 1 {
			r.add(WrongLetter, "the poison at %d/%d has %d dead letters", p.Partition, p.Offset, len(own))
		} else if !bytes.Equal(own[0].Payload, p.Payload) {
			r.add(WrongLetter, "the dead letter of %d/%d has other bytes: %.200q", p.Partition, p.Offset, own[0].Payload)
		}
	}
	for at, own := range found {
		r.add(WrongLetter, "the dead letter of %d/%d was not planted: %.200q", at.partition, at.offset, own[0].Payload)
	}
}

func (r *Report) checkStats(e Evidence) {
	compare := func(what string, said, found int) {
		if said != found {
			r.add(WrongStats, "%s: /stats says %d, the table has %d", what, said, found)
		}
	}
	compare("orders", e.Stats.Orders, len(e.Rows))
	compare("dead letters", e.Stats.DeadLetters, len(e.Letters))
	byVerdict := groupBy(e.Rows, func(row *Row) string { return row.Verdict.Verdict })
	for _, status := range []string{"confirmed", "review", "declined"} {
		compare(status, e.Stats.ByStatus[status], len(byVerdict[status]))
	}
}

func groupBy[T any, K comparable](items []T, key func(T) K) map[K][]T {
	groups := map[K][]T{}
	for _, item := range items {
		k := key(item)
		groups[k] = append(groups[k], item)
	}
	return groups
}
