package order

import (
	"cmp"
	"slices"
	"strings"

	"github.com/bojanz/currency"
	"golang.org/x/text/language"
	"golang.org/x/text/message"
)

// Unconverted is money that a sum leaves out, because the rules have no rate for its currency.
type Unconverted struct {
	Currency string  `json:"currency"`
	Orders   int64   `json:"orders"`
	Amount   Decimal `json:"amount" doc:"In that currency."`
}

// UnconvertedSums has one entry for each currency, in alphabetical order.
type UnconvertedSums []Unconverted

// Add adds to the currency's entry.
func (sums *UnconvertedSums) Add(more Unconverted) {
	i, found := slices.BinarySearchFunc(*sums, more.Currency, func(u Unconverted, code string) int {
		return cmp.Compare(u.Currency, code)
	})
	if !found {
		*sums = slices.Insert(*sums, i, more)
		return
	}
	sum := &(*sums)[i]
	sum.Orders += more.Orders
	sum.Amount.Decimal = sum.Amount.Add(more.Amount.Decimal)
}

// String lists the sums, as in "90,000 JPY in 1 order, 12.50 GBP in 2 orders".
func (sums UnconvertedSums) String() string {
	english, formatter := message.NewPrinter(language.English), currency.NewFormatter(currency.NewLocale("en"))
	formatter.CurrencyDisplay = currency.DisplayNone
	texts := make([]string, len(sums))
	for i, sum := range sums {
		number := sum.Amount.String()
		amount, err := currency.NewAmount(number, sum.Currency)
		if err == nil {
			number = formatter.Format(amount)
		}
		texts[i] = english.Sprintf("%s %s in %d order", number, sum.Currency, sum.Orders)
		if sum.Orders != 1 {
			texts[i] += "s"
		}
	}
	return strings.Join(texts, ", ")
}
