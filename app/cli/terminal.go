package cli

import (
	"fmt"
	"io"
	"log/slog"
	"strconv"
	"strings"
	"time"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/lmittmann/tint"

	"sluice/app/internal/importer/table"
)

// tint quotes values, but lets DEL through, and ESC even when it is written as \x1b.
var withoutEscape = strings.NewReplacer("\x1b", "␛", `\x1b`, "␛", "\x7f", "␡")

// textLog returns a logger for a terminal. Control characters in messages and values are escaped.
func textLog(w io.Writer, level slog.Level, colour bool) *slog.Logger {
	return slog.New(tint.NewTextHandler(w, &tint.Options{
		Level: level, TimeFormat: time.TimeOnly, NoColor: !colour,
		ReplaceAttr: func(_ []string, a slog.Attr) slog.Attr {
			switch kind := a.Value.Kind(); {
			case a.Key == slog.MessageKey:
				return slog.String(a.Key, table.Printable(a.Value.String())) // unlike a value, it is not quoted
			case a.Key != slog.LevelKey && (kind == slog.KindString || kind == slog.KindAny):
				return slog.String(a.Key, withoutEscape.Replace(a.Value.String()))
			}
			return a
		},
	}))
}

// terminalSafeJSON writes JSON with \u escapes for the characters that JSON allows but a terminal
// acts on: the C1 controls, and marks that reorder text. Each Write must be a whole JSON value.
type terminalSafeJSON struct{ io.Writer }

func (w terminalSafeJSON) Write(data []byte) (int, error) {
	out := make([]byte, 0, len(data))
	for _, r := range string(data) {
		if r == '\n' || strconv.IsGraphic(r) {
			out = utf8.AppendRune(out, r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			out = fmt.Appendf(out, `\u%04x`, unit)
		}
	}
	_, err := w.Writer.Write(out)
	return len(data), err
}
