package cli

import (
	"context"
	"io"
	"net/http"
	"strings"

	"github.com/alecthomas/kong"

	"sluice/app/api"
	"sluice/app/internal/format"
	"sluice/app/internal/importer"
	"sluice/app/internal/importer/table"
	"sluice/handlers/scoring/lists"
)

type listsCommand struct {
	Add    listsAddCommand    `cmd:"" help:"Put values on a list, and take them off the other."`
	Remove listsRemoveCommand `cmd:"" help:"Take values off whichever list they are on."`
	Import listsImportCommand `cmd:"" help:"Add the entries in files."`
	Show   listsShowCommand   `cmd:"" help:"List the entries that have not expired."`
}

// listVars fills in ${list_fields} in the commands' tags.
var listVars = kong.Vars{"list_fields": strings.Join(lists.Fields, ", ")}

// entities are the arguments that name what to list.
type entities struct {
	Field  string   `arg:"" enum:"${list_fields}" help:"One of ${list_fields}."`
	Values []string `arg:"" name:"value" help:"For ip, an address or a range such as 203.0.113.0/24."`
}

// entryFlags apply to each entry.
type entryFlags struct {
	Note    string     `help:"Why." placeholder:"TEXT"`
	Expires expiryFlag `help:"When the entry ends: a time, a day, or a duration such as 30d. Never, unless given." placeholder:"TIME"`
	Yes     bool       `help:"Accept a wide range or a seeming pattern, or lift a block."`
}

func (f entryFlags) entry(list, field, value string) lists.Entry {
	key := lists.Key{Field: field, Value: value}
	return lists.Entry{List: lists.List(list), Key: key, Note: f.Note, ExpiresAt: f.Expires.at, Confirm: f.Yes}
}

// listChoice is the flags that pick a list and a field.
type listChoice struct {
	List  string `enum:",allow,block" default:"" help:"allow or block." placeholder:"LIST"`
	Field string `enum:",${list_fields}" default:"" help:"One of ${list_fields}." placeholder:"FIELD"`
}

type listsAddCommand struct {
	List string `arg:"" enum:"allow,block" help:"allow or block."`
	entities
	entryFlags
	remote
}

func (c *listsAddCommand) Run(ctx context.Context) error {
	var request api.ListEntries
	for _, value := range c.Values {
		request.Entries = append(request.Entries, c.entry(c.List, c.Field, value))
	}
	return c.change(ctx, c.remote, "/lists", request, "%d added or changed, %d already there.")
}

type listsRemoveCommand struct {
	entities
	remote
}

func (c *listsRemoveCommand) Run(ctx context.Context) error {
	var request api.ListKeys
	for _, value := range c.Values {
		request.Entries = append(request.Entries, lists.Key{Field: c.Field, Value: value})
	}
	return c.change(ctx, c.remote, "/lists/remove", request, "%d removed, %d not listed.")
}

func (e entities) change(ctx context.Context, r remote, path string, request any, summary string) error {
	var result lists.Changed
	if err := r.client().Call(ctx, http.MethodPost, path, request, &result); err != nil {
		return err
	}
	err := r.print(result, func(w io.Writer) error {
		rows := [][]any{{format.Sprintf(summary, result.Changed, len(e.Values)-result.Changed-len(result.Refused))}}
		for _, refusal := range result.Refused {
			rows = append(rows, []any{"Refused " + table.Mask(e.Values[refusal.Index]) + ": " + refusal.Error})
		}
		return columns(w, rows...)
	})
	if err == nil && len(result.Refused) > 0 {
		return errReported
	}
	return err
}

type listsImportCommand struct {
	Files []string `arg:"" name:"file" help:"With the columns list, field, value, note and expires_at. Flags fill in all but value."`
	listChoice
	entryFlags
	NoHeader bool `help:"The file has one value a line, and # starts a comment line."`
	fileFlags
	remote
}

func (c *listsImportCommand) Run(ctx context.Context) error {
	how := importer.ListOptions{Defaults: c.entry(c.List, c.Field, ""), NoHeader: c.NoHeader}
	return c.imported(importer.Lists(ctx, c.client(), c.options(c.Files), how))
}

type listsShowCommand struct {
	listChoice
	Value string `help:"Only this one, in any spelling. It needs --field."`
	paging
	remote
}

func (c *listsShowCommand) Run(ctx context.Context) error {
	return listing[lists.Entry]{
		path: "/lists", query: map[string]string{"list": c.List, "field": c.Field, "value": c.Value},
		empty:  "No entries match.",
		header: []any{"LIST", "FIELD", "VALUE", "ADDED", "EXPIRES", "NOTE"},
		row: func(e lists.Entry) []any {
			var expires any = "never"
			if e.ExpiresAt != nil {
				expires = *e.ExpiresAt
			}
			return []any{e.List, e.Field, e.Value, e.AddedAt, expires, shorten(e.Note, 80)}
		},
	}.show(ctx, c.remote, c.paging)
}
