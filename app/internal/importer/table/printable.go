package table

import (
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"

	"sluice/handlers/order"
)

const maxNameRunes = 60

// Mask hides all but the end of any number long enough to be a card's.
func Mask(text string) string { return order.MaskNumbers(text) }

// Printable escapes whatever a terminal would act on instead of showing.
func Printable(text string) string {
	var b strings.Builder
	for len(text) > 0 {
		r, size := utf8.DecodeRuneInString(text)
		if r != utf8.RuneError && strconv.IsGraphic(r) {
			b.WriteRune(r)
		} else {
			b.WriteString(strings.Trim(strconv.Quote(text[:size]), `"`))
		}
		text = text[size:]
	}
	return b.String()
}

// List joins the first few of a file's column names for a message. They are
// masked, since in a file without a header they are data.
func List(names []string, limit int) string {
	var shown []string
	for _, name := range names[:min(len(names), limit)] {
		shown = append(shown, Printable(fmt.Sprintf("%.*s", maxNameRunes, Mask(name))))
	}
	if len(names) > limit {
		shown = append(shown, fmt.Sprintf("and %d more", len(names)-limit))
	}
	return strings.Join(shown, ", ")
}
