package cli

import (
	"fmt"
	"io"

	"sluice/app/internal/format"
)

// none is printed for a figure that cannot be computed.
const none = "-"

// printLine writes one line, with thousands separators. Control characters in it are escaped.
func printLine(w io.Writer, text string, args ...any) error {
	return columns(w, []any{format.Sprintf(text, args...)})
}

func percent(fraction *float64) string {
	if fraction == nil {
		return none
	}
	return fmt.Sprintf("%.1f%%", *fraction*100)
}
