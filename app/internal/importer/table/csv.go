package table

import (
	"errors"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"
)

const (
	// maxRowLines bounds the search for a closing quote.
	maxRowLines = 500
	sampleLines = 100
)

var (
	errFewCells  = errors.New("the row has fewer cells than the header")
	errManyCells = errors.New("the row has more cells than the header; put quotes around values that hold the separator")
	errRowCut    = errors.New("the last row is cut short")
	errTotals    = errors.New("the row looks like a total of the others; delete it")
)

var totalsLabel = regexp.MustCompile(`(?i)^((grand |sub-?)?totals?|sum):?$`)

type csvReader struct {
	header
	source *lines
	// usualWidth differs from the header's where only one of them ends in a separator.
	usualWidth int
	cells      []string
}

func (t *Table) readCSV(ls *lines, want Want) error {
	h, err := findHeader(ls, want)
	if err != nil {
		return err
	}
	t.Columns = h.names
	var kept []int
	for i, name := range h.names {
		if want.keeps(name) {
			kept = append(kept, i)
		}
	}
	r := csvReader{header: h, source: ls}
	r.usualWidth = len(want.Header)
	if want.Header == nil {
		r.usualWidth = r.sampleWidth()
	}
	var packed []byte
	for first, ok := ls.peek(0); ok; first, ok = ls.peek(0) {
		record, err := r.next(first)
		if err == nil && r.isFiller() || want.Header != nil && strings.HasPrefix(first.text, "#") {
			continue
		}
		if err == nil {
			err = r.check(record)
		}
		if err != nil {
			t.refuse(first.number, err)
			continue
		}
		packed = packed[:0]
		for _, i := range kept {
			packed = appendCell(packed, i, cell{text: r.cells[i]})
		}
		ref, err := t.add(first.number, packed)
		if err != nil {
			return err
		}
		if closed := strings.HasSuffix(record.text, `"`); !record.ended && !closed {
			t.unended = &place{ref, len(r.cells) - 1}
		}
	}
	return ls.finish(t)
}

func (r *csvReader) sampleWidth() int {
	// One row alone does not outvote the header: it may be the broken one.
	usual, votes := len(r.names), map[int]int{len(r.names): 1}
	for n := range sampleLines {
		l, _ := r.source.peek(n)
		if cells, err := split(nil, l.text, r.separator); err == nil && len(cells) > 1 {
			votes[len(cells)]++
			if votes[len(cells)] > votes[usual] {
				usual = len(cells)
			}
		}
	}
	return usual
}

// next splits one record into r.cells. A bad quote costs only its own line.
func (r *csvReader) next(first line) (record line, err error) {
	r.cells, err = split(r.cells[:0], first.text, r.separator)
	if errors.Is(err, errOpenQuote) {
		if record, n := r.join(first); n > 0 {
			r.source.skip(n)
			return record, nil
		}
		if !first.ended {
			err = errRowCut
		}
	}
	r.source.skip(1)
	return first, err
}

// join reads a record with line breaks in a quoted cell, and counts its lines.
// It gives 0 unless they make one good row and are not rows themselves, since
// two stray quotes are valid CSV that swallows all between them.
func (r *csvReader) join(first line) (line, int) {
	width := func(l line) int { return strings.Count(l.text, string(r.separator)) + 1 }
	texts := []string{first.text}
	for n := 1; n < maxRowLines; n++ {
		l, ok := r.source.peek(n)
		if !ok || width(first) >= r.usualWidth && width(l) == r.usualWidth && r.usualWidth > 1 {
			break
		}
		texts = append(texts, l.text)
		if !strings.Contains(l.text, `"`) {
			continue
		}
		record := line{first.number, strings.Join(texts, "\n"), l.ended}
		var err error
		r.cells, err = split(r.cells[:0], record.text, r.separator)
		if err == nil && r.fits() {
			return record, n + 1
		}
		if !errors.Is(err, errOpenQuote) {
			break
		}
	}
	return line{}, 0
}

func (r *csvReader) fits() bool {
	shared := min(len(r.cells), len(r.names))
	return len(r.cells) == len(r.names) ||
		len(r.cells) == r.usualWidth && firstText(r.cells[shared:]) == "" && firstText(r.names[shared:]) == ""
}

// isFiller is true of an empty row, and of the header again in joined files.
func (r *csvReader) isFiller() bool {
	return firstText(r.cells) == "" || slices.EqualFunc(r.cells, r.names, func(text, name string) bool {
		return strings.TrimPrefix(text, "\ufeff") == name
	})
}

func (r *csvReader) check(record line) error {
	switch {
	case !r.fits() && len(r.cells) > len(r.names):
		return errManyCells
	case !r.fits() && !record.ended:
		return errRowCut
	case !r.fits():
		return errFewCells
	case !utf8.ValidString(record.text):
		return errNotUTF8
	case r.atEnd() && totalsLabel.MatchString(firstText(r.cells)):
		return errTotals
	}
	return nil
}

func (r *csvReader) atEnd() bool {
	next, _ := r.source.peek(0)
	return strings.Trim(next.text, separators+" ") == ""
}

func firstText(cells []string) string {
	for _, text := range cells {
		if text != "" {
			return text
		}
	}
	return ""
}
