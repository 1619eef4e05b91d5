package importer

import (
	"cmp"
	"context"
	"errors"
	"runtime"
	"slices"

	"golang.org/x/sync/errgroup"

	"sluice/app/internal/importer/table"
)

// file is a table whose columns are bound to fields.
type file struct {
	*table.Table
	bindings []binding
}

// open reads the files in parallel. Of several errors it returns the first file's.
func (m mapping) open(ctx context.Context, opts Options) ([]file, error) {
	if len(opts.Files) == 0 {
		return nil, errors.New("no file to read; name one, or - for standard input")
	}
	if first := slices.Index(opts.Files, "-"); first >= 0 && slices.Contains(opts.Files[first+1:], "-") {
		return nil, errors.New("standard input can be read only once")
	}
	cellFormat, err := table.NewFormat(opts.Dates, opts.Decimal, opts.Timezone)
	if err != nil {
		return nil, err
	}
	files, errs := make([]file, len(opts.Files)), make([]error, len(opts.Files))
	var group errgroup.Group
	group.SetLimit(runtime.GOMAXPROCS(0))
	for i, name := range opts.Files {
		group.Go(func() error {
			f := &files[i]
			f.Table, errs[i] = table.ReadFile(ctx, name, m.want())
			if errs[i] == nil {
				f.bindings, errs[i] = m.bind(f.Table, cellFormat)
			}
			return nil
		})
	}
	return files, m.advise(cmp.Or(group.Wait(), cmp.Or(errs...)))
}

// binding returns nil if no column holds the field.
func (f *file) binding(field string) *binding {
	if i := slices.IndexFunc(f.bindings, func(b binding) bool { return b.field == field }); i >= 0 {
		return &f.bindings[i]
	}
	return nil
}

// values reads a row's fields into a reused map, and returns an error text for each invalid one.
func (f *file) values(row table.Row, into map[string]table.Value) (causes []string) {
	clear(into)
	for _, b := range f.bindings {
		v, err := b.Parse(row)
		into[b.field] = v
		if err != nil {
			causes = append(causes, b.field+" "+err.Error())
		}
	}
	return causes
}

// open counts a file's rows and reports those that could not be read. The result is valid until the next call.
func (r *Report) open(f *file) *FileReport {
	about := FileReport{File: f.Name, Rows: f.Len() + len(f.Faults)}
	for _, fault := range f.Faults {
		r.Refuse(f.Name, fault.Line, fault.Cause.Error())
	}
	if about.Rows == 0 {
		about.note("has no rows")
	}
	used := make([]bool, len(f.Columns))
	for _, b := range f.bindings {
		if b.Doubt > 0 {
			about.note("line %d has no line end; check that its %s is whole", b.Doubt, b.field)
		}
		used[b.column] = true
	}
	for i, name := range f.Columns {
		if !used[i] && name != "" {
			about.Ignored = append(about.Ignored, table.Mask(name))
		}
	}
	r.Read += about.Rows
	r.Files = append(r.Files, about)
	return &r.Files[len(r.Files)-1]
}
