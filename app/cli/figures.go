package cli

import (
	"fmt"
	"io"

	"github.com/bojanz/currency"
	"golang.org/x/text/language"
	"golang.org/x/text/message"

	"sluice/handlers/order"
)

// none stands for a figure that cannot be worked out.
const none = "-"

var english = message.NewPrinter(language.English)

// say writes one line, with thousands grouped. It may hold users' text.
func say(w io.Writer, format string, args ...any) error {
	return columns(w, []any{english.Sprintf(format, args...)})
}

func grouped[N int | int64](n N) string { return english.Sprintf("%d", n) }

// count is a number with its noun, which takes an s unless there is one.
func count[N int | int64](n N, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return grouped(n) + " " + noun
}

func percent(share *float64) string {
	if share == nil {
		return none
	}
	return fmt.Sprintf("%.1f%%", 100**share)
}

// money writes an amount with its currency's decimals, and without its sign.
func money(d order.Decimal, code string) string {
	amount, err := currency.NewAmount(d.String(), code)
	if err != nil {
		return d.String()
	}
	f := currency.NewFormatter(currency.NewLocale("en"))
	f.CurrencyDisplay = currency.DisplayNone
	return f.Format(amount.Round())
}
