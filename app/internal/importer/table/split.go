package table

import (
	"errors"
	"strings"
)

// encoding/csv cannot go back to the line after a stray quote, nor say whether
// the last cell was closed by one. Both decide whether rows are lost unseen.

var (
	errOpenQuote  = errors.New("the row has a quote that is never closed")
	errStrayQuote = errors.New(`the row has a stray quote; inside quotes, write " as ""`)
)

// split appends the cells of one record to cells, without the spaces around them.
func split(cells []string, record string, separator byte) ([]string, error) {
	for {
		text, rest, err := nextCell(record, separator)
		if err != nil {
			return cells, err
		}
		cells = append(cells, strings.TrimSpace(text))
		if rest == "" {
			return cells, nil
		}
		record = rest[1:]
	}
}

// nextCell returns the first cell, and the rest from its separator on.
func nextCell(record string, separator byte) (text, rest string, err error) {
	if body, quoted := strings.CutPrefix(strings.TrimLeft(record, " "), `"`); quoted {
		end := closingQuote(body)
		if end < 0 {
			return "", "", errOpenQuote
		}
		text, rest = body[:end], strings.TrimLeft(body[end+1:], " ")
		if rest == "" || rest[0] == separator {
			return strings.ReplaceAll(text, `""`, `"`), rest, nil
		}
		if strings.IndexByte(text, separator) >= 0 || strings.Contains(text, "\n") {
			return "", "", errStrayQuote
		}
		// As in `"Big" box`, the quotes are part of the text.
	}
	if end := strings.IndexByte(record, separator); end >= 0 {
		return record[:end], record[end:], nil
	}
	return record, "", nil
}

func closingQuote(body string) int {
	for i := 0; i < len(body); i++ {
		if body[i] != '"' {
			continue
		}
		if !strings.HasPrefix(body[i+1:], `"`) {
			return i
		}
		i++
	}
	return -1
}
