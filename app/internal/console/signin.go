package console

import (
	"net/http"
	"net/url"
	"strings"
	"unicode"

	"sluice/app/api"
)

const maxSignInForm = 16 << 10

func (c Console) signIn(w http.ResponseWriter, r *http.Request) {
	v, status := c.newPageRequest(w, r), http.StatusOK
	next := redirect{to: localPath(v.Query("next"))}
	if r.Method == http.MethodPost {
		r.Body = http.MaxBytesReader(w, r.Body, maxSignInForm)
		_, err := v.submit(startSession)
		if err == nil {
			v.follow(next)
			return
		}
		problem := problemOf(err)
		v.Notice, status = notice{Text: problem.Detail, Bad: true}, problem.Status
	} else if get[api.Session](v, "/session", nil).Dev {
		v.follow(next)
		return
	}
	w.Header().Set("Content-Security-Policy", standalonePolicy()+"; frame-ancestors 'none'")
	c.render(w, status, "signin", v)
}

func startSession(v *pageRequest) (redirect, error) {
	v.api.APIKey = strings.TrimSpace(v.Form("key"))
	if v.api.APIKey == "" {
		return redirect{}, invalid("enter an API key")
	}
	return redirect{}, v.post("/session", nil, nil)
}

func signOut(v *pageRequest) (redirect, error) {
	return redirect{to: "/sign-in"}, v.api.Call(v.r.Context(), http.MethodDelete, "/session", nil, nil)
}

// localPath returns next if it stays on this site, and otherwise the overview. Browsers
// read a backslash as a slash, and drop tabs and line ends.
func localPath(next string) string {
	_, err := url.ParseRequestURI(next)
	if err != nil || !strings.HasPrefix(next, "/") || strings.HasPrefix(next, "//") ||
		strings.ContainsFunc(next, func(r rune) bool { return r == '\\' || unicode.IsControl(r) }) {
		return "/"
	}
	return next
}
