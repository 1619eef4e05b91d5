package importer

import (
	"io"
	"os"
	"time"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"
)

// progress draws a bar on a terminal, and nothing in a log. Failing to draw
// never stops an import.
type progress struct{ bar *progressbar.ProgressBar }

func newProgress(w io.Writer, rows int) progress {
	if f, ok := w.(*os.File); !ok || !term.IsTerminal(int(f.Fd())) || rows == 0 {
		return progress{}
	}
	return progress{progressbar.NewOptions(rows,
		progressbar.OptionSetWriter(w),
		progressbar.OptionSetDescription("Importing"),
		progressbar.OptionSetItsString("rows"),
		progressbar.OptionShowCount(),
		progressbar.OptionShowIts(),
		progressbar.OptionSetWidth(20),
		progressbar.OptionSetRenderBlankState(true),
		progressbar.OptionThrottle(100*time.Millisecond),
		progressbar.OptionClearOnFinish(),
	)}
}

func (p progress) add(rows int) {
	if p.bar == nil {
		return
	}
	if rows == 0 {
		p.bar.Describe("Waiting for Sluice")
		return
	}
	p.bar.Describe("Importing")
	_ = p.bar.Add(rows)
}

func (p progress) clear() {
	if p.bar != nil {
		_ = p.bar.Clear()
	}
}
