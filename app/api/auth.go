package api

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"sluice/app/internal/apikey"
	"sluice/handlers/audit"
)

// Route is one entry of a process's route table.
type Route struct {
	Pattern string
	Role    apikey.Role
}

// routeTable is the routes that a Server serves.
type routeTable struct {
	mux    http.ServeMux
	routes []Route
}

// Routes lists all that the Server serves, pages included.
func (s *Server) Routes() []Route { return s.table.Load().routes }

// add registers a route behind authorization and the limits. Every route goes through it.
func (r *router) add(e endpoint, refuse func(http.ResponseWriter, *http.Request, *Problem)) {
	if !e.Role.Valid() {
		panic(fmt.Sprintf("the route %q has no role", e.Pattern))
	}
	r.served.routes = append(r.served.routes, Route{e.Pattern, e.Role})
	r.served.mux.HandleFunc(e.Pattern, func(w http.ResponseWriter, req *http.Request) {
		ctx := req.Context()
		key, err := r.authorize(req, e.Role)
		if err == nil {
			if key != nil && !r.Dev {
				ctx = context.WithValue(audit.WithActor(ctx, key.Name), callerKey{}, key)
			}
			// Pass a copy of the request, since net/http still uses the original's Body.
			err = r.serveWithinLimits(e, key, w, req.WithContext(ctx))
		}
		if err != nil {
			ignoreBody(w, req)
			refuse(w, req, r.problem(err))
		}
	})
}

const errNoKey = apikey.AuthError("this needs an API key, sent as Authorization: Bearer KEY")

// authorize returns the caller's key, or nil if the route needs none.
func (r *router) authorize(req *http.Request, needed apikey.Role) (key *apikey.Key, err error) {
	switch {
	case needed == apikey.Anyone:
		return nil, nil
	case r.Dev:
		return devCaller, nil
	}
	if given, ok := bearer(req); ok {
		key, err = r.Keys.Check(req.Context(), given)
	} else if cookie, noCookie := req.Cookie(sessionCookie); noCookie == nil {
		key, err = r.Keys.CheckSession(req.Context(), cookie.Value)
	} else {
		err = errNoKey
	}
	if err == nil && !key.Role.Covers(needed) {
		err = roleTooLow("this", needed, key.Role)
	}
	return key, err
}

// bearer returns the request's bearer token. It ignores other schemes, which a proxy's own sign-in may use.
func bearer(req *http.Request) (key string, ok bool) {
	scheme, key, _ := strings.Cut(req.Header.Get("Authorization"), " ")
	return strings.TrimSpace(key), strings.EqualFold(scheme, "Bearer")
}

func roleTooLow(what string, needed, has apikey.Role) *Problem {
	return newProblem(http.StatusForbidden, fmt.Sprintf("%s needs the role %s, and the key has the role %s", what, needed, has))
}

func refuseCall(w http.ResponseWriter, _ *http.Request, p *Problem) { writeProblem(w, p) }

// refusePage redirects a browser without a valid key to the sign-in page, and writes any other problem.
func refusePage(w http.ResponseWriter, req *http.Request, p *Problem) {
	aboutKey := p.Status == http.StatusUnauthorized || p.Status == http.StatusForbidden
	if !aboutKey || req.Method != http.MethodGet || !strings.Contains(req.Header.Get("Accept"), "text/html") {
		writeProblem(w, p)
		return
	}
	http.Redirect(w, req, "/sign-in?next="+url.QueryEscape(req.URL.RequestURI()), http.StatusSeeOther)
}

type callerKey struct{}

var devCaller = &apikey.Key{Name: "dev", Role: apikey.Admin}

// caller returns the key that the request was authorized with.
func (r *router) caller(ctx context.Context) *apikey.Key {
	if r.Dev {
		return devCaller
	}
	return ctx.Value(callerKey{}).(*apikey.Key)
}
