package main

import (
	"context"
	"fmt"
	"html"
	"io"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"sluice/app/client"
)

// findPages returns the path to time under each name. Ids differ between two Sluices, and names do not.
func (t *turn) findPages(ctx context.Context) (map[string]string, error) {
	paths := map[string]string{}
	for _, find := range []func(context.Context) (map[string]string, error){t.findRoutes, t.findSearches, t.findLinks} {
		found, err := find(ctx)
		if err != nil {
			return nil, err
		}
		maps.Copy(paths, found)
	}
	return paths, nil
}

type listReply struct {
	Items      []struct{ ID jsontext.Value }
	NextCursor string `json:"next_cursor"`
}

func (t *turn) getJSON(ctx context.Context, path string, into any) error {
	p, err := get(ctx, t.api, path)
	if err != nil {
		return err
	}
	return json.Unmarshal(p.body, into, json.MatchCaseInsensitiveNames(true))
}

// findRoutes takes each GET of the API. For {id} it uses the first item of the parent route's list, if there is one.
func (t *turn) findRoutes(ctx context.Context) (map[string]string, error) {
	var document struct {
		Paths map[string]struct{ Get *struct{} }
	}
	if err := t.getJSON(ctx, "/openapi.json", &document); err != nil {
		return nil, err
	}
	paths := map[string]string{}
	for pattern, methods := range document.Paths {
		path := pattern
		if parent, rest, found := strings.Cut(pattern, "/{id}"); found && document.Paths[parent].Get != nil {
			var list listReply
			if err := t.getJSON(ctx, parent, &list); err != nil {
				return nil, err
			}
			if len(list.Items) > 0 {
				path = parent + "/" + strings.Trim(string(list.Items[0].ID), `"`) + rest
			}
		}
		if methods.Get != nil && !strings.Contains(path, "{") {
			paths["`GET "+pattern+"`"] = path
		}
	}
	return paths, nil
}

// findSearches filters the orders as analysts do, by values from halfway through them.
func (t *turn) findSearches(ctx context.Context) (map[string]string, error) {
	halfway := periodStart.Add(storedSpan / 2)
	var card, customer, ip string
	const firstAfter = `SELECT card, customer, ip FROM orders WHERE created_at >= $1 ORDER BY created_at LIMIT 1`
	err := t.db.QueryRowContext(ctx, firstAfter, halfway).Scan(&card, &customer, &ip)
	if err != nil {
		return nil, err
	}
	var deep listReply
	if err := t.getJSON(ctx, "/orders?until="+halfway.Format(time.RFC3339), &deep); err != nil {
		return nil, err
	}
	paths, cursor := map[string]string{}, "cursor="+deep.NextCursor
	for name, query := range map[string]string{
		"a rare card":                    "card=" + card,
		"a customer":                     "customer=" + customer,
		"an IP address":                  "ip=" + ip,
		"a device with no orders":        "device=none",
		"a busy merchant":                "merchant=main-store",
		"a busy merchant, a deep cursor": "merchant=main-store&" + cursor,
		"a busy merchant's declined":     "merchant=main-store&status=declined&" + cursor,
		"confirmed":                      "status=confirmed",
		"declined":                       "status=declined",
		"the review queue":               "status=review&live=true",
		"a deep cursor":                  cursor,
	} {
		var list listReply
		if err := t.getJSON(ctx, "/orders?"+query, &list); err != nil {
			return nil, err
		}
		if (len(list.Items) == 0) != (query == "device=none") {
			return nil, fmt.Errorf("the search for %s found %d orders", name, len(list.Items))
		}
		paths["`GET /orders`, "+name] = "/orders?" + query
	}
	return paths, nil
}

var (
	link = regexp.MustCompile(`<a\s[^>]*?href="([^"#]+)`)
	// variablePart matches a part of a path, or a query's value, that varies between pages of one kind.
	variablePart = regexp.MustCompile(`(/)[^/?]*\d[^/?]*|(=)[^&]*`)
)

// kindOf is the same for links that differ only in an id or in what they search for.
func kindOf(path string) string { return variablePart.ReplaceAllString(path, "$1$2…") }

// findLinks follows the console's links from its first page, and keeps the first of each kind.
func (t *turn) findLinks(ctx context.Context) (map[string]string, error) {
	const maxPages = 80
	paths, seen := map[string]string{}, map[string]bool{"/": true}
	for queue := []*url.URL{{Path: "/"}}; len(queue) > 0 && len(paths) < maxPages; queue = queue[1:] {
		path := queue[0].RequestURI()
		p, err := get(ctx, t.api, path)
		if err == nil && !p.isHTML {
			continue
		}
		paths["Console, `"+kindOf(path)+"`"] = path // one that fails shows in the table
		for _, match := range link.FindAllSubmatch(p.body, -1) {
			to, err := queue[0].Parse(html.UnescapeString(string(match[1])))
			if err != nil || to.Scheme != "" || to.Host != "" {
				continue
			}
			if kind := kindOf(to.RequestURI()); !seen[kind] {
				seen[kind] = true
				queue = append(queue, to)
			}
		}
	}
	return paths, nil
}

type page struct {
	body   []byte
	isHTML bool
}

// browser follows no redirect, or a sign-in page could be timed in another's place.
var browser = &http.Client{
	Timeout:       stallTimeout,
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}

func get(ctx context.Context, api client.Client, path string) (p page, err error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, api.URL+path, nil)
	if err != nil {
		return p, err
	}
	if api.APIKey != "" {
		req.Header.Set("Authorization", "Bearer "+api.APIKey)
	}
	resp, err := browser.Do(req)
	if err != nil {
		return p, err
	}
	defer resp.Body.Close()
	p.isHTML = strings.HasPrefix(resp.Header.Get("Content-Type"), "text/html")
	p.body, err = io.ReadAll(resp.Body)
	if err == nil && resp.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s answered %s: %.200s", path, resp.Status, p.body)
	}
	return p, err
}
