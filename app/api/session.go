package api

import (
	"context"
	"net/http"
	"strings"

	"github.com/danielgtaylor/huma/v2"

	"sluice/app/internal/apikey"
)

const sessionCookie = "sluice_session"

// Session says who is calling.
type Session struct {
	Name string      `json:"name" doc:"The key's."`
	Role apikey.Role `json:"role" enum:"analyst,admin"`
	Dev  bool        `json:"dev" doc:"This is sluice dev, which asks for no key."`
}

func (r *router) sessionRoutes() {
	route(r, operation(apikey.Analyst, "get-session", http.MethodGet, "/session", "Say who is calling"),
		func(ctx context.Context, _ *struct{}) (Session, error) { return r.session(ctx), nil })

	start := operation(apikey.Analyst, "start-session", http.MethodPost, "/session", "Trade a key for a cookie that lasts 12 hours")
	start.Responses["200"] = r.response("The cookie is set.", jsonType, Session{})
	r.rawRoute(start, r.startSession)

	end := operation(apikey.Analyst, "end-session", http.MethodDelete, "/session", "End the cookie's session")
	end.Responses["204"] = &huma.Response{Description: "It has ended, or there was none."}
	r.rawRoute(end, r.endSession)
}

func (r *router) session(ctx context.Context) Session {
	key := r.caller(ctx)
	return Session{key.Name, key.Role, r.Dev}
}

func (r *router) startSession(w http.ResponseWriter, req *http.Request) error {
	if !r.Dev {
		if _, ok := bearer(req); !ok {
			return errNoKey // otherwise a cookie could renew itself for ever
		}
		token, err := r.Keys.StartSession(req.Context(), r.caller(req.Context()).ID)
		if err != nil {
			return err
		}
		setSession(w, req, token, int(apikey.SessionTTL.Seconds()))
	}
	return writeJSON(w, http.StatusOK, r.session(req.Context()))
}

func (r *router) endSession(w http.ResponseWriter, req *http.Request) error {
	if cookie, noCookie := req.Cookie(sessionCookie); noCookie == nil {
		if err := r.Keys.EndSession(req.Context(), cookie.Value); err != nil {
			return err
		}
		r.refreshKeys(req.Context())
	}
	setSession(w, req, "", -1)
	w.WriteHeader(http.StatusNoContent)
	return nil
}

// setSession sets the session cookie. It is SameSite=Lax, so that a link to an order works from a chat
// or an e-mail. checkOrigin refuses every other request that another site starts.
func setSession(w http.ResponseWriter, req *http.Request, token string, seconds int) {
	http.SetCookie(w, &http.Cookie{
		Name: sessionCookie, Value: token, Path: "/", MaxAge: seconds, HttpOnly: true, SameSite: http.SameSiteLaxMode,
		Secure: req.TLS != nil || strings.HasPrefix(strings.ToLower(req.Header.Get("X-Forwarded-Proto")), "https"),
	})
}
