package importer

import (
	"fmt"
	"io"
	"os"
	"time"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"
)

// Progress draws a bar on a terminal, and nothing in a log. Failing to draw
// never stops the work.
type Progress struct {
	bar   *progressbar.ProgressBar
	doing string
	w     io.Writer
}

// NewProgress starts a bar that says what is being done.
func NewProgress(w io.Writer, doing string, rows int) Progress {
	if f, ok := w.(*os.File); !ok || !term.IsTerminal(int(f.Fd())) || rows == 0 {
		return Progress{w: w}
	}
	return Progress{progressbar.NewOptions(rows,
		progressbar.OptionSetWriter(w),
		progressbar.OptionSetDescription(doing),
		progressbar.OptionSetItsString("rows"),
		progressbar.OptionShowCount(),
		progressbar.OptionShowIts(),
		progressbar.OptionSetWidth(20),
		progressbar.OptionSetRenderBlankState(true),
		progressbar.OptionThrottle(100*time.Millisecond),
		progressbar.OptionClearOnFinish(),
	), doing, w}
}

// Add counts rows as done. None means that the work is held up.
func (p Progress) Add(rows int) {
	if p.bar == nil {
		return
	}
	if rows == 0 {
		p.bar.Describe("Waiting for Sluice")
		return
	}
	p.bar.Describe(p.doing)
	_ = p.bar.Add(rows)
}

// Println writes a line, also to a log.
func (p Progress) Println(line string) {
	if p.w != nil {
		p.Clear()
		_, _ = fmt.Fprintln(p.w, line)
	}
}

// Clear takes the bar away.
func (p Progress) Clear() {
	if p.bar != nil {
		_ = p.bar.Clear()
	}
}
