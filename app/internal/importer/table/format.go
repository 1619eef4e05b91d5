package table

import (
	"fmt"
	"time"
	_ "time/tzdata" // small containers have no zone files
)

// Format settles what a file leaves open. The zero Format lets each column
// speak for itself, and takes times without a zone as UTC.
type Format struct {
	dates   string
	decimal string
	zone    *time.Location
}

// The values of --dates and --decimal.
const (
	dayFirst     = "dmy"
	monthFirst   = "mdy"
	decimalPoint = "point"
	decimalComma = "comma"
)

// NewFormat checks the values of --dates, --decimal and --timezone. Each may be empty.
func NewFormat(dates, decimal, timezone string) (Format, error) {
	if dates != "" && dates != dayFirst && dates != monthFirst {
		return Format{}, fmt.Errorf("--dates must be dmy or mdy, not %q", dates)
	}
	if decimal != "" && decimal != decimalPoint && decimal != decimalComma {
		return Format{}, fmt.Errorf("--decimal must be point or comma, not %q", decimal)
	}
	zone, err := time.LoadLocation(timezone)
	if err != nil {
		return Format{}, fmt.Errorf("--timezone must be a name such as Europe/Berlin or UTC, not %q", timezone)
	}
	return Format{dates, decimal, zone}, nil
}

// choice is between two ways to read a column.
type choice struct {
	flag    string
	options [2]string
	// meanings words each option for the user.
	meanings [2]string
	// try says under which options a text can be read, and whether the results differ.
	try func(text string) (valid [2]bool, differ bool)
}

// settle picks the option that a column's values prove, and never guesses.
func (t *Table) settle(column int, c choice) (string, error) {
	type example struct {
		line int
		text string
	}
	var proof [2]example
	var open example
	for line, cell := range t.cells(column) {
		if cell.syntax > jsonString {
			continue
		}
		found := &open
		switch valid, differ := c.try(cell.text); {
		case valid[0] && !valid[1]:
			found = &proof[0]
		case valid[1] && !valid[0]:
			found = &proof[1]
		case !valid[0] || !differ:
			continue
		}
		if found.line == 0 {
			*found = example{line, Mask(cell.text)}
		}
	}
	var doubt string
	switch {
	case proof[0].line > 0 && proof[1].line > 0:
		doubt = fmt.Sprintf("line %d (%q) has %s, but line %d (%q) has %s",
			proof[0].line, proof[0].text, c.meanings[0], proof[1].line, proof[1].text, c.meanings[1])
	case proof[1].line > 0:
		return c.options[1], nil
	case proof[0].line > 0 || open.line == 0:
		return c.options[0], nil
	default:
		doubt = fmt.Sprintf("line %d (%q) could have %s or %s", open.line, open.text, c.meanings[0], c.meanings[1])
	}
	return "", fmt.Errorf("%s: column %q is ambiguous: %s; pass %s %s or %[4]s %[6]s",
		Printable(t.Name), t.Columns[column], doubt, c.flag, c.options[0], c.options[1])
}
