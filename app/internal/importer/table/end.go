package table

import (
	"errors"
	"iter"
	"strings"
)

// A file that stops without a line end may be whole, or cut inside its last
// cell. The rest of that column is the only evidence.

var errCellCut = errors.New("may be cut short, as the file ends there without a line end; if the row is whole, add one")

type ending uint8

const (
	whole ending = iota
	doubtful
	cut
)

func (t *Table) judgeEnd(kind Kind) ending {
	last := t.Row(t.unended.row).cell(t.unended.column).text
	others := func(yield func(string) bool) {
		for row := range t.Rows() {
			if row.Ref == t.unended.row || !yield(row.cell(t.unended.column).text) {
				return
			}
		}
	}
	switch {
	case kind == Number:
		return judgeNumber(last, others)
	case kind == Time:
		return judgeTime(last, others)
	case kind == Bool && last != "":
		return whole // cut short, it means the same or cannot be read
	default:
		return judgeText(last, others)
	}
}

// judgeNumber needs proof: a unit after the digits, or all the decimals.
func judgeNumber(last string, others iter.Seq[string]) ending {
	if last != "" && !strings.ContainsAny(last[len(last)-1:], "0123456789.,") {
		return whole
	}
	mark, count := decimals(last)
	uniform, seen := true, false
	for other := range others {
		if other == "" {
			continue
		}
		otherMark, otherCount := decimals(other)
		if otherCount > count && otherMark == mark || strings.ContainsAny(other, "eE") {
			return cut
		}
		uniform, seen = uniform && otherMark == mark && otherCount == count, true
	}
	// Three digits could be a group of thousands, with decimals to follow.
	if count > 0 && uniform && seen || count == 2 || count > 3 {
		return whole
	}
	return cut
}

func decimals(text string) (mark byte, count int) {
	at := strings.LastIndexAny(text, ".,")
	if at < 0 {
		return 0, 0
	}
	rest := text[at+1:]
	return text[at], len(rest) - len(strings.TrimLeft(rest, "0123456789"))
}

// judgeTime compares the part of a time that has a fixed width.
func judgeTime(last string, others iter.Seq[string]) ending {
	tail := func(text string) int {
		if at := strings.IndexByte(text, ':'); at >= 0 {
			return len(":00:") + len(text) - at // longer than a year, which ends a bare date
		}
		return len(text) - len(strings.TrimRight(text, "0123456789"))
	}
	longer, same := false, false
	for other := range others {
		longer, same = longer || tail(other) > tail(last), same || tail(other) == tail(last)
	}
	switch {
	case strings.HasSuffix(last, "Z"), same && !longer:
		return whole
	case longer && !same:
		return cut
	default:
		return doubtful
	}
}

// judgeText refuses a value that is the start of another and not itself known.
func judgeText(last string, others iter.Seq[string]) ending {
	known, starts, longer, rows := false, false, 0, 0
	width, uniform := 0, true
	for other := range others {
		known = known || other == last
		starts = starts || len(other) > len(last) && strings.HasPrefix(other, last)
		if len(other) > len(last) {
			longer++
		}
		uniform, width = uniform && (rows == 0 || len(other) == width), len(other)
		rows++
	}
	const enoughToShowAWidth = 5
	fixed := uniform && rows >= enoughToShowAWidth
	switch {
	case known && !starts, fixed && longer == 0:
		return whole
	case !known && starts, fixed:
		return cut
	default:
		return doubtful
	}
}
