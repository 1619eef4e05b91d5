package api

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"sluice/handlers/audit"
	"sluice/handlers/keys"
)

// Route is one entry of a process's route table.
type Route struct {
	Pattern string
	Role    keys.Role
}

// table is what a Front serves.
type table struct {
	mux    http.ServeMux
	routes []Route
}

// Routes lists all that the Front serves, pages included.
func (f *Front) Routes() []Route { return f.table.Load().routes }

// add is the only way into the table, so every route is behind the gate.
func (r *router) add(m Mount, refuse func(http.ResponseWriter, *http.Request, *Problem)) {
	if !m.Role.Valid() {
		panic(fmt.Sprintf("the route %q has no role", m.Pattern))
	}
	r.served.routes = append(r.served.routes, Route{m.Pattern, m.Role})
	m.Handler = r.paced(m.Handler)
	if m.Role == keys.Anyone || r.Dev {
		r.served.mux.Handle(m.Pattern, m.Handler)
		return
	}
	r.served.mux.HandleFunc(m.Pattern, func(w http.ResponseWriter, req *http.Request) {
		key, err := r.admit(req, m.Role)
		if err != nil {
			if req.ContentLength != 0 {
				w.Header().Set("Connection", "close") // or net/http would wait for the body before it answers
			}
			refuse(w, req, r.problem(err))
			return
		}
		ctx := context.WithValue(audit.WithActor(req.Context(), key.Name), callerKey{}, key)
		m.Handler.ServeHTTP(w, req.WithContext(ctx))
	})
}

const errNoKey = keys.Refusal("this needs an API key, sent as Authorization: Bearer KEY")

func (r *router) admit(req *http.Request, needed keys.Role) (key *keys.Key, err error) {
	if given, ok := bearer(req); ok {
		key, err = r.Keys.Check(req.Context(), given)
	} else if cookie, missing := req.Cookie(sessionCookie); missing == nil {
		key, err = r.Keys.CheckSession(req.Context(), cookie.Value)
	} else {
		err = errNoKey
	}
	if err == nil && !key.Role.Covers(needed) {
		err = tooLow("this", needed, key.Role)
	}
	return key, err
}

// bearer ignores other schemes, which a proxy's own sign-in may use.
func bearer(req *http.Request) (key string, ok bool) {
	scheme, key, _ := strings.Cut(req.Header.Get("Authorization"), " ")
	return strings.TrimSpace(key), strings.EqualFold(scheme, "Bearer")
}

func tooLow(what string, needed, has keys.Role) *Problem {
	return newProblem(http.StatusForbidden, fmt.Sprintf("%s needs the role %s, and the key has the role %s", what, needed, has))
}

func refuseCall(w http.ResponseWriter, _ *http.Request, p *Problem) { writeProblem(w, p) }

// refusePage sends a person to sign in, and back afterwards.
func refusePage(w http.ResponseWriter, req *http.Request, p *Problem) {
	if p.Status >= http.StatusInternalServerError || req.Method != http.MethodGet || !strings.Contains(req.Header.Get("Accept"), "text/html") {
		writeProblem(w, p)
		return
	}
	http.Redirect(w, req, "/sign-in?next="+url.QueryEscape(req.URL.RequestURI()), http.StatusSeeOther)
}

type callerKey struct{}

var devCaller = &keys.Key{Name: "dev", Role: keys.Admin}

// caller returns the key that the gate let in.
func (r *router) caller(ctx context.Context) *keys.Key {
	if r.Dev {
		return devCaller
	}
	return ctx.Value(callerKey{}).(*keys.Key)
}
