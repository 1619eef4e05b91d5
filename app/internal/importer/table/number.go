package table

import (
	"cmp"
	"errors"
	"regexp"
	"strings"

	"golang.org/x/text/unicode/norm"
)

var errNotNumber = map[byte]error{
	'.': errors.New("must be a number such as 1234.50"),
	',': errors.New("must be a number such as 1234,50"),
}

const unitPattern = `([A-Z]{3}|[A-Z]{0,2}\p{Sc}|kr\.?|zł|Kč)?`

var (
	// The parts are sign, unit, sign, digits, exponent, unit, sign.
	numberParts = regexp.MustCompile(`^([-−+(])? ?` + unitPattern + ` ?([-−(])?([\d.,](?:[\d.,'’ ]*\d)?\.?)` +
		`([eE][-+]?\d+)? ?` + unitPattern + `([-)])?$`)
	// Groups of two before the last are Indian: 1,23,456.
	grouped = regexp.MustCompile(`^[1-9](\d{0,2}(_\d{3})+|\d?(_\d\d)+_\d{3})$`)
	groups  = strings.NewReplacer(".", "_", ",", "_", " ", "_", "'", "_", "’", "_")
)

var decimalChoice = choice{
	flag:     "--decimal",
	options:  [2]string{decimalPoint, decimalComma},
	meanings: [2]string{"a decimal point", "a decimal comma"},
	try: func(text string) (valid [2]bool, differ bool) {
		if _, fraction, ok := cutFraction(text); ok && len(fraction) != 3 {
			point := strings.Contains(text, ".")
			return [2]bool{point, !point}, false
		}
		point, isPoint := parseNumber(text, '.')
		comma, isComma := parseNumber(text, ',')
		return [2]bool{isPoint, isComma}, point.Text != comma.Text
	},
}

func (t *Table) numbers(column int, decimal string) (_ func(cell) (Value, error), err error) {
	if decimal == "" {
		decimal, err = t.settle(column, decimalChoice)
	}
	mark := byte('.')
	if decimal == decimalComma {
		mark = ','
	}
	return func(c cell) (Value, error) {
		if c.syntax == jsonNumber {
			return parseTyped(c)
		}
		if v, ok := parseNumber(c.text, mark); ok {
			return v, nil
		}
		return Value{}, errNotNumber[mark]
	}, err
}

// parseNumber reads text whose decimal mark is the given one.
func parseNumber(text string, mark byte) (Value, bool) {
	if integer, fraction, ok := cutFraction(text); isDigits(text) || ok && text[len(integer)] == mark {
		if ok && mark == ',' {
			text = integer + "." + fraction
		}
		return Value{Kind: Number, Text: text}, true
	}
	if strings.ContainsAny(text, "¹²³") {
		return Value{}, false // a footnote, which NFKC would turn into a digit
	}
	// NFKC makes plain the no-break spaces and full-width digits.
	parts := numberParts.FindStringSubmatch(norm.NFKC.String(text))
	if parts == nil || parts[2] != "" && parts[6] != "" && !isCode(parts[6]) {
		return Value{}, false
	}
	var number string
	switch parts[1] + parts[3] + parts[7] {
	case "", "+":
	case "-", "−", "()":
		number = "-"
	default:
		return Value{}, false
	}
	integer, fraction, _ := strings.Cut(parts[4], string(mark))
	if integer != "" && !isDigits(integer) {
		integer = groups.Replace(integer)
		if !grouped.MatchString(integer) {
			return Value{}, false
		}
	}
	number += cmp.Or(strings.ReplaceAll(integer, "_", ""), "0")
	switch {
	case isDigits(fraction):
		number += "." + fraction
	case fraction != "" || integer == "":
		return Value{}, false
	}
	return Value{Kind: Number, Text: number + strings.ToLower(parts[5]), Unit: cmp.Or(parts[6], parts[2])}, true
}

func isCode(unit string) bool {
	return len(unit) == 3 && strings.TrimFunc(unit, isLetter) == ""
}
