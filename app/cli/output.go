package cli

import (
	"fmt"
	"io"
	"os"
	"strings"
	"text/tabwriter"
	"time"

	json "github.com/go-json-experiment/json/v1"
	"golang.org/x/term"

	"sluice/app/client"
	"sluice/app/internal/importer/table"
)

// output holds the flag of every command that prints a result.
type output struct {
	JSON bool `name:"json" help:"Print JSON."`
}

// remote holds the flags of every command that calls a running Sluice.
type remote struct {
	output
	URL    string `name:"url" help:"Where Sluice listens." default:"http://127.0.0.1:8080"`
	APIKey string `name:"api-key" help:"From sluice keys create. sluice dev needs none." placeholder:"KEY"`
}

func (r remote) client() client.Client {
	return client.Client{URL: r.URL, APIKey: strings.TrimSpace(r.APIKey)}
}

// print writes the result as JSON under --json, and otherwise calls text.
func (o output) print(result any, text func(io.Writer) error) error {
	if !o.JSON {
		return text(os.Stdout)
	}
	encoder := json.NewEncoder(terminalSafeJSON{os.Stdout})
	encoder.SetIndent("", "  ")
	return encoder.Encode(result)
}

// columns writes rows in aligned columns. Control characters in cells are escaped.
func columns(w io.Writer, rows ...[]any) error {
	aligned := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		cells := make([]string, len(row))
		for i, cell := range row {
			if t, ok := cell.(time.Time); ok {
				cell = t.UTC().Format(time.RFC3339)
			}
			cells[i] = table.Printable(fmt.Sprint(cell))
		}
		_, _ = fmt.Fprintln(aligned, strings.Join(cells, "\t")) // Flush reports the error
	}
	return aligned.Flush()
}

func printableLines(text string) string {
	lines := strings.Split(text, "\n")
	for i, line := range lines {
		lines[i] = table.Printable(strings.ReplaceAll(line, "\t", "    "))
	}
	return strings.Join(lines, "\n")
}

// shorten returns the first line of text, cut to at most limit characters.
func shorten(text string, limit int) string {
	line, _, _ := strings.Cut(text, "\n")
	if runes := []rune(line); len(runes) > limit {
		return string(runes[:limit-1]) + "…"
	}
	return line
}

func isTerminal(f *os.File) bool { return term.IsTerminal(int(f.Fd())) }
