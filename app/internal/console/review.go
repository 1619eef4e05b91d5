package console

import (
	"cmp"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"sluice/app/api"
	"sluice/handlers/order"
	"sluice/handlers/scoring/lists"
)

type queuePage struct {
	*pageRequest
	api.Page[*order.Scored]
	// Open is the order being looked at. Previous and Next are its neighbours' addresses.
	Open           *orderPage
	Previous, Next string
}

func loadQueue(v *pageRequest) any {
	p, query := queuePage{pageRequest: v}, v.filters("cursor")
	query.Set("status", string(order.Review))
	query.Set("live", "true")
	query.Set("limit", pageSize)
	p.Page = get[api.Page[*order.Scored]](v, "/orders", query)
	id := cmp.Or(v.exact("order"), v.query.Get("id"))
	if id == "" && len(p.Items) == 0 {
		if query.Has("cursor") {
			return redirect{to: "/console/review"}
		}
		return p
	}
	if id == "" {
		id = p.Items[0].ID
	}
	// An order that someone else has just decided is in no list, and leads to the first.
	at := slices.IndexFunc(p.Items, func(o *order.Scored) bool { return o.ID == id })
	if at > 0 {
		p.Previous = v.With("id", p.Items[at-1].ID)
	}
	p.Next = v.Pager(p.NextCursor).Next
	if at+1 < len(p.Items) {
		p.Next = v.With("id", p.Items[at+1].ID)
	}
	p.Open = readOrder(v, id)
	p.Open.Then = cmp.Or(p.Next, "/console/review")
	return p
}

// actOnOrder reviews, labels and blocks as an order's form asks.
// The review goes first, so nothing else happens if another person has already decided.
func actOnOrder(v *pageRequest) (redirect, error) {
	id, note := v.exact("order"), strings.TrimSpace(v.Form("note"))
	if err := order.CheckID(id); err != nil {
		return redirect{}, invalid("the order's id " + err.Error())
	}
	if v.Form("decision") == "approve" && v.Form("label") == "fraud" {
		return redirect{}, refusal(http.StatusConflict, "this order cannot be both approved and labelled fraud; decline it")
	}
	path := "/orders/" + url.PathEscape(id)
	var done []string
	failed := func(err error) (redirect, error) {
		if problem := problemOf(err); len(done) > 0 {
			err = refusal(problem.Status, strings.Join(done, ", ")+", but: "+problem.Detail)
		}
		return redirect{}, err
	}
	if decision := v.Form("decision"); decision != "" {
		review := api.ReviewRequest{Decision: decision, By: get[api.Session](v, "/session", nil).Name, Note: note}
		if err := v.post(path+"/review", review, nil); err != nil {
			return failed(err)
		}
		done = append(done, decision+"d")
	}
	if label := v.Form("label"); label == "fraud" || label == "genuine" {
		if err := v.post(path+"/label", api.LabelRequest{Fraud: label == "fraud"}, nil); err != nil {
			return failed(err)
		}
		done = append(done, "labelled "+label)
	}
	if field := v.Form("block"); field != "" {
		e, err := block(v, id, field)
		if err != nil {
			return failed(err)
		}
		done = append(done, e.Name()+" blocked")
	}
	if len(done) == 0 {
		return failed(invalid("the form asks for nothing"))
	}
	return redirect{localPath(cmp.Or(v.Form("then"), v.With())), "Order " + clip(40, id) + ": " + strings.Join(done, ", ") + "."}, nil
}

func block(v *pageRequest, id, field string) (entity, error) {
	var o api.OrderView
	if err := v.read("/orders/"+url.PathEscape(id), &o); err != nil {
		return entity{}, err
	}
	own := slices.DeleteFunc(entitiesOf(&o.Scored, order.ListableFields...), func(e entity) bool { return e.Field != field })
	if len(own) == 0 {
		return entity{}, invalid("this order has nothing of that kind to block")
	}
	return own[0], addEntry(v, lists.Entry{List: lists.Block, Key: lists.Key(own[0]), Note: "From order " + id, Confirm: true})
}
