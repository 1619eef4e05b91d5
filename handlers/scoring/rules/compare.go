package rules

import (
	"slices"
	"strings"

	"github.com/expr-lang/expr/ast"
	"github.com/quagmt/udecimal"

	"sluice/handlers/order"
)

// ordering holds a comparison's result for less, equal and greater, indexed by Cmp + 1.
type ordering [3]bool

var orderings = map[string]ordering{
	"<": {true, false, false}, "<=": {true, true, false},
	">": {false, false, true}, ">=": {false, true, true},
}

func compareNumbers(left, right term, holds ordering) term {
	if left.inSlot && right.literal.Kind == order.Number { // fast path: most conditions compare a value with a number
		slot, limit := left.slot, right.literal.Number.Decimal
		return testTerm(func(s []order.Value) bool {
			v := &s[slot]
			return v.Kind == order.Number && holds[v.Number.Cmp(limit)+1]
		})
	}
	a, b := left.value, right.value
	return testTerm(func(s []order.Value) bool {
		x, y := a(s), b(s)
		return x.Kind == order.Number && y.Kind == order.Number && holds[x.Number.Cmp(y.Number.Decimal)+1]
	})
}

func (e *expression) equality(n *ast.BinaryNode) term {
	left, right := e.term(n.Left), e.term(n.Right)
	if !compatible(left.kind, right.kind) {
		return e.fail(n, "%s cannot compare %s with %s", n.Operator, kindNames[left.kind], kindNames[right.kind])
	}
	e.checkPossible(left, right.literal, n.Right)
	e.checkPossible(right, left.literal, n.Left)
	a, b, want := right.normalizer.apply(left).value, left.normalizer.apply(right).value, n.Operator == "=="
	return testTerm(func(s []order.Value) bool {
		x, y := a(s), b(s)
		switch {
		case x.Kind != y.Kind || x.Kind == order.Absent:
			return false
		case x.Kind == order.Number:
			return x.Number.Equal(y.Number.Decimal) == want
		default:
			return (x.Text == y.Text && x.Bool == y.Bool) == want
		}
	})
}

var searches = map[string]func(text, part string) bool{
	"contains": strings.Contains, "startsWith": strings.HasPrefix, "endsWith": strings.HasSuffix,
}

// match compiles in, contains, startsWith and endsWith. want is false if the operator follows not.
func (e *expression) match(n *ast.BinaryNode, want bool) term {
	if n.Operator == "in" {
		return e.membership(n, want)
	}
	search, ok := searches[n.Operator]
	if !ok {
		return e.fail(n, "rules do not support the operator %s", n.Operator)
	}
	text, part := e.typed(n.Left, order.Text, n.Operator), e.typed(n.Right, order.Text, n.Operator)
	if text.normalizer == normalizers["email"] && strings.Contains(part.literal.Text, "+") {
		return e.fail(n.Right, "rules see an e-mail address without its +tag, so this would never match")
	}
	if text.normalizer.ignoresCase(part.literal.Text) {
		text, part = mapText(text, strings.ToLower), mapText(part, strings.ToLower)
	}
	a, b := text.value, part.value
	return testTerm(func(s []order.Value) bool {
		x, y := a(s), b(s)
		return x.Kind == order.Text && y.Kind == order.Text && search(x.Text, y.Text) == want
	})
}

func (e *expression) membership(n *ast.BinaryNode, want bool) term {
	left := e.term(n.Left)
	items, ok := n.Right.(*ast.ArrayNode)
	if !ok {
		return e.fail(n.Right, `in needs a list such as ["US", "CA"]; to search text, use contains`)
	}
	kind, texts := left.kind, map[string]bool{}
	var numbers []udecimal.Decimal
	for _, item := range items.Nodes {
		switch v, _ := e.literal(item); {
		case v.Kind != order.Number && v.Kind != order.Text:
			e.fail(item, "a list holds only numbers, or only text in quotes")
		case !compatible(kind, v.Kind):
			e.fail(item, "in cannot compare %s with %s", kindNames[kind], kindNames[v.Kind])
		case v.Kind == order.Number:
			kind, numbers = v.Kind, append(numbers, v.Number.Decimal)
		default:
			e.checkPossible(left, v, item)
			kind, texts[left.normalizer.apply(literalTerm(v)).literal.Text] = v.Kind, true
		}
	}
	slices.SortFunc(numbers, udecimal.Decimal.Cmp)
	value := left.as(kind).value
	return testTerm(func(s []order.Value) bool {
		v := value(s)
		if v.Kind == order.Number {
			_, found := slices.BinarySearchFunc(numbers, v.Number.Decimal, udecimal.Decimal.Cmp)
			return found == want
		}
		return v.Kind != order.Absent && texts[v.Text] == want
	})
}
