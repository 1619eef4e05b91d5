package console

import (
	"net/http"
	"net/url"
	"time"

	"sluice/app/api"
	"sluice/handlers/order"
)

type ordersPage struct {
	*pageRequest
	api.Page[*order.Scored]
	Entities []entity
}

func loadOrders(v *pageRequest) any {
	p := ordersPage{pageRequest: v}
	query := v.filters(append([]string{"status", "cursor"}, order.NamesOf(order.EntityFields)...)...)
	for _, f := range order.EntityFields {
		if query.Has(f.Name) {
			p.Entities = append(p.Entities, entity{f.Name, query.Get(f.Name)})
		}
	}
	query.Set("limit", pageSize)
	p.Page = get[api.Page[*order.Scored]](v, "/orders", v.withPeriod(query))
	return p
}

// withPeriod adds the days of the parameters from and to, as the API spells them.
func (v *pageRequest) withPeriod(query url.Values) url.Values {
	from, to, err := days(v.Query("from"), v.Query("to"))
	v.fail(err)
	for name, t := range map[string]time.Time{"since": from, "until": to} {
		if !t.IsZero() {
			query.Set(name, t.Format(time.RFC3339))
		}
	}
	return query
}

// Filtered reports whether the address asks for anything.
func (v *pageRequest) Filtered() bool {
	return v.With() != v.r.URL.EscapedPath() || v.cardParameter() != ""
}

type searchPage struct {
	*pageRequest
	Matches []match
}

type match struct{ Name, Value, URL string }

// loadSearch tries the text as an id and as each entity, and goes straight to a lone match.
func loadSearch(v *pageRequest) any {
	p, text := searchPage{pageRequest: v}, v.Query("q")
	if text == "" {
		return redirect{to: "/console/orders"}
	}
	if order.CheckID(text) == nil {
		_, err := try[api.OrderView](v, "/orders/"+url.PathEscape(text), nil)
		if err == nil || err.DeadLetter != nil {
			p.Matches = append(p.Matches, match{"order", text, orderURL(text)})
		}
	}
	for _, field := range order.EntityFields {
		found, _ := try[api.Page[*order.Scored]](v, "/orders", url.Values{field.Name: {text}, "limit": {"1"}})
		for _, o := range found.Items {
			// The stored spelling, so that a card's number goes no further than this request.
			for _, e := range entitiesOf(o, field) {
				p.Matches = append(p.Matches, match{e.Name(), e.Value, e.URL()})
			}
		}
	}
	if len(p.Matches) == 1 {
		return redirect{to: p.Matches[0].URL}
	}
	return p
}

// try is get for a read that may well be refused. Only a server's failure fails the page.
func try[T any](v *pageRequest, path string, query url.Values) (T, *api.Problem) {
	reply := get[T](v, path, query)
	if v.err == nil {
		return reply, nil
	}
	problem := problemOf(v.err)
	if problem.Status == http.StatusNotFound || problem.Status == http.StatusUnprocessableEntity {
		v.err = nil
	}
	return reply, problem
}
