package table

import (
	"cmp"
	"errors"
	"time"
)

// Kind is how a column is read.
type Kind uint8

// The kinds of column. A Value is Blank, Text, Number, Time or Bool.
const (
	Blank Kind = iota
	Text
	// Identifier is Text with the marks of spreadsheets undone: 17850.0 is 17850, and NULL is blank.
	Identifier
	Number
	Time
	Bool
	// Any is Number or Bool if the whole column is, else Text. JSON keeps its own types.
	Any
)

// Value is one cell, read.
type Value struct {
	Kind Kind
	Bool bool
	// Text is the text, or a number as -1234.5 or 1.2345e3.
	Text string
	// Unit is the currency sign or code that stood beside a number.
	Unit string
	Time time.Time
}

// Parser reads one column, in the spelling that the whole file settled.
type Parser struct {
	// Doubt is the line of a last value that was accepted, although nothing
	// shows that it is whole. It is 0 otherwise.
	Doubt int

	column int
	parse  func(cell) (Value, error)
	cut    *place
}

var errList = errors.New("must be one value, not a list")

// Parser settles a wanted column's spelling. If the file leaves it open, the
// error names the column, a line and the flag that decides.
func (t *Table) Parser(column int, kind Kind, format Format) (*Parser, error) {
	p := &Parser{column: column}
	optional := kind == Any
	if kind == Any && !t.JSON {
		kind = t.infer(column)
	}
	var err error
	switch kind {
	case Identifier:
		p.parse = t.identifiers(column)
	case Number:
		p.parse, err = t.numbers(column, format.decimal)
	case Time:
		p.parse, err = t.times(column, format.dates, cmp.Or(format.zone, time.UTC))
	case Bool:
		p.parse = parseBool
	case Any:
		p.parse = parseTyped
	default:
		p.parse = parseText
	}
	if optional {
		p.parse = blankingNulls(p.parse)
	}
	if t.unended != nil && t.unended.column == column {
		switch t.judgeEnd(kind) {
		case cut:
			p.cut = t.unended
		case doubtful:
			p.Doubt = t.Row(t.unended.row).Line
		case whole:
		}
	}
	return p, err
}

// Parse reads the row's cell. An error reads on from the column's name, and
// never repeats the value.
func (p *Parser) Parse(row Row) (Value, error) {
	switch c := row.cell(p.column); {
	case p.cut != nil && p.cut.row == row.Ref:
		return Value{}, errCellCut
	case c.text == "":
		return Value{}, nil
	case c.syntax == jsonList:
		return Value{}, errList
	default:
		return p.parse(c)
	}
}
