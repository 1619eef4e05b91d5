package api

import (
	"context"
	"encoding/base64"
	"net/http"
	"strings"

	"github.com/danielgtaylor/huma/v2"

	"sluice/app/internal/apikey"
	"sluice/handlers/scoring/lists"
)

// ListEntries is the body of POST /lists.
type ListEntries struct {
	Entries []lists.Entry `json:"entries" nullable:"false" maxItems:"10000"`
}

// ListKeys is the body of POST /lists/remove.
type ListKeys struct {
	Entries []lists.Key `json:"entries" nullable:"false" maxItems:"10000"`
}

type listEntriesRequest struct {
	Paging
	List  lists.List `query:"list" enum:"allow,block"`
	Field listField  `query:"field"`
	Value string     `query:"value" doc:"One entity, in any spelling. It needs field."`
}

// listField is the name of a field that lists take.
type listField string

// Schema implements huma.SchemaProvider.
func (listField) Schema(huma.Registry) *huma.Schema {
	schema := &huma.Schema{Type: huma.TypeString}
	for _, name := range lists.Fields {
		schema.Enum = append(schema.Enum, name)
	}
	return schema
}

func (r *router) listRoutes() {
	add := operation(apikey.Analyst, "add-to-lists", http.MethodPost, "/lists", "Allow or block up to 10,000 entities")
	remove := operation(apikey.Analyst, "remove-from-lists", http.MethodPost, "/lists/remove", "Take up to 10,000 entities off their list")
	add.MaxBodyBytes, remove.MaxBodyBytes = 16<<20, 16<<20
	route(r, add, func(ctx context.Context, in *body[ListEntries]) (lists.Changed, error) {
		return r.Lists.Add(ctx, in.Body.Entries)
	})
	route(r, remove, func(ctx context.Context, in *body[ListKeys]) (lists.Changed, error) {
		return r.Lists.Remove(ctx, in.Body.Entries)
	})
	route(r, operation(apikey.Analyst, "list-entries", http.MethodGet, "/lists", "List the allowed and blocked entities"), r.listEntries)
}

func (r *router) listEntries(ctx context.Context, in *listEntriesRequest) (page Page[lists.Entry], err error) {
	cursor, err := base64.RawURLEncoding.DecodeString(in.Cursor)
	if err != nil {
		return page, errCursor
	}
	var after lists.Key
	after.Field, after.Value, _ = strings.Cut(string(cursor), " ")
	filter := lists.Filter{List: in.List, Field: string(in.Field), Value: in.Value}
	page.Items, err = r.Lists.Page(ctx, filter, after, in.Limit+1)
	if len(page.Items) > in.Limit {
		page.Items = page.Items[:in.Limit]
		last := page.Items[in.Limit-1]
		page.NextCursor = base64.RawURLEncoding.EncodeToString([]byte(last.Field + " " + last.Value))
	}
	return page, err
}
