package console

import (
	"net/http"
	"net/url"
)

// noticeCookie carries a notice over a redirect. In the URL, a link could forge one.
const noticeCookie = "sluice_notice"

// refreshHeader marks the script's own requests, which must leave a notice for the page that it is meant for.
const refreshHeader = "Sluice-Refresh"

// notice says what came of an action.
type notice struct {
	Text string
	Bad  bool
}

// redirect is where to go, and what to say there.
type redirect struct{ to, say string }

func (v *pageRequest) follow(next redirect) {
	if next.say != "" {
		v.setNotice(url.QueryEscape(next.say), 30)
	}
	// Not http.Redirect, which would clean the path and so change an id.
	v.w.Header().Set("Location", next.to)
	v.w.WriteHeader(http.StatusSeeOther)
}

func (v *pageRequest) takeNotice() {
	cookie, missing := v.r.Cookie(noticeCookie)
	if missing != nil || v.r.Method != http.MethodGet || v.r.Header.Get(refreshHeader) != "" {
		return
	}
	v.Notice.Text, _ = url.QueryUnescape(cookie.Value) // a damaged one says nothing
	v.setNotice("", -1)
}

func (v *pageRequest) setNotice(value string, seconds int) {
	http.SetCookie(v.w, &http.Cookie{
		Name: noticeCookie, Value: value, Path: "/", MaxAge: seconds, HttpOnly: true, SameSite: http.SameSiteStrictMode,
	})
}
