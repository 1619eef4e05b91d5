package rules

import (
	"github.com/quagmt/udecimal"

	"sluice/handlers/order"
)

type (
	valueFunc func(slots []order.Value) order.Value
	testFunc  func(slots []order.Value) bool
)

// term is a compiled part of an expression.
type term struct {
	// kind is Absent if it is known only at run time, as for an attribute. An invalid
	// term has that kind too, so that one mistake is not reported again further up.
	kind       order.Kind
	value      valueFunc
	normalizer *normalizer

	// These are set where they apply, and allow faster code.
	test    testFunc
	literal order.Value
	slot    int
	inSlot  bool
}

var kindNames = map[order.Kind]string{order.Number: "a number", order.Text: "text", order.Bool: "true or false"}

func compatible(a, b order.Kind) bool { return a == b || a == order.Absent || b == order.Absent }

func number(d udecimal.Decimal) order.Value { return order.NumberValue(order.Decimal{Decimal: d}) }

func literalTerm(v order.Value) term {
	return term{kind: v.Kind, literal: v, value: func([]order.Value) order.Value { return v }}
}

// textTerm keeps empty text as text, which makes x ?? "" useful.
func textTerm(text string) term { return literalTerm(order.Value{Kind: order.Text, Text: text}) }

func slotTerm(slot int, kind order.Kind) term {
	return term{kind: kind, slot: slot, inSlot: true, value: func(s []order.Value) order.Value { return s[slot] }}
}

func testTerm(test testFunc) term {
	return term{kind: order.Bool, test: test, value: func(s []order.Value) order.Value { return order.BoolValue(test(s)) }}
}

// condition returns the term as a test. Any value other than true counts as false.
func (t term) condition() testFunc {
	if t.test != nil {
		return t.test
	}
	value := t.value
	return func(s []order.Value) bool { return value(s).Bool }
}

// failure returns the last slot, where a term records that it met a value of the wrong type.
func failure(slots []order.Value) *order.Value { return &slots[len(slots)-1] }

// checked adds a run-time type check: a value of another kind fails the rule.
// If it were ignored, sending text for a number would be a way to evade a rule.
func (t term) checked(kind order.Kind, what string) term {
	if t.kind != order.Absent || kind == order.Absent {
		return t
	}
	value := t.value
	return term{kind: kind, value: func(s []order.Value) order.Value {
		v := value(s)
		if v.Kind != kind && v.Kind != order.Absent {
			*failure(s), v = order.TextValue(what+" is "+kindNames[v.Kind]+", not "+kindNames[kind]), order.Value{}
		}
		return v
	}}
}

// as adds a run-time type filter: a value of another kind becomes absent.
func (t term) as(kind order.Kind) term {
	if t.kind != order.Absent || kind == order.Absent {
		return t
	}
	value := t.value
	return term{kind: kind, value: func(s []order.Value) order.Value {
		if v := value(s); v.Kind == kind {
			return v
		}
		return order.Value{}
	}}
}
