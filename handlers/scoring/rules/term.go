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
	// kind is Absent when only the order can tell, as for an attribute. A part
	// with a mistake has that kind too, so that it causes no further ones.
	kind     order.Kind
	value    valueFunc
	spelling *spelling

	// What else is known allows shortcuts.
	test    testFunc
	literal order.Value
	slot    int
	inSlot  bool
}

var kindNames = map[order.Kind]string{order.Number: "a number", order.Text: "text", order.Bool: "true or false"}

func fits(a, b order.Kind) bool { return a == b || a == order.Absent || b == order.Absent }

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

// holds returns the term as a condition, in which all but true is false.
func (t term) holds() testFunc {
	if t.test != nil {
		return t.test
	}
	value := t.value
	return func(s []order.Value) bool { return value(s).Bool }
}

// failure is the slot after all others. A term that meets a value of the wrong
// type says so there.
func failure(slots []order.Value) *order.Value { return &slots[len(slots)-1] }

// checked is as for a use that cannot do with another kind. Were that passed
// over, sending text for a number would be a way round a rule.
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

// as makes a value of any other kind absent.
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
