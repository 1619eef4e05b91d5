package rules

import (
	"cmp"
	"strings"

	"github.com/expr-lang/expr/ast"
	"github.com/quagmt/udecimal"

	"sluice/handlers/order"
)

func (e *expression) unary(n *ast.UnaryNode) term {
	switch n.Operator {
	case "-":
		return mapNumber(e.typed(n.Node, order.Number, "-"), udecimal.Decimal.Neg)
	case "+":
		return e.typed(n.Node, order.Number, "+").as(order.Number)
	}
	// The parser turns "x not in y" into "not (x in y)", which differs when x
	// is absent. Only in the first do both nodes have one location.
	if inner, ok := n.Node.(*ast.BinaryNode); ok && inner.Location() == n.Location() {
		return e.match(inner, false)
	}
	operand := e.term(n.Node)
	if !compatible(operand.kind, order.Bool) {
		return e.fail(n, "not needs true or false, and %.80s is %s; use brackets, as in not (amount > 5)", e.describe(n.Node),
			kindNames[operand.kind])
	}
	test := operand.checked(order.Bool, e.describe(n.Node)).condition()
	return testTerm(func(s []order.Value) bool { return !test(s) })
}

func (e *expression) binary(n *ast.BinaryNode) term {
	switch op := n.Operator; op {
	case "and", "&&":
		a, b := e.typed(n.Left, order.Bool, op).condition(), e.typed(n.Right, order.Bool, op).condition()
		return testTerm(func(s []order.Value) bool { return a(s) && b(s) })
	case "or", "||":
		a, b := e.typed(n.Left, order.Bool, op).condition(), e.typed(n.Right, order.Bool, op).condition()
		return testTerm(func(s []order.Value) bool { return a(s) || b(s) })
	case "+", "-", "*", "/":
		return combine(e.typed(n.Left, order.Number, op), e.typed(n.Right, order.Number, op), arithmetic[op])
	case "<", "<=", ">", ">=":
		return compareNumbers(e.typed(n.Left, order.Number, op), e.typed(n.Right, order.Number, op), orderings[op])
	case "==", "!=":
		return e.equality(n)
	case "??":
		return e.fallback(n)
	default:
		return e.match(n, true)
	}
}

type numberFunc func(a, b udecimal.Decimal) order.Value

var arithmetic = map[string]numberFunc{
	"+": func(a, b udecimal.Decimal) order.Value { return bounded(a.Add(b)) },
	"-": func(a, b udecimal.Decimal) order.Value { return bounded(a.Sub(b)) },
	"*": func(a, b udecimal.Decimal) order.Value { return bounded(a.Mul(b)) },
	"/": func(a, b udecimal.Decimal) order.Value {
		quotient, err := a.Div(b)
		if err != nil {
			return order.Value{}
		}
		return bounded(quotient)
	},
}

var tooLarge = udecimal.MustParse("1" + strings.Repeat("0", 38))

// bounded returns d, or absent if it is 10^38 or more in size. Otherwise features
// that square one another would double their digits at each step.
func bounded(d udecimal.Decimal) order.Value {
	// Fast path: a coefficient below 2^126 is below the limit, wherever the decimal point is.
	if _, hi, _, _, ok := d.ToHiLo(); (!ok || hi >= 1<<62) && d.Abs().Cmp(tooLarge) >= 0 {
		return order.Value{}
	}
	return number(d)
}

func combine(left, right term, op numberFunc) term {
	a, b := left.value, right.value
	return term{kind: order.Number, value: func(s []order.Value) order.Value {
		x, y := a(s), b(s)
		if x.Kind != order.Number || y.Kind != order.Number {
			return order.Value{}
		}
		return op(x.Number.Decimal, y.Number.Decimal)
	}}
}

func mapNumber(t term, op func(udecimal.Decimal) udecimal.Decimal) term {
	value := t.value
	return term{kind: order.Number, value: func(s []order.Value) order.Value {
		if v := value(s); v.Kind == order.Number {
			return number(op(v.Number.Decimal))
		}
		return order.Value{}
	}}
}

// alternatives compiles the two values that ?? or ?: chooses between, and
// returns their common type as a term without a value.
func (e *expression) alternatives(n, first, second ast.Node) (a, b valueFunc, either term) {
	x, y := e.term(first), e.term(second)
	if !compatible(x.kind, y.kind) {
		either = e.fail(n, "both choices must have one type, and these are %s and %s", kindNames[x.kind], kindNames[y.kind])
		return either.value, either.value, either
	}
	either = term{kind: cmp.Or(x.kind, y.kind), normalizer: cmp.Or(x.normalizer, y.normalizer)}
	return either.normalizer.apply(x.checked(either.kind, e.describe(first))).value,
		either.normalizer.apply(y.checked(either.kind, e.describe(second))).value, either
}

func (e *expression) fallback(n *ast.BinaryNode) term {
	a, b, t := e.alternatives(n, n.Left, n.Right)
	t.value = func(s []order.Value) order.Value {
		if v := a(s); v.Kind != order.Absent {
			return v
		}
		return b(s)
	}
	return t
}

func (e *expression) conditional(n *ast.ConditionalNode) term {
	test := e.typed(n.Cond, order.Bool, "?").condition()
	a, b, t := e.alternatives(n.Exp2, n.Exp1, n.Exp2)
	t.value = func(s []order.Value) order.Value {
		if test(s) {
			return a(s)
		}
		return b(s)
	}
	return t
}
