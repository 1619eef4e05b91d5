package table

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"
)

const (
	separators = ",;\t|"
	// headerLines is how far down a header is looked for.
	headerLines = 100
	// wrappedLines is how many lines one header may take.
	wrappedLines = 20
	listedNames  = 60
)

var sepLine = regexp.MustCompile(`(?i)^"?sep=([[:ascii:]])"?[,;\t ]*$`)

// SameName reports whether two column names differ only in letter case, spaces,
// underscores and hyphens.
func SameName(a, b string) bool { return strings.EqualFold(squeeze(a), squeeze(b)) }

func squeeze(name string) string {
	return strings.Map(func(r rune) rune {
		if r == '_' || r == '-' || unicode.IsSpace(r) {
			return -1
		}
		return r
	}, name)
}

// MissingColumnError says that a file lacks a column, and lists those it has.
type MissingColumnError struct {
	Name    string
	Columns []string
}

func (e *MissingColumnError) Error() string {
	return fmt.Sprintf("has no column %q; its columns are: %s", e.Name, List(e.Columns, listedNames))
}

// Column finds a column by name, and returns -1 if there is none. Among
// several of that name, only an exact spelling can choose.
func (t *Table) Column(name string) (int, error) {
	var same, exact []int
	for i, column := range t.Columns {
		if SameName(column, name) {
			same = append(same, i)
		}
		if column == name {
			exact = append(exact, i)
		}
	}
	switch {
	case len(same) == 0:
		return -1, nil
	case len(same) == 1:
		return same[0], nil
	case len(exact) == 1:
		return exact[0], nil
	}
	return -1, fmt.Errorf("%s: has %d columns named %q; rename all but one", Printable(t.Name), len(same), name)
}

func (w Want) keeps(name string) bool {
	return hasName(w.Required, name) || w.Optional != nil && w.Optional(name)
}

func (w Want) check(columns []string) error {
	for _, name := range w.Required {
		if !hasName(columns, name) {
			return &MissingColumnError{name, slices.DeleteFunc(slices.Clone(columns), isBlank)}
		}
	}
	return nil
}

func hasName(names []string, name string) bool {
	return slices.ContainsFunc(names, func(n string) bool { return SameName(n, name) })
}

func isBlank(text string) bool { return text == "" }

type header struct {
	names     []string
	separator byte
	// lines counts the header's lines and those above it.
	lines int
	// required and kept count the wanted names, and named all names.
	required, kept, named int
}

// findHeader takes the line and separator that give the most wanted names.
func findHeader(ls *lines, want Want) (header, error) {
	if want.Header != nil {
		return header{names: want.Header, separator: separators[0]}, nil
	}
	var best header
	candidates := separators
	for n := 0; n < headerLines && (best.required == 0 || best.required < len(want.Required)); n++ {
		l, ok := ls.peek(n)
		if !ok {
			break
		}
		if match := sepLine.FindStringSubmatch(l.text); match != nil {
			candidates = match[1]
			continue
		}
		for _, separator := range []byte(candidates) {
			if h := headerAt(ls, n, separator, want); h.beats(best) {
				best = h
			}
		}
	}
	if best.named == 0 {
		return best, cmp.Or(ls.err(), errEmpty)
	}
	if err := want.check(best.names); err != nil {
		return best, cmp.Or(ls.err(), err)
	}
	ls.skip(best.lines)
	return best, nil
}

func headerAt(ls *lines, n int, separator byte, want Want) header {
	first, _ := ls.peek(n)
	text, end := first.text, n+1
	names, err := split(nil, text, separator)
	for ; errors.Is(err, errOpenQuote) && end < n+wrappedLines; end++ {
		next, _ := ls.peek(end)
		text += "\n" + next.text
		names, err = split(nil, text, separator)
	}
	if err != nil {
		return header{}
	}
	h := header{names: names, separator: separator, lines: end}
	for _, name := range want.Required {
		if hasName(names, name) {
			h.required++
		}
	}
	for _, name := range names {
		if name != "" {
			h.named++
		}
		if want.keeps(name) {
			h.kept++
		}
	}
	return h
}

func (h header) beats(other header) bool {
	// With no wanted name in sight, the header is the first line as wide as the table.
	return cmp.Or(cmp.Compare(h.required, other.required), cmp.Compare(h.kept, other.kept), cmp.Compare(h.named, other.named)) > 0
}
