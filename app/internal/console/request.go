package console

import (
	"cmp"
	"errors"
	"maps"
	"net/http"
	"net/url"
	"strings"
	"time"

	"sluice/app/api"
	"sluice/app/client"
	"sluice/app/internal/apikey"
	"sluice/handlers/deadletter"
)

// maxForm holds the largest replay as base64, with every character escaped.
const maxForm = 5 * deadletter.MaxReplayBytes

const pageSize = "50"

// pageRequest is one request for a page. Every page's data embeds it, so templates can use what it exports.
type pageRequest struct {
	Section string
	Demo    bool
	Session api.Session
	Waiting api.Waiting
	Notice  notice

	w     http.ResponseWriter
	r     *http.Request
	query url.Values
	api   client.Client
	// refusal is why the posted form was not acted on.
	refusal *api.Problem
	// err is the first read that failed. Later ones are skipped, and the error page answers.
	err error
}

func (c Console) newPageRequest(w http.ResponseWriter, r *http.Request) *pageRequest {
	apiClient := client.Client{URL: "http://console", Transport: inProcess{c.API, w, r}}
	return &pageRequest{Demo: c.Demo, w: w, r: r, query: r.URL.Query(), api: apiClient}
}

func (v *pageRequest) fail(err error) { v.err = cmp.Or(v.err, err) }

// get reads from the API. After a failure it returns the zero value.
func get[T any](v *pageRequest, path string, query url.Values) T {
	var reply T
	if v.err == nil {
		v.err = v.read(withQuery(path, query), &reply)
	}
	return reply
}

// list reads one page of a list, under those of the pageRequest's filters that are named.
func list[T any](v *pageRequest, path string, filters ...string) api.Page[T] {
	query := v.filters(append(filters, "cursor")...)
	query.Set("limit", pageSize)
	return get[api.Page[T]](v, path, query)
}

func (v *pageRequest) read(path string, reply any) error {
	return v.api.Call(v.r.Context(), http.MethodGet, path, nil, reply)
}

func (v *pageRequest) post(path string, body, reply any) error {
	return v.api.Call(v.r.Context(), http.MethodPost, path, body, reply)
}

func (v *pageRequest) submit(act func(*pageRequest) (redirect, error)) (redirect, error) {
	v.r.Body = http.MaxBytesReader(v.w, v.r.Body, maxForm)
	if err := v.r.ParseForm(); err != nil {
		return redirect{}, refusal(http.StatusBadRequest, "the form cannot be read: "+err.Error())
	}
	for name := range v.r.PostForm {
		if text := v.r.PostForm.Get(name); text != strings.ToValidUTF8(text, "") {
			return redirect{}, invalid("the form holds text that is not UTF-8")
		}
	}
	return act(v)
}

func (v *pageRequest) filters(names ...string) url.Values {
	given := url.Values{}
	for _, name := range names {
		if value := v.Query(name); value != "" {
			given.Set(name, value)
		}
	}
	return given
}

// Query returns a parameter of the address.
func (v *pageRequest) Query(name string) string { return strings.TrimSpace(v.query.Get(name)) }

// Form returns a posted field, with the line ends that were typed rather than those that browsers send.
func (v *pageRequest) Form(name string) string { return plainLines(v.r.PostForm.Get(name)) }

// exact returns a hidden field that was written with segment, since a form changes line ends.
func (v *pageRequest) exact(name string) string {
	text, _ := url.PathUnescape(v.Form(name)) // a damaged one is empty
	return text
}

var plainLines = strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace

// With returns this page's address with some parameters set, given as name and value. An empty value removes one.
func (v *pageRequest) With(pairs ...string) string {
	query := maps.Clone(v.query)
	if name := v.cardParameter(); name != "" {
		query.Del(name)
	}
	for i := 0; i+1 < len(pairs); i += 2 {
		query.Set(pairs[i], pairs[i+1])
	}
	maps.DeleteFunc(query, func(name string, _ []string) bool { return query.Get(name) == "" })
	return withQuery(v.r.URL.EscapedPath(), query)
}

// Admin reports whether the visitor may replay, discard and move money.
func (v *pageRequest) Admin() bool { return v.Session.Role.Covers(apikey.Admin) }

// Pager returns the links under a list.
func (v *pageRequest) Pager(next string) (links struct{ First, Next string }) {
	if v.Query("cursor") != "" {
		links.First = v.With("cursor", "", "id", "")
	}
	if next != "" && v.cardParameter() == "" {
		links.Next = v.With("cursor", next, "id", "")
	}
	return links
}

func withQuery(path string, query url.Values) string {
	if len(query) == 0 {
		return path
	}
	return path + "?" + query.Encode()
}

// days reads a period from two date fields. It includes the last day, and is open where one is empty.
func days(first, last string) (from, to time.Time, err error) {
	if first != "" {
		from, err = time.Parse(time.DateOnly, first)
	}
	if last != "" && err == nil {
		to, err = time.Parse(time.DateOnly, last)
		to = to.AddDate(0, 0, 1)
	}
	if err != nil {
		return from, to, invalid("a day must be written like 2026-03-01")
	}
	return from, to, nil
}

func refusal(status int, detail string) *api.Problem {
	return &api.Problem{Status: status, Title: http.StatusText(status), Detail: detail}
}

func invalid(detail string) *api.Problem { return refusal(http.StatusUnprocessableEntity, detail) }

func problemOf(err error) *api.Problem {
	if p, ok := errors.AsType[*api.Problem](err); ok {
		return p
	}
	return refusal(http.StatusInternalServerError, err.Error())
}
