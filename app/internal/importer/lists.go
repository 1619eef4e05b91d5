package importer

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"strings"

	"sluice/app/api"
	"sluice/app/client"
	"sluice/app/internal/importer/table"
	"sluice/handlers/scoring/lists"
)

const (
	fieldList      = "list"
	fieldField     = "field"
	fieldValue     = "value"
	fieldNote      = "note"
	fieldExpiresAt = "expires_at"
)

var listKinds = map[string]table.Kind{
	fieldList: table.Text, fieldField: table.Text, fieldValue: table.Identifier, fieldNote: table.Text, fieldExpiresAt: table.Time,
}

// ListOptions says what the rows of a list file leave out.
type ListOptions struct {
	// Defaults fills each row's empty cells.
	Defaults lists.Entry
	// NoHeader is for a file of one value a line, in which # starts a comment.
	NoHeader bool
}

// Lists imports files of allowed or blocked entities.
func Lists(ctx context.Context, c client.Client, opts Options, how ListOptions) (Report, error) {
	kinds := maps.Clone(listKinds)
	if how.Defaults.Field != "" {
		kinds[how.Defaults.Field] = table.Identifier // a column named email holds the e-mail addresses
	}
	m, err := newMapping(schema{kinds: kinds}, opts.Map)
	if err != nil {
		return Report{}, err
	}
	if how.NoHeader {
		m.header = []string{fieldValue}
	}
	files, err := m.open(ctx, opts)
	if err != nil {
		return Report{}, err
	}
	for _, f := range files {
		switch {
		case f.binding(fieldValue) == nil && f.binding(how.Defaults.Field) == nil:
			return Report{}, f.missingColumn(fieldValue, "name the right one with --map value=COLUMN, or pass --no-header for one value a line")
		case f.binding(fieldField) == nil && how.Defaults.Field == "":
			return Report{}, f.missingColumn(fieldField, "say what the values are with --field "+strings.Join(lists.Fields, "|"))
		case f.binding(fieldList) == nil && how.Defaults.List == "":
			return Report{}, f.missingColumn(fieldList, "pass --list allow or --list block")
		}
	}
	return records[lists.Entry]{read: how.read, send: sendEntries}.run(ctx, c, opts, files)
}

func (how ListOptions) read(values map[string]table.Value) (e lists.Entry, err error) {
	e = how.Defaults
	e.List = cmp.Or(lists.List(strings.ToLower(values[fieldList].Text)), e.List)
	e.Value = cmp.Or(values[fieldValue].Text, values[e.Field].Text)
	e.Field, e.Note = cmp.Or(values[fieldField].Text, e.Field), cmp.Or(values[fieldNote].Text, e.Note)
	if expires := values[fieldExpiresAt]; expires.Kind == table.Time {
		e.ExpiresAt = new(expires.Time.UTC())
	}
	if e.List != lists.Allow && e.List != lists.Block {
		err = errors.New("list must be allow or block")
	}
	return e, err
}

func sendEntries(ctx context.Context, r *run, file string, lines []int, batch []lists.Entry) error {
	var result lists.Changed
	if err := r.call(ctx, "/lists", api.ListEntries{Entries: batch}, &result); err != nil {
		return err
	}
	for _, refusal := range result.Refused {
		r.report.Refuse(file, lines[refusal.Index], refusal.Error)
	}
	r.report.Stored += result.Changed
	r.report.AlreadyThere += len(batch) - result.Changed - len(result.Refused)
	return nil
}
