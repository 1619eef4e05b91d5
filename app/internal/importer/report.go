package importer

import (
	"cmp"
	"io"
	"slices"
	"strconv"
	"strings"

	"sluice/app/internal/format"
	"sluice/app/internal/importer/table"
)

// How much of each list the text shows.
const (
	shownCauses  = 20
	shownFiles   = 5
	shownLines   = 8
	shownColumns = 30
)

// Report says what became of every row. After a whole import, Read is the sum
// of Stored, AlreadyThere and Refused.
type Report struct {
	Read         int `json:"read"`
	Stored       int `json:"stored"`
	AlreadyThere int `json:"already_there"`
	// Refused includes dead letters.
	Refused int `json:"refused"`
	// Labels counts those that an import of orders added or corrected.
	Labels int `json:"labels_stored,omitempty"`
	// Unmatched counts the labels, in a file of them, whose order is not stored.
	Unmatched int          `json:"unmatched,omitempty"`
	Files     []FileReport `json:"files,omitempty"`
	// Refusals has the commonest cause first. A row can have several.
	Refusals []Refusal `json:"refusals,omitempty"`

	// refusalIndex maps a cause to its index in Refusals.
	refusalIndex map[string]int
}

// FileReport is what a user should know about one file.
type FileReport struct {
	File    string   `json:"file"`
	Rows    int      `json:"rows"`
	Ignored []string `json:"ignored_columns,omitempty"`
	Notes   []string `json:"notes,omitempty"`
}

// Refusal is the rows refused for one cause.
type Refusal struct {
	Cause string      `json:"cause"`
	Count int         `json:"count"`
	Files []FileLines `json:"files"`
}

// FileLines is some lines of one file.
type FileLines struct {
	File  string `json:"file"`
	Lines []int  `json:"lines"`
}

// Refuse records one refused row under each of its causes.
func (r *Report) Refuse(file string, line int, causes ...string) {
	r.Refused++
	for _, cause := range causes {
		refusal := r.refusal(cause)
		refusal.Count++
		at := slices.IndexFunc(refusal.Files, func(f FileLines) bool { return f.File == file })
		if at < 0 {
			at = len(refusal.Files)
			refusal.Files = append(refusal.Files, FileLines{File: file})
		}
		refusal.Files[at].Lines = append(refusal.Files[at].Lines, line)
	}
}

func (r *Report) refusal(cause string) *Refusal {
	if r.refusalIndex == nil {
		r.refusalIndex = map[string]int{}
		for i := range r.Refusals {
			r.refusalIndex[r.Refusals[i].Cause] = i
		}
	}
	at, known := r.refusalIndex[cause]
	if !known {
		at = len(r.Refusals)
		r.Refusals = append(r.Refusals, Refusal{Cause: cause})
		r.refusalIndex[cause] = at
	}
	return &r.Refusals[at]
}

// sort makes the report the same whichever sender finished first.
func (r *Report) sort() {
	for _, refusal := range r.Refusals {
		slices.SortFunc(refusal.Files, func(a, b FileLines) int { return cmp.Compare(a.File, b.File) })
		for _, f := range refusal.Files {
			slices.Sort(f.Lines)
		}
	}
	slices.SortFunc(r.Refusals, func(a, b Refusal) int {
		return cmp.Or(cmp.Compare(b.Count, a.Count), cmp.Compare(a.Cause, b.Cause))
	})
	r.refusalIndex = nil
}

// WriteText writes the report for a terminal, with long lists shortened.
func (r Report) WriteText(w io.Writer) error {
	var b strings.Builder
	printLine := linePrinter(&b)
	printLine("Read %s: %d stored, %d already there, %d refused.", format.Count(r.Read, "row"), r.Stored, r.AlreadyThere, r.Refused)
	if left := r.Read - r.Stored - r.AlreadyThere - r.Refused; left > 0 {
		printLine("Stopped with %s not confirmed. Run the same import again to finish.", format.Count(left, "row"))
	}
	if r.Labels > 0 {
		printLine("Stored %s.", format.Count(r.Labels, "label"))
	}
	if r.Unmatched > 0 {
		printLine("No stored order matches %s. Such a label is kept, and counts once its order arrives.", format.Count(r.Unmatched, "label"))
	}
	r.printDetails(printLine)
	_, err := io.WriteString(w, b.String())
	return err
}

// WriteDetails writes only the notes and refusals, for a command that stores nothing.
func (r Report) WriteDetails(w io.Writer) error {
	var b strings.Builder
	printLine := linePrinter(&b)
	if r.Refused > 0 {
		printLine("Left out %d of %s.", r.Refused, format.Count(r.Read, "row"))
	}
	r.printDetails(printLine)
	_, err := io.WriteString(w, b.String())
	return err
}

func linePrinter(b *strings.Builder) func(string, ...any) {
	return func(text string, args ...any) {
		b.WriteString(table.Printable(format.Sprintf(text, args...)) + "\n")
	}
}

func (r Report) printDetails(printLine func(string, ...any)) {
	for _, f := range r.Files {
		if len(f.Ignored) > 0 {
			printLine("%s: ignored columns: %s", f.File, table.List(f.Ignored, shownColumns))
		}
		for _, note := range f.Notes {
			printLine("%s: %s", f.File, note)
		}
	}
	shortened, causes := len(r.Refusals) > shownCauses, 0
	for _, refusal := range r.Refusals[:min(len(r.Refusals), shownCauses)] {
		printLine("")
		printLine("%s: %s", format.Count(refusal.Count, "row"), refusal.Cause)
		for _, f := range refusal.Files[:min(len(refusal.Files), shownFiles)] {
			printLine("  %s, %s", f.File, listLines(f.Lines))
			shortened = shortened || len(f.Lines) > shownLines || len(refusal.Files) > shownFiles
		}
		causes += refusal.Count
	}
	if causes > r.Refused || shortened {
		printLine("")
	}
	if causes > r.Refused {
		printLine("A row with several faults is listed under each.")
	}
	if shortened {
		printLine("This list is shortened; --json has every cause and line.")
	}
}

func listLines(lines []int) string {
	var shown []string
	for _, line := range lines[:min(len(lines), shownLines)] {
		shown = append(shown, strconv.Itoa(line))
	}
	switch {
	case len(lines) == 1:
		return "line " + shown[0]
	case len(lines) > shownLines:
		return format.Sprintf("lines %s and %d more", strings.Join(shown, ", "), len(lines)-shownLines)
	default:
		return "lines " + strings.Join(shown, ", ")
	}
}
