package backtest

import (
	"encoding/csv"
	"io"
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
		return append(cells, inert(t.ID), strconv.FormatInt(t.Score, 10))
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
		cells = append(cells, inert(t.ID), t.CreatedAt.Format(time.RFC3339Nano), amount, strconv.FormatInt(t.Score, 10), string(t.Verdict), string(t.Truth))
		for _, name := range features {
			cells = append(cells, inert(t.Features.Get(name).String()))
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

// inert puts an apostrophe before text that a spreadsheet would run as a formula.
func inert(text string) string {
	if start := strings.TrimLeft(text, " "); start == "" || !strings.ContainsAny(start[:1], "=+-@\t\r\n") {
		return text
	}
	if _, err := order.ParseDecimal(text); err == nil {
		return text
	}
	return "'" + text
}
