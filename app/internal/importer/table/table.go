// Package table reads CSV and JSON files as people export them.
//
// A file is read once and the wanted cells are kept, packed, in memory. That
// lets a column's spelling be settled over the whole file, even on standard
// input, without a temporary copy of what may be card numbers.
package table

import (
	"encoding/binary"
	"errors"
	"iter"
	"strings"
)

// Table is the wanted cells of one file.
type Table struct {
	// Name is the file's name for messages.
	Name string
	// Columns names every column, wanted or not.
	Columns []string
	// Faults are the rows that could not be read.
	Faults []Fault
	// JSON is set when the rows were objects, which may leave a column out.
	JSON bool

	chunks []string
	open   strings.Builder
	rows   int
	// unended is the last cell of a file that stops without a line end.
	unended *place
}

// Fault is a row that could not be read. Cause never repeats the row's text.
type Fault struct {
	Line  int
	Cause error
}

// Ref finds a row again. Refs rise in file order.
type Ref uint32

// Row is one row of a Table.
type Row struct {
	Ref Ref
	// Line is where the row starts, or its place in a JSON array, from 1.
	Line  int
	cells string
}

type place struct {
	row    Ref
	column int
}

// syntax is what the file itself says of a cell's type.
type syntax uint8

const (
	untyped syntax = iota
	jsonString
	jsonNumber
	jsonBool
	jsonList
	syntaxBits = 3
)

type cell struct {
	text   string
	syntax syntax
}

const (
	offsetBits = 20
	chunkBytes = 1 << offsetBits
	maxChunks  = 1 << (32 - offsetBits)
)

// Len is the number of rows, without the faults.
func (t *Table) Len() int { return t.rows }

// Row returns the row that ref came from.
func (t *Table) Row(ref Ref) Row {
	row, _ := unpack(ref, t.chunks[ref>>offsetBits][ref%chunkBytes:])
	return row
}

// Rows yields the rows in file order.
func (t *Table) Rows() iter.Seq[Row] {
	return func(yield func(Row) bool) {
		for i, chunk := range t.chunks {
			for rest := chunk; rest != ""; {
				var row Row
				row, rest = unpack(Ref(i<<offsetBits+len(chunk)-len(rest)), rest)
				if !yield(row) {
					return
				}
			}
		}
	}
}

// cells yields what is not blank in a column, with its line.
func (t *Table) cells(column int) iter.Seq2[int, cell] {
	return func(yield func(int, cell) bool) {
		for row := range t.Rows() {
			if c := row.cell(column); c.text != "" && !yield(row.Line, c) {
				return
			}
		}
	}
}

func (r Row) cell(column int) cell {
	for rest := r.cells; rest != ""; {
		var tag, size int
		tag, rest = uvarint(rest)
		size, rest = uvarint(rest)
		if tag>>syntaxBits == column {
			return cell{rest[:size], syntax(tag % (1 << syntaxBits))}
		}
		rest = rest[size:]
	}
	return cell{}
}

func appendCell(b []byte, column int, c cell) []byte {
	if c.text == "" {
		return b
	}
	b = binary.AppendUvarint(b, uint64(column<<syntaxBits|int(c.syntax)))
	return append(binary.AppendUvarint(b, uint64(len(c.text))), c.text...)
}

func (t *Table) add(line int, cells []byte) (Ref, error) {
	var room [2 * binary.MaxVarintLen64]byte
	head := binary.AppendUvarint(binary.AppendUvarint(room[:0], uint64(line)), uint64(len(cells)))
	if t.open.Len()+len(head)+len(cells) > chunkBytes {
		t.seal()
		t.open.Grow(chunkBytes)
	}
	if len(t.chunks) == maxChunks {
		return 0, errors.New("holds more than 4 GiB of data; split it")
	}
	ref := Ref(len(t.chunks)<<offsetBits + t.open.Len())
	t.open.Write(head)
	t.open.Write(cells)
	t.rows++
	return ref, nil
}

func (t *Table) seal() {
	t.chunks = append(t.chunks, t.open.String())
	t.open.Reset()
}

func (t *Table) refuse(line int, cause error) { t.Faults = append(t.Faults, Fault{line, cause}) }

func unpack(ref Ref, data string) (Row, string) {
	line, data := uvarint(data)
	size, data := uvarint(data)
	return Row{ref, line, data[:size]}, data[size:]
}

func uvarint(s string) (int, string) {
	if s[0] < 0x80 {
		return int(s[0]), s[1:]
	}
	n, size := binary.Uvarint([]byte(s[:min(len(s), binary.MaxVarintLen64)]))
	return int(n), s[size:]
}
