package cli

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"strconv"

	"sluice/app/api"
)

// paging holds the flags of a command that lists.
type paging struct {
	Limit  int    `help:"Most to list." default:"50"`
	Cursor string `help:"Go on where the last list ended."`
}

// listing describes a list route of the API, and how to print its items as a table.
type listing[T any] struct {
	path   string
	query  map[string]string // empty values are left out
	header []any
	row    func(T) []any
	empty  string
}

// queryOf makes a query from the parameters that are not empty.
func queryOf(parameters map[string]string) url.Values {
	query := url.Values{}
	for name, value := range parameters {
		if value != "" {
			query.Set(name, value)
		}
	}
	return query
}

func (l listing[T]) show(ctx context.Context, r remote, p paging) error {
	all, err := fetchPages[T](ctx, r, l.path, queryOf(l.query), p)
	if err != nil {
		return err
	}
	return r.print(all, func(w io.Writer) error {
		if len(all.Items) == 0 {
			return columns(w, []any{l.empty})
		}
		rows := [][]any{l.header}
		for _, item := range all.Items {
			rows = append(rows, l.row(item))
		}
		if all.NextCursor != "" {
			defer fmt.Fprintf(os.Stderr, "There are more: add --cursor %s, or raise --limit.\n", all.NextCursor)
		}
		return columns(w, rows...)
	})
}

// fetchPages joins the API's pages until the limit is reached or the list ends.
func fetchPages[T any](ctx context.Context, r remote, path string, query url.Values, p paging) (api.Page[T], error) {
	all := api.Page[T]{Items: []T{}, NextCursor: p.Cursor}
	for more := true; more; more = all.NextCursor != "" && len(all.Items) < p.Limit {
		query.Set("limit", strconv.Itoa(min(1000, p.Limit-len(all.Items))))
		query.Set("cursor", all.NextCursor)
		var page api.Page[T]
		if err := r.client().Call(ctx, http.MethodGet, path+"?"+query.Encode(), nil, &page); err != nil {
			return all, err
		}
		all.Items, all.NextCursor = append(all.Items, page.Items...), page.NextCursor
	}
	return all, nil
}
