package console

import (
	"fmt"
	"net/url"
	"slices"
	"strconv"

	"sluice/app/api"
	"sluice/app/internal/format"
	"sluice/handlers/order"
	"sluice/handlers/scoring/lists"
	"sluice/handlers/scoring/rules"
)

const maxRelated = 5

// orderPage is all that is known of one order.
type orderPage struct {
	*pageRequest
	Order    *api.OrderView
	Outline  rules.Outline
	Timeline []api.Moment
	Entities []listed
	// Details are the text fields that are not entities, such as the product.
	Details []detail
	Related []related
	// Then is where a decision leads, if not back here.
	Then string
}

type detail struct{ Name, Value string }

// listed is an entity, and the list that it is on, if any.
type listed struct {
	entity
	List lists.List
}

// related is the latest other orders of an entity.
type related struct {
	entity
	Orders []*order.Scored
}

func loadOrder(v *pageRequest) any { return readOrder(v, v.r.PathValue("id")) }

func readOrder(v *pageRequest, id string) *orderPage {
	path := "/orders/" + url.PathEscape(id)
	o := get[api.OrderView](v, path, nil)
	p := &orderPage{pageRequest: v, Order: &o, Timeline: get[api.Page[api.Moment]](v, path+"/timeline", nil).Items}
	_, p.Outline = readRules(v, strconv.FormatInt(o.RulesVersion, 10))
	for _, f := range order.PersonalFields {
		if value := f.Get(&o.Order); value != "" && f.Index == 0 {
			p.Details = append(p.Details, detail{f.Label(), value})
		}
	}
	for _, e := range entitiesOf(&o.Scored, order.EntityFields...) {
		l := listed{entity: e}
		if e.Listable() {
			entries, _ := try[api.Page[lists.Entry]](v, "/lists", url.Values{"field": {e.Field}, "value": {e.Value}})
			for _, entry := range entries.Items {
				l.List = entry.List
			}
		}
		p.Entities = append(p.Entities, l)
	}
	for _, e := range entitiesOf(&o.Scored, order.LinkingFields...) {
		others := get[api.Page[*order.Scored]](v, "/orders", url.Values{e.Field: {e.Value}, "limit": {strconv.Itoa(maxRelated + 1)}}).Items
		others = slices.DeleteFunc(others, func(other *order.Scored) bool { return other.ID == id })
		p.Related = append(p.Related, related{e, others[:min(len(others), maxRelated)]})
	}
	return p
}

// Undecided reports whether the order is in the review queue.
func (p *orderPage) Undecided() bool { return p.Order.Status == order.Review && !p.Order.History }

// Why says in one sentence how the verdict came about.
func (p *orderPage) Why() string {
	o, rule := p.Order, decisive(&p.Order.Scored)
	verdict := map[order.Status]string{order.Confirmed: "Confirmed", order.Review: "Sent to review", order.Declined: "Declined"}[o.Verdict]
	switch {
	case rule != nil && rule.Action == actionFor[o.Verdict]:
		return fmt.Sprintf("%s by the rule %s, whatever the score.", verdict, rule.Rule)
	case o.Verdict == order.Declined && p.Outline.Decline != nil:
		return format.Sprintf("%s, as its score of %d reached %d.", verdict, o.Score, *p.Outline.Decline)
	case o.Verdict == order.Review && p.Outline.Review != nil:
		return format.Sprintf("%s, as its score of %d reached %d.", verdict, o.Score, *p.Outline.Review)
	case rule == nil:
		return verdict + ", as no rule fired."
	default:
		return format.Sprintf("%s, as its score of %d reached no threshold.", verdict, o.Score)
	}
}

// Scale is the score at the right end of the meter.
func (p *orderPage) Scale() int64 {
	top := max(p.Order.Score, 1)
	for _, threshold := range []*int64{p.Outline.Review, p.Outline.Decline} {
		if threshold != nil {
			top = max(top, *threshold+*threshold/4)
		}
	}
	return top
}
