package console

import (
	"cmp"
	"net/url"
	"slices"
	"strconv"
	"time"

	"sluice/app/api"
	"sluice/handlers/order"
)

const (
	// catchSample is how many of the latest stopped orders, of each status, are looked at.
	catchSample = 100
	maxCatches  = 4
)

// catch is stopped orders that have one entity in common: often, one attack.
type catch struct {
	entity
	Latest *order.Scored
	Orders int
	// More says that the sample may have left some out.
	More bool
}

func loadCatches(v *pageRequest, since time.Time) []*catch {
	var stopped []*order.Scored
	var cut time.Time
	for _, status := range []order.Status{order.Declined, order.Review} {
		page := get[api.Page[*order.Scored]](v, "/orders", url.Values{
			"status": {string(status)}, "live": {"true"}, "since": {since.Format(time.RFC3339)}, "limit": {strconv.Itoa(catchSample)},
		})
		stopped = append(stopped, page.Items...)
		if page.NextCursor != "" && stopped[len(stopped)-1].CreatedAt.After(cut) {
			cut = stopped[len(stopped)-1].CreatedAt
		}
	}
	return groupCatches(stopped, cut)
}

// groupCatches puts each order with the entity that it shares with most others. Orders from before cut may be missing.
func groupCatches(stopped []*order.Scored, cut time.Time) (catches []*catch) {
	slices.SortFunc(stopped, func(a, b *order.Scored) int { return b.CreatedAt.Compare(a.CreatedAt) })
	shared := map[entity]int{}
	for _, o := range stopped {
		for _, e := range entitiesOf(o, order.LinkingFields...) {
			shared[e]++
		}
	}
	byEntity := map[entity]*catch{}
	for _, o := range stopped {
		own := entitiesOf(o, order.LinkingFields...)
		if len(own) == 0 {
			continue // erased
		}
		e := slices.MaxFunc(own, func(a, b entity) int { return shared[a] - shared[b] })
		if byEntity[e] == nil {
			byEntity[e] = &catch{entity: e, Latest: o, Orders: shared[e]}
			catches = append(catches, byEntity[e])
		}
		byEntity[e].More = !o.CreatedAt.After(cut)
	}
	// Lone orders show once for each rule, so that they cannot crowd out an attack.
	shown := map[string]bool{}
	catches = slices.DeleteFunc(catches, func(c *catch) bool {
		reason := decisive(c.Latest)
		if c.Orders > 1 || reason == nil {
			return false
		}
		again := shown[reason.Rule]
		shown[reason.Rule] = true
		return again
	})
	return catches[:min(len(catches), maxCatches)]
}

var actionFor = map[order.Status]string{order.Confirmed: "allow", order.Review: "review", order.Declined: "decline"}

// decisive returns the rule that did most to bring the verdict about, or nil if none fired.
func decisive(o *order.Scored) *order.Reason {
	if len(o.Reasons) == 0 {
		return nil
	}
	if i := slices.IndexFunc(o.Reasons, func(r order.Reason) bool { return r.Action == actionFor[o.Verdict] }); i >= 0 {
		return &o.Reasons[i]
	}
	return new(slices.MaxFunc(o.Reasons, func(a, b order.Reason) int { return cmp.Compare(a.Points, b.Points) }))
}
