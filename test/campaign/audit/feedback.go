package audit

import (
	"slices"
	"time"
)

// Label is one that Sluice acknowledged. It names an order by its id or by a reference, and may match none.
type Label struct {
	ID        string `json:"id,omitzero"`
	Reference string `json:"reference,omitzero"`
	Fraud     bool   `json:"fraud"`
}

// Outcome is a processor's answer that Sluice acknowledged. It gives an order its reference.
type Outcome struct{ OrderID, Reference string }

// Entry is a customer or an address on a list. In a change, an empty List removes it.
type Entry struct {
	List  string `json:"list,omitzero"`
	Field string `json:"field"`
	Value string `json:"value"`
}

// ListChange took effect between its two times.
type ListChange struct {
	Entry
	SentAt, AcknowledgedAt time.Time
}

type entity struct{ field, value string }

func (e Entry) entity() entity { return entity{e.Field, e.Value} }

// checkLabels checks that each label is stored once and in order. Each differs from the one before, so a retry adds none.
func (r *Report) checkLabels(sent, stored []Label) {
	subject := func(l Label) string { return l.ID + l.Reference }
	found := groupBy(stored, subject)
	for name, want := range groupBy(sent, subject) {
		if !slices.Equal(want, found[name]) {
			r.add(WrongLabel, "%s was labelled %v, and has %v", name, want, found[name])
		}
		delete(found, name)
	}
	for name := range found {
		r.add(WrongLabel, "%s has a label that was never sent", name)
	}
}

// knownFrauds returns the ids of the orders whose last label says fraud.
func knownFrauds(log Log) map[string]bool {
	idOf, frauds := map[string]string{}, map[string]bool{}
	for _, o := range log.Outcomes {
		idOf[o.Reference] = o.OrderID
	}
	for _, l := range log.Labels {
		if l.ID == "" {
			l.ID = idOf[l.Reference]
		}
		frauds[l.ID] = l.Fraud
	}
	return frauds
}

// listHistory has each entity's changes in the order in which they were made.
type listHistory map[entity][]*ListChange

// possible returns the lists that an entity may have been on at a time: two while a change was under way.
func (h listHistory) possible(e entity, at time.Time) []string {
	lists := []string{""}
	for _, c := range h[e] {
		if c.AcknowledgedAt.Before(at) {
			lists = []string{c.List}
		} else if c.SentAt.Before(at) {
			lists = append(lists, c.List)
		}
	}
	return lists
}

func (r *Report) checkLists(changes []*ListChange, stored []Entry, rows []*Row) {
	history := listHistory(groupBy(changes, (*ListChange).entity))
	found := map[entity]string{}
	for _, entry := range stored {
		found[entry.entity()] = entry.List
		if history[entry.entity()] == nil {
			r.add(WrongList, "%s %s was never listed", entry.Field, entry.Value)
		}
	}
	for e, own := range history {
		if want := own[len(own)-1].List; found[e] != want {
			r.add(WrongList, "%s %s is on the list %q, not %q", e.field, e.value, found[e], want)
		}
	}
	for _, row := range rows {
		r.checkVerdict(row, history)
	}
}

// checkVerdict decides the order again, from its own features and the lists of that moment.
func (r *Report) checkVerdict(row *Row, history listHistory) {
	var want []string
	for _, ofCustomer := range history.possible(entity{"customer", row.Customer}, row.ScoredAt) {
		for _, ofIP := range history.possible(entity{"ip", row.IP + "/32"}, row.ScoredAt) {
			want = append(want, decide(row, ofCustomer, ofIP))
		}
	}
	if !slices.Contains(want, row.Verdict.Verdict) {
		r.add(WrongVerdict, "%s of %s is %s, not %v: %+v", row.ID, row.Customer, row.Verdict.Verdict, want, row.Verdict)
	}
	if slices.ContainsFunc(row.Reasons, func(reason Reason) bool { return reason.Rule == "block-list" }) {
		r.Blocked++
	}
}

// decide follows Rules. A block wins over an allow, which wins over the rules; of those the strictest wins.
func decide(row *Row, lists ...string) string {
	switch {
	case slices.Contains(lists, "block"):
		return "declined"
	case slices.Contains(lists, "allow"):
		return "confirmed"
	case row.Price > 95 && row.Features.IPOrders > 50:
		return "declined"
	case row.Price > 90:
		return "review"
	}
	return "confirmed"
}
