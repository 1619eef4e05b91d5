package audit

import (
	"cmp"
	"slices"
	"sort"
	"time"
)

// lookAhead is how far a window reaches past its order's own time.
const lookAhead = 5 * time.Second

func (r *Report) checkWindows(rows []stored, poison []*Poison, rebuilds []time.Time) {
	slices.SortFunc(rows, func(a, b stored) int { return a.ScoredAt.Compare(b.ScoredAt) })
	byIP := groupBy(rows, func(s stored) string { return s.IP })
	delete(byIP, "")
	for _, own := range byIP {
		r.checkAddress(own, rebuilds)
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
			r.checkProbe(row, byIP[row.IP], byCustomer[row.Customer])
		}
	}
}

// checkCustomer excuses nothing. A customer's orders are scored one after
// another, so the rows say what each window held, rebuild or not.
func (r *Report) checkCustomer(rows []stored) {
	for i, row := range rows {
		var orders, spent int64
		end := row.CreatedAt.Add(lookAhead)
		for _, earlier := range rows[:i+1] {
			if !earlier.CreatedAt.After(end) {
				orders, spent = orders+1, spent+earlier.Price
			}
		}
		saw := row.Features
		if difference := cmp.Or(saw.CustomerOrders-orders, saw.CustomerSpent-spent); difference != 0 {
			kind := Overcounted
			if difference < 0 {
				kind = Uncounted
			}
			r.add(kind, "%s saw %d orders worth %d of %s, not %d worth %d", row.ID, saw.CustomerOrders, saw.CustomerSpent, row.Customer, orders, spent)
		}
	}
}

// checkAddress takes an address's rows, oldest verdict first, from one rebuild to the next.
func (r *Report) checkAddress(rows []stored, rebuilds []time.Time) {
	start := 0
	for _, rebuild := range rebuilds {
		end := sort.Search(len(rows), func(i int) bool { return rows[i].ScoredAt.After(rebuild) })
		var inFlight []time.Time
		for _, later := range rows[end:] {
			if later.order.SentAt.Before(rebuild) {
				inFlight = append(inFlight, later.order.SentAt)
			}
		}
		r.checkCounts(rows[start:end], int64(start), inFlight)
		start = end
	}
	r.checkCounts(rows[start:], int64(start), nil)
}

// checkCounts wants the rows to go on from the number stored before them, with
// each count once. A count may be missing only if an order can have taken it
// and then been scored again after the next rebuild: inFlight has the times at
// which those were sent, and each excuses one count.
func (r *Report) checkCounts(rows []stored, last int64, inFlight []time.Time) {
	slices.SortFunc(inFlight, time.Time.Compare)
	rows = slices.Clone(rows)
	slices.SortStableFunc(rows, func(a, b stored) int { return cmp.Compare(a.Features.IPOrders, b.Features.IPOrders) })

	// A count was taken before any row with a higher one was scored.
	takenBy := make([]time.Time, len(rows))
	for i, row := range slices.Backward(rows) {
		if takenBy[i] = row.ScoredAt; i+1 < len(rows) && takenBy[i+1].Before(takenBy[i]) {
			takenBy[i] = takenBy[i+1]
		}
	}
	for i, row := range rows {
		count := row.Features.IPOrders
		for count > last+1 && len(inFlight) > 0 && inFlight[0].Before(takenBy[i]) {
			last, inFlight = last+1, inFlight[1:]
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

func (r *Report) checkProbe(probe stored, ofIP, ofCustomer []stored) {
	r.Probes++
	want := Features{IPOrders: int64(len(ofIP)), CustomerOrders: int64(len(ofCustomer))}
	for _, row := range ofCustomer {
		want.CustomerSpent += row.Price
	}
	if probe.Features != want {
		r.add(WrongProbe, "%s saw %+v, not %+v", probe.ID, probe.Features, want)
	}
}
