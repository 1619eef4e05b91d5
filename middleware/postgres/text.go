package postgres

import "strings"

// CleanText cuts text to a length, and replaces what a text column refuses: NUL and invalid UTF-8.
func CleanText(text string, maxBytes int) string {
	text = text[:min(len(text), maxBytes)]
	return strings.ToValidUTF8(strings.ReplaceAll(text, "\x00", "?"), "?")
}
