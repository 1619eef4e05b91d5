// Package rules reads a rules file and decides orders by it. All that can be
// wrong with a file is found when it is read, so deciding never fails.
package rules

import (
	_ "embed"
	"slices"
	"sync"

	"sluice/handlers/order"
	"sluice/handlers/scoring/windows"
)

//go:embed builtin.yaml
var builtin string

// Builtin returns the source of the rules that Sluice starts with.
func Builtin() []byte { return []byte(builtin) }

// Set is a checked rules file. It never changes, and is safe for concurrent use.
type Set struct {
	// Currency is the one in which rules see every amount.
	Currency string

	rates           map[string]order.Decimal
	rules           []rule
	review, decline int64 // scores; never when the file sets none

	// Expressions read values by slot. Features take the first slots, in file
	// order, and the fields that some expression reads take the rest.
	names       []string
	features    int
	windows     []windows.Feature
	windowSlots []int
	derived     []derivedSlot // each after those that it reads
	fields      []order.Field

	scratch sync.Pool
}

type derivedSlot struct {
	slot  int
	value valueFunc
}

// Windows returns the windowed features in file order. Callers must not change it.
func (s *Set) Windows() []windows.Feature { return slices.Clip(s.windows) }

// Facts converts the order's amount, which stays absent without a rate.
func (s *Set) Facts(o *order.Order) order.Facts {
	amount := o.Amount().Decimal
	if o.Currency != s.Currency {
		rate, ok := s.rates[o.Currency]
		if !ok {
			return order.Facts{Order: o}
		}
		amount = amount.Mul(rate.Decimal)
	}
	return order.Facts{Order: o, BaseAmount: number(amount.RoundBank(windows.Decimals))}
}

// Summary is the size of a Set.
type Summary struct {
	Currency string   `json:"currency"`
	Rates    int      `json:"rates"`
	Features int      `json:"features"`
	Windowed int      `json:"windowed"`
	Rules    int      `json:"rules"`
	Entities []string `json:"entities"`
}

// Summary counts what the file holds.
func (s *Set) Summary() Summary {
	sum := Summary{Currency: s.Currency, Rates: len(s.rates), Features: s.features, Windowed: len(s.windows), Rules: len(s.rules)}
	for _, w := range s.windows {
		if entity := w.By[0].Name; !slices.Contains(sum.Entities, entity) {
			sum.Entities = append(sum.Entities, entity)
		}
	}
	return sum
}
