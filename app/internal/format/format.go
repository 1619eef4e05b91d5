// Package format writes numbers and money for people to read, in English.
package format

import (
	"github.com/bojanz/currency"
	"golang.org/x/text/language"
	"golang.org/x/text/message"

	"sluice/handlers/order"
)

var english = message.NewPrinter(language.English)

// Sprintf is fmt.Sprintf with thousands separators.
func Sprintf(format string, args ...any) string { return english.Sprintf(format, args...) }

// Number writes a number with thousands separators: "1,200". It takes any numeric type, so templates can call it.
func Number(n any) string { return english.Sprint(n) }

// Count writes a number and its noun: "1 order", "1,200 orders".
func Count(n any, noun string) string {
	number := Number(n)
	if number != "1" {
		noun += "s"
	}
	return number + " " + noun
}

// Money writes an amount with its currency's symbol and decimals: "$1,200.50".
// An unknown currency's code follows the amount.
func Money(d order.Decimal, code string) string {
	amount, err := currency.NewAmount(d.String(), code)
	if err != nil {
		return d.String() + " " + code
	}
	return formatAmount(amount, currency.DisplaySymbol)
}

// Amount is Money without the currency's symbol or code: "1,200.50".
func Amount(d order.Decimal, code string) string {
	amount, err := currency.NewAmount(d.String(), code)
	if err != nil {
		return d.String()
	}
	return formatAmount(amount, currency.DisplayNone)
}

func formatAmount(amount currency.Amount, display currency.Display) string {
	formatter := currency.NewFormatter(currency.NewLocale("en"))
	formatter.CurrencyDisplay = display
	return formatter.Format(amount.Round())
}
