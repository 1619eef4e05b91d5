package backtest

import (
	"encoding/csv"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"sluice/handlers/order"
)

// Sheet writes trials as CSV.
type Sheet struct {
	csv   *csv.Writer
	cells []string
	row   func(cells []string, t *Trial) []string
}

func newSheet(w io.Writer, header []string, row func([]string, *Trial) []string) *Sheet {
	s := &Sheet{csv: csv.NewWriter(w), row: row}
	_ = s.csv.Write(header) // Flush reports the error
	return s
}

// NewScoreSheet writes id,score.
func NewScoreSheet(w io.Writer) *Sheet {
	return newSheet(w, []string{"id", "score"}, func(cells []string, t *Trial) []string {
		return append(cells, escapeCell(t.ID), strconv.FormatInt(t.Score, 10))
	})
}

// NewFeatureSheet writes each order's result and then its features, of which an absent one is empty.
func NewFeatureSheet(w io.Writer, features []string) *Sheet {
	header := []string{"id", "created_at", "amount", "score", "verdict", "truth"}
	for i, name := range header {
		if slices.Contains(features, name) {
			header[i] = "order." + name
		}
	}
	return newSheet(w, append(header, features...), func(cells []string, t *Trial) []string {
		amount := ""
		if t.Amount != nil {
			amount = t.Amount.String()
		}
		cells = append(cells, escapeCell(t.ID), t.CreatedAt.Format(time.RFC3339Nano), amount,
			strconv.FormatInt(t.Score, 10), string(t.Verdict), string(t.Truth))
		for _, name := range features {
			cells = append(cells, escapeCell(t.Features.Get(name).String()))
		}
		return cells
	})
}

// Write adds a row.
func (s *Sheet) Write(t *Trial) error {
	s.cells = s.row(s.cells[:0], t)
	return s.csv.Write(s.cells)
}

// Flush ends the sheet.
func (s *Sheet) Flush() error {
	s.csv.Flush()
	return s.csv.Error()
}

var (
	// A spreadsheet may split cells at semicolons or tabs, and then sees no quotes around a line break either.
	formula  = regexp.MustCompile(`(^|[;\t\r\n])([ "]*[=+\-@＝＋－＠])`)
	controls = regexp.MustCompile(`[^\P{Cc}\t\r\n]`)
)

// escapeCell puts an apostrophe before text that a spreadsheet would run as a formula, and escapes control characters.
func escapeCell(text string) string {
	if _, err := order.ParseDecimal(text); err == nil || text == "" {
		return text
	}
	text = controls.ReplaceAllStringFunc(text, func(c string) string { return strings.Trim(strconv.Quote(c), `"`) })
	return formula.ReplaceAllString(text, "$1'$2")
}
