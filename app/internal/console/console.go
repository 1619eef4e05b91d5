// Package console serves the web console. Its pages are a client of the API, as
// the command line is, so actions, roles and the audit trail exist only once.
package console

import (
	"cmp"
	"log/slog"
	"net/http"

	"sluice/app/api"
	"sluice/app/internal/apikey"
)

// Console makes the pages.
type Console struct {
	// API is the process's own HTTP handler.
	API  http.Handler
	Log  *slog.Logger
	Demo bool
}

// page is one address. Its forms post to that same address, so a refusal can show beside what was typed.
type page struct {
	path, section, template string
	// load returns what the template reads, or a redirect.
	load func(*pageRequest) any
	// act does what a form asks, and says where to go next. With the zero redirect, the page is rendered.
	act func(*pageRequest) (redirect, error)
	// postRole is the role that may post: an analyst, unless given.
	postRole apikey.Role
}

var pages = []page{
	{path: "/{$}", section: "overview", template: "overview", load: loadOverview},
	{path: "/console/orders", section: "orders", template: "orders", load: loadOrders},
	{path: "/console/search", section: "orders", template: "search", load: loadSearch, act: filter},
	{path: "/console/orders/{id}", section: "orders", template: "order", load: loadOrder, act: actOnOrder},
	{path: "/console/review", section: "review", template: "review", load: loadQueue, act: actOnOrder},
	{path: "/console/rules", section: "rules", template: "rules", load: loadRules},
	{path: "/console/rules/{version}", section: "rules", template: "rules", load: loadRules, act: rollBack},
	{path: "/console/rules/edit", section: "rules", template: "editor", load: loadEditor, act: applyRules},
	{path: "/console/lists", section: "lists", template: "lists", load: loadLists, act: changeList},
	{
		path: "/console/dead-letters", section: "dead-letters", template: "letters",
		load: loadLetters, act: actOnLetters, postRole: apikey.Admin,
	},
	{
		path: "/console/dead-letters/{id}", section: "dead-letters", template: "letter",
		load: loadLetter, act: actOnLetter, postRole: apikey.Admin,
	},
	{path: "/console/pipeline", section: "pipeline", template: "pipeline", load: loadPipeline},
	{path: "/console/audit", section: "audit", template: "audit", load: loadAudit, act: filter},
	{path: "/console/wallets", section: "wallets", template: "wallets", load: loadWallets, act: createWallet, postRole: apikey.Admin},
	{path: "/console/wallets/{id}", section: "wallets", template: "wallet", load: loadWallet, act: moveMoney, postRole: apikey.Admin},
	{path: "/console/{rest...}", template: "error", load: loadNotFound},
}

// Pages returns every route of the console, each with its role.
func (c Console) Pages() []api.Mount {
	mounts := []api.Mount{
		{Pattern: "GET /console/assets/{name}", Role: apikey.Analyst, Handler: http.HandlerFunc(serveAsset)},
		{Pattern: "GET /sign-in", Role: apikey.Anyone, Handler: http.HandlerFunc(c.signIn)},
		{Pattern: "POST /sign-in", Role: apikey.Anyone, Handler: http.HandlerFunc(c.signIn)},
		{Pattern: "POST /console/sign-out", Role: apikey.Analyst, Handler: c.serve(page{template: "error", load: loadNotFound, act: signOut})},
	}
	for _, p := range pages {
		handler := c.serve(p)
		mounts = append(mounts, api.Mount{Pattern: "GET " + p.path, Role: apikey.Analyst, Handler: handler})
		if p.act != nil {
			mounts = append(mounts, api.Mount{Pattern: "POST " + p.path, Role: cmp.Or(p.postRole, apikey.Analyst), Handler: handler})
		}
	}
	return mounts
}

func (c Console) serve(p page) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		v, status := c.newPageRequest(w, r), http.StatusOK
		v.Section = p.section
		if r.Method == http.MethodPost {
			next, err := v.submit(p.act)
			if err != nil {
				problem := problemOf(err)
				v.Notice, v.refusal, status = notice{Text: problem.Detail, Bad: true}, problem, problem.Status
			} else if next.to != "" {
				v.follow(next)
				return
			}
		}
		v.Session, v.Waiting = get[api.Session](v, "/session", nil), get[api.Waiting](v, "/waiting", nil)
		data, name := p.load(v), p.template
		if v.err != nil {
			problem := problemOf(v.err)
			data, name, status = errorPage{v, problem}, "error", problem.Status
		} else if next, ok := data.(redirect); ok {
			v.follow(next)
			return
		}
		v.takeNotice()
		c.render(w, status, name, data)
	}
}

type errorPage struct {
	*pageRequest
	Problem *api.Problem
}

func loadNotFound(v *pageRequest) any {
	v.fail(refusal(http.StatusNotFound, "the console has no such page"))
	return nil
}
