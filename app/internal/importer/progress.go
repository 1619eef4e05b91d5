package importer

import (
	"fmt"
	"io"
	"os"
	"time"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"
)

// Progress draws a progress bar if its writer is a terminal. Errors in drawing are ignored.
type Progress struct {
	bar         *progressbar.ProgressBar
	description string
	w           io.Writer
}

// NewProgress starts a bar with a description.
func NewProgress(w io.Writer, description string, rows int) Progress {
	if f, ok := w.(*os.File); !ok || !term.IsTerminal(int(f.Fd())) || rows == 0 {
		return Progress{w: w}
	}
	return Progress{progressbar.NewOptions(rows,
		progressbar.OptionSetWriter(w),
		progressbar.OptionSetDescription(description),
		progressbar.OptionSetItsString("rows"),
		progressbar.OptionShowCount(),
		progressbar.OptionShowIts(),
		progressbar.OptionSetWidth(20),
		progressbar.OptionSetRenderBlankState(true),
		progressbar.OptionThrottle(100*time.Millisecond),
		progressbar.OptionClearOnFinish(),
	), description, w}
}

// Add counts rows as done. Zero rows shows that the import is waiting for Sluice.
func (p Progress) Add(rows int) {
	if p.bar == nil {
		return
	}
	if rows == 0 {
		p.bar.Describe("Waiting for Sluice")
		return
	}
	p.bar.Describe(p.description)
	_ = p.bar.Add(rows)
}

// Println clears the bar and writes a line, also if the writer is not a terminal.
func (p Progress) Println(line string) {
	if p.w != nil {
		p.Clear()
		_, _ = fmt.Fprintln(p.w, line)
	}
}

// Clear erases the bar.
func (p Progress) Clear() {
	if p.bar != nil {
		_ = p.bar.Clear()
	}
}
