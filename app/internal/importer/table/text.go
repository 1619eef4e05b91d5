package table

import (
	"errors"
	"regexp"
	"strings"

	"golang.org/x/text/unicode/norm"
)

var (
	errNotBool = errors.New("must be true or false (or yes, no, 1, 0)")
	errRounded = errors.New("was rounded by a spreadsheet, as in 1.23E+15; export the column as text")
)

var rounded = regexp.MustCompile(`^\d([.,]\d+)?[eE]\+\d+$`)

func parseText(c cell) (Value, error) { return Value{Kind: Text, Text: c.text}, nil }

func parseBool(c cell) (Value, error) {
	switch strings.ToLower(c.text) {
	case "true", "t", "yes", "y", "1", "1.0", "1,0":
		return Value{Kind: Bool, Bool: true}, nil
	case "false", "f", "no", "n", "0", "0.0", "0,0":
		return Value{Kind: Bool}, nil
	}
	if isNull(c) {
		return Value{}, nil
	}
	return Value{}, errNotBool
}

func parseTyped(c cell) (Value, error) {
	switch c.syntax {
	case jsonNumber:
		return Value{Kind: Number, Text: c.text}, nil
	case jsonBool:
		return parseBool(c)
	default:
		return parseText(c)
	}
}

// isNull knows how databases and spreadsheets write "no value". NA is a
// country and Null a surname, so neither is here.
func isNull(c cell) bool {
	switch c.text {
	case "NULL", "null", `\N`, "NaN", "nan", "N/A", "n/a", "#N/A", "<NA>":
		return c.syntax == untyped
	}
	return false
}

func blankingNulls(parse func(cell) (Value, error)) func(cell) (Value, error) {
	return func(c cell) (Value, error) {
		if isNull(c) {
			return Value{}, nil
		}
		return parse(c)
	}
}

// identifiers drops the ".0" that whole numbers get from passing through a
// float, unless the column has real fractions, as versions do.
func (t *Table) identifiers(column int) func(cell) (Value, error) {
	floats := true
	for _, c := range t.cells(column) {
		if _, fraction, ok := cutFraction(c.text); ok && strings.Trim(fraction, "0") != "" {
			floats = false
			break
		}
	}
	return blankingNulls(func(c cell) (Value, error) {
		if c.syntax == jsonString {
			return parseText(c)
		}
		if strings.Contains(c.text, "+") && rounded.MatchString(c.text) {
			return Value{}, errRounded
		}
		// Three zeros could be thousands.
		if integer, fraction, ok := cutFraction(c.text); ok && floats && len(fraction) < 3 {
			c.text = integer
		}
		// ="007" is how exports stop Excel from dropping zeros.
		if text, ok := strings.CutPrefix(c.text, `="`); ok {
			c.text = strings.TrimSuffix(text, `"`)
		}
		if c.text == "" {
			return Value{}, nil
		}
		// Saving on another system can change these unseen, which would split one entity in two.
		c.text = norm.NFC.String(strings.ReplaceAll(c.text, "\u00a0", " "))
		return parseText(c)
	})
}

// cutFraction splits digits around one point or comma.
func cutFraction(text string) (integer, fraction string, ok bool) {
	at := strings.IndexFunc(text, func(r rune) bool { return r == '.' || r == ',' }) // IndexAny is slow on short text
	if at < 0 {
		return text, "", false
	}
	return text[:at], text[at+1:], isDigits(text[:at]) && isDigits(text[at+1:])
}

// infer finds the one kind that fits every value of a column.
func (t *Table) infer(column int) Kind {
	numbers, bools := true, true
	for _, c := range t.cells(column) {
		if isNull(c) {
			continue
		}
		_, err := parseBool(c)
		bools = bools && err == nil && len(c.text) > 1
		numbers = numbers && isQuantity(c.text)
		if !numbers && !bools {
			return Text
		}
	}
	if numbers {
		return Number
	}
	return Bool
}

// isQuantity leaves out postcodes, telephone numbers and long references.
func isQuantity(text string) bool {
	const longest = 15
	if text[0] == '+' || len(text) > 1 && text[0] == '0' && isDigits(text[1:2]) {
		return false
	}
	for _, mark := range []byte(".,") {
		if v, ok := parseNumber(text, mark); ok {
			integer, _, _ := strings.Cut(v.Text, ".")
			return len(integer) <= longest && !strings.ContainsFunc(v.Unit, isLetter) &&
				(!strings.Contains(v.Text, "e") || strings.ContainsAny(text, ".,+-"))
		}
	}
	return false
}

func isDigits(text string) bool {
	for i := range len(text) {
		if text[i] < '0' || text[i] > '9' {
			return false
		}
	}
	return text != ""
}

func isLetter(r rune) bool { return r >= 'A' && r <= 'Z' || r >= 'a' && r <= 'z' }
