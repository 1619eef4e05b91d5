package rules

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// Error is one mistake in a rules file. Lines and columns count from 1.
type Error struct {
	Line    int    `json:"line"`
	Column  int    `json:"column"`
	Message string `json:"message"`
}

// Errors lists the mistakes in a rules file, from the top.
type Errors []Error

func (es Errors) Error() string {
	lines := make([]string, len(es))
	for i, e := range es {
		lines[i] = fmt.Sprintf("line %d, column %d: %s", e.Line, e.Column, e.Message)
	}
	return strings.Join(lines, "\n")
}

type position struct{ line, column int }

var fileStart = position{1, 1}

// mistakes collects errors, so that one reading of a file reports them all.
type mistakes struct{ list Errors }

func (m *mistakes) full() bool { return len(m.list) >= maxErrors }

func (m *mistakes) add(at position, format string, args ...any) {
	if m.full() {
		return
	}
	// Skip duplicates, since an alias repeats the mistakes of its anchor.
	e := Error{at.line, at.column, fmt.Sprintf(format, args...)}
	if !slices.Contains(m.list, e) {
		m.list = append(m.list, e)
	}
}

// unknown reports a name that is not one of known, with the likeliest fix.
func (m *mistakes) unknown(at position, what, name string, known []string) {
	if m.full() {
		return
	}
	hint := "use one of " + strings.Join(known, ", ")
	if guess := closest(name, known); guess != "" {
		hint = fmt.Sprintf("did you mean %q?", guess)
	} else if len(known) > 30 {
		hint = "nothing has a name like it"
	}
	m.add(at, "unknown %s %.80q; %s", what, name, hint)
}

func (m *mistakes) sorted() Errors {
	slices.SortStableFunc(m.list, func(a, b Error) int { return cmp.Or(a.Line-b.Line, a.Column-b.Column) })
	if m.full() {
		last := m.list[len(m.list)-1]
		last.Message = fmt.Sprintf("stopped after %d mistakes", maxErrors)
		return append(m.list, last)
	}
	return m.list
}

// closest returns the known name of which name is most likely a typo, or "" if there is none.
func closest(name string, known []string) string {
	if len(name) > maxNameBytes {
		return ""
	}
	name = strings.ToLower(name)
	best, least := "", len(name)/4+2
	for _, k := range known {
		if k == synonyms[name] {
			return k
		}
		if d := editDistance(name, strings.ToLower(k)); d < least {
			best, least = k, d
		}
	}
	return best
}

// synonyms maps the words that other tools use to Sluice's.
var synonyms = map[string]string{
	"avg": "mean", "average": "mean", "unique": "distinct", "total": "sum", "aggregate": "agg",
	"block": "decline", "deny": "decline", "reject": "decline", "accept": "allow", "approve": "allow",
	"if": "when", "condition": "when", "score": "points", "expression": "expr",
}

// editDistance counts the insertions, deletions, substitutions and transpositions that turn a into b.
func editDistance(a, b string) int {
	older, above, row := make([]int, len(b)+1), make([]int, len(b)+1), make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		older, above, row = above, row, older
		row[0] = i + 1
		for j := range len(b) {
			change := above[j]
			if a[i] != b[j] {
				change++
			}
			row[j+1] = min(change, above[j+1]+1, row[j]+1)
			if i > 0 && j > 0 && a[i] == b[j-1] && a[i-1] == b[j] {
				row[j+1] = min(row[j+1], older[j-1]+1)
			}
		}
	}
	return row[len(b)]
}
