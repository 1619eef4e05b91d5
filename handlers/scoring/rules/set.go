// Package rules compiles a rules file and decides orders with it. Every mistake
// in a file is found when it is parsed, so deciding never returns an error.
package rules

import (
	_ "embed"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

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
	// GenuineAfter is how long an order that went through must stay unlabelled to count as genuine.
	GenuineAfter time.Duration

	rates           map[string]order.Decimal
	rules           []rule
	review, decline int64 // scores; never when the file sets none

	// Expressions read values by slot. Features take the first slots, in file
	// order, and the fields that some expression reads take the rest.
	names       []string
	features    int
	windows     []windows.Feature
	windowSlots []int
	signals     []SignalFeature
	derived     []derivedSlot // each after those that it reads
	fields      []order.Field

	scratch sync.Pool
}

type derivedSlot struct {
	slot  int
	value valueFunc
	reads []int
}

// Windows returns the windowed features in file order. Callers must not change it.
func (s *Set) Windows() []windows.Feature { return slices.Clip(s.windows) }

// Layout returns how the windowed features are stored.
func (s *Set) Layout() *windows.Layout {
	return windows.NewLayout(s.windows, fmt.Sprint(s.Currency, slices.Sorted(maps.Keys(s.rates))))
}

// FeatureNames lists all features in file order. Callers must not change it.
func (s *Set) FeatureNames() []string { return slices.Clip(s.names[:s.features]) }

// Rule describes one rule.
type Rule struct {
	Name   string `json:"name"`
	Points int64  `json:"points"`
	Action string `json:"action,omitempty"`
	Shadow bool   `json:"shadow,omitempty"`
}

// Rules lists the rules in file order.
func (s *Set) Rules() []Rule {
	all := make([]Rule, len(s.rules))
	for i, r := range s.rules {
		all[i] = Rule{r.name, r.points, r.actionName, r.shadow}
	}
	return all
}

// Facts returns the order with its amount in the rules' currency. The amount is absent if there is no rate.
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
	Signals  []string `json:"signals,omitempty" doc:"The Go functions that the rules read, which the program must register."`
}

// Summary counts what the file holds.
func (s *Set) Summary() Summary {
	sum := Summary{Currency: s.Currency, Rates: len(s.rates), Features: s.features, Windowed: len(s.windows), Rules: len(s.rules)}
	for _, w := range s.windows {
		var names []string
		for _, field := range w.By {
			names = append(names, field.Name)
		}
		if entity := strings.Join(names, "+"); !slices.Contains(sum.Entities, entity) {
			sum.Entities = append(sum.Entities, entity)
		}
	}
	for _, f := range s.signals {
		sum.Signals = append(sum.Signals, f.Signal)
	}
	return sum
}
