package audit

import (
	"cmp"
	"maps"
	"slices"
	"time"
)

// checkWindows checks that each order counts all those scored before it, however they are
// dated: a live order's window reaches as far ahead as back, and outlasts the campaign.
func (r *Report) checkWindows(rows []stored, poison []*Poison, frauds map[string]bool) {
	slices.SortFunc(rows, func(a, b stored) int { return a.ScoredAt.Compare(b.ScoredAt) })
	byIP := groupBy(rows, func(s stored) string { return s.IP })
	delete(byIP, "")
	for _, own := range byIP {
		r.checkAddress(own)
	}
	byCustomer := groupBy(rows, func(s stored) string { return s.Customer })
	poisoned := groupBy(poison, func(p *Poison) string { return p.Customer })
	for customer, own := range byCustomer {
		// Orders beside one that is dead-lettered may count it. A probe may not.
		if poisoned[customer] == nil {
			r.checkCustomer(own)
		}
	}
	for _, row := range rows {
		if row.order.Probe {
			r.checkProbe(row, byIP[row.IP], byCustomer[row.Customer], frauds)
		}
	}
}

// checkCustomer allows no exception. A customer's orders are scored one after
// another, so the rows say what each window held, with or without a rebuild.
func (r *Report) checkCustomer(rows []stored) {
	var orders, spent int64
	for _, row := range rows {
		orders, spent = orders+1, spent+row.Price
		saw := row.Features
		if difference := cmp.Or(saw.CustomerOrders-orders, saw.CustomerSpent-spent); difference != 0 {
			kind := Overcounted
			if difference < 0 {
				kind = Uncounted
			}
			r.add(kind, "%s saw %d orders worth %d of %s, not %d worth %d", row.ID, saw.CustomerOrders, saw.CustomerSpent,
				row.Customer, orders, spent)
		}
	}
}

// checkAddress checks an IP address's rows, for each period between rebuilds.
func (r *Report) checkAddress(rows []stored) {
	byGeneration, before := groupBy(rows, func(s stored) int64 { return s.Generation }), 0
	for _, generation := range slices.Sorted(maps.Keys(byGeneration)) {
		var later []time.Time
		for _, row := range rows {
			if row.Generation > generation {
				later = append(later, row.order.SentAt)
			}
		}
		r.checkCounts(byGeneration[generation], int64(before), later)
		before += len(byGeneration[generation])
	}
}

// checkCounts wants the rows to go on from the number stored before them, with
// each count once. A count may be missing only if an order can have taken it
// and then been scored again after a rebuild. later has the times at which the
// orders of later generations were sent; each that was in time excuses one count.
func (r *Report) checkCounts(rows []stored, last int64, later []time.Time) {
	slices.SortFunc(later, time.Time.Compare)
	slices.SortStableFunc(rows, func(a, b stored) int { return cmp.Compare(a.Features.IPOrders, b.Features.IPOrders) })

	// A count was taken before any row with a higher one was scored.
	takenBy := make([]time.Time, len(rows))
	for i, row := range slices.Backward(rows) {
		takenBy[i] = row.ScoredAt
		if i+1 < len(rows) && takenBy[i+1].Before(takenBy[i]) {
			takenBy[i] = takenBy[i+1]
		}
	}
	for i, row := range rows {
		count := row.Features.IPOrders
		for count > last+1 && len(later) > 0 && later[0].Before(takenBy[i]) {
			last, later = last+1, later[1:]
			r.Excused++
		}
		if count <= last {
			r.add(Uncounted, "%s saw %d orders from %s, when %d had been counted before it", row.ID, count, row.IP, last)
		} else if count > last+1 {
			r.add(Overcounted, "%s saw %d orders from %s, and no order accounts for count %d", row.ID, count, row.IP, last+1)
		}
		last = max(last, count)
	}
}

func (r *Report) checkProbe(probe stored, ofIP, ofCustomer []stored, frauds map[string]bool) {
	r.Probes++
	want := Features{IPOrders: int64(len(ofIP)), CustomerOrders: int64(len(ofCustomer))}
	for _, row := range ofCustomer {
		want.CustomerSpent += row.Price
		if frauds[row.ID] {
			want.CustomerFrauds++
		}
	}
	if probe.Features != want {
		r.add(WrongProbe, "%s saw %+v, not %+v", probe.ID, probe.Features, want)
	}
}
