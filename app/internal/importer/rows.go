package importer

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"iter"
	"math"
	"slices"
	"strconv"
	"time"

	"sluice/app/internal/format"
	"sluice/app/internal/importer/table"
	"sluice/handlers/order"
)

// Label is what a file says became of an order.
type Label uint8

// A row without a value for fraud is Unlabelled.
const (
	Unlabelled Label = iota
	Genuine
	Fraud
)

// Row is one order from a file, not yet validated.
type Row struct {
	File     string
	Line     int
	ID       string
	Customer string
	// CreatedAt is zero if the row has no time.
	CreatedAt time.Time
	Label     Label
	// KnownAt is when the label became known, and zero if nothing says.
	KnownAt time.Time
	// JSON is the order as order.Validator takes it. It may hold a full card number.
	JSON []byte
}

// Rows is the readable rows of some files, oldest first. A row is parsed again
// when it is yielded, which saves memory.
type Rows struct {
	// Report has the rows read, those that could not be, and notes on the files.
	Report Report

	files []file
	index []entry
	live  bool

	labelDelay *time.Duration
	// labels counts the rows with one, and timedLabels those that say when it became known.
	labels, timedLabels int
}

type entry struct {
	micros int64
	file   uint32
	ref    table.Ref
}

// undated sorts last, since the server dates such an order now.
const undated = math.MaxInt64

// Load reads and sorts the files, and needs no server. It fails if any file
// lacks a column or is ambiguous.
func Load(ctx context.Context, opts Options) (*Rows, error) {
	m, err := newMapping(orderSchema, opts.Map)
	if err != nil {
		return nil, err
	}
	if !opts.Live {
		delete(m.columns, fieldHistory) // all of it is history
	}
	rs, total := &Rows{live: opts.Live, labelDelay: opts.LabelDelay}, 0
	rs.files, err = m.open(ctx, opts)
	if err != nil {
		return nil, err
	}
	for _, f := range rs.files {
		total += f.Len()
	}
	rs.index = make([]entry, 0, total)
	for i := range rs.files {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		rs.indexFile(i)
	}
	slices.SortFunc(rs.index, func(a, b entry) int {
		return cmp.Or(cmp.Compare(a.micros, b.micros), cmp.Compare(a.file, b.file), cmp.Compare(a.ref, b.ref))
	})
	rs.Report.sort()
	return rs, nil
}

// indexFile indexes one file's readable rows and reports on the others.
func (rs *Rows) indexFile(n int) {
	f, report := &rs.files[n], &rs.Report
	about := report.open(f)
	var d draft
	var withoutTime int
	var sign string
	for row := range f.Rows() {
		d.read(f, row)
		if len(d.causes) > 0 {
			report.Refuse(f.Name, row.Line, d.causes...)
			continue
		}
		e := entry{d.createdAt.UnixMicro(), uint32(n), row.Ref}
		if d.createdAt.IsZero() {
			e.micros = undated
			withoutTime++
		}
		if d.label != Unlabelled {
			rs.labels++
			if !d.labelKnownAt(rs.labelDelay).IsZero() {
				rs.timedLabels++
			}
		}
		sign = cmp.Or(sign, d.sign)
		rs.index = append(rs.index, e)
	}
	if withoutTime > 0 {
		about.note("no created_at in %s, so the time of import is used; --map created_at=COLUMN names a column",
			format.Count(withoutTime, "row"))
	}
	if sign != "" {
		about.note("prices marked %s are taken in the base currency, as the sign has several meanings", sign)
	}
}

func (f *FileReport) note(format string, args ...any) {
	f.Notes = append(f.Notes, fmt.Sprintf(format, args...))
}

// Len is the number of rows that All yields.
func (rs *Rows) Len() int { return len(rs.index) }

// All yields the rows oldest first, and those of one time in file order.
func (rs *Rows) All() iter.Seq[Row] { return rs.rows(rs.index) }

func (rs *Rows) rows(index []entry) iter.Seq[Row] {
	return func(yield func(Row) bool) {
		var d draft
		var buffer []byte
		// Identical rows of a file share a time, so only that run need be remembered.
		var run entry
		seen := map[string]int{}
		for _, e := range index {
			f := &rs.files[e.file]
			row := f.Row(e.ref)
			d.read(f, row)
			if d.id == "" {
				if e.micros != run.micros || e.file != run.file {
					run, seen = e, map[string]int{}
				}
				content := d.contentID()
				d.id = order.DeriveID(content, strconv.Itoa(seen[content]))
				seen[content]++
			}
			d.history = d.history || !rs.live
			buffer = d.appendJSON(buffer[:0])
			next := Row{
				File: f.Name, Line: row.Line, ID: d.id, Customer: d.customer, CreatedAt: d.createdAt,
				Label: d.label, KnownAt: d.labelKnownAt(rs.labelDelay), JSON: bytes.Clone(buffer),
			}
			if !yield(next) {
				return
			}
		}
	}
}
