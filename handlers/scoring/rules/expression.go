package rules

import (
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/file"
	"github.com/expr-lang/expr/parser"

	"sluice/handlers/order"
)

// expression compiles one when, where or expr. It uses only the parser of expr-lang, whose
// evaluator has floats, loops and run-time errors, none of which may affect a verdict.
type expression struct {
	*loader
	source *node
	key    string
	text   []rune
	reads  []int
	terms  int
}

func (l *loader) expression(source *node, key string) *expression {
	return &expression{loader: l, source: source, key: key, text: []rune(source.text)}
}

// invalidTerm stands in for a part of an expression whose mistake has been reported.
var invalidTerm = literalTerm(order.Value{})

func (e *expression) compile() term {
	if !e.expect(e.source, scalar, e.key, "an expression; "+quoteHint) {
		return invalidTerm
	}
	if len(e.source.text) > maxExpressionBytes {
		e.add(e.source.at, "the expression is longer than the limit of %d KiB", maxExpressionBytes>>10)
		return invalidTerm
	}
	tree, err := parser.Parse(e.source.text)
	if err != nil {
		syntax := &file.Error{Message: err.Error()}
		errors.As(err, &syntax)
		message := strings.Replace(syntax.Message, "unexpected token EOF", "it ends too early", 1)
		if strings.Contains(message, `"="`) {
			message += "; compare with =="
		}
		e.add(e.locate(e.source, e.text, syntax.From), "cannot read the expression: %.200s", message)
		return invalidTerm
	}
	return e.term(tree.Node)
}

func (e *expression) at(n ast.Node) position {
	if e.full() {
		return fileStart
	}
	return e.locate(e.source, e.text, n.Location().From)
}

func (e *expression) fail(n ast.Node, format string, args ...any) term {
	e.add(e.at(n), format, args...)
	return invalidTerm
}

func (e *expression) term(node ast.Node) term {
	// Count terms as they are compiled, since the syntax tree holds the middle of a < b < c only once.
	e.terms++
	if e.terms > maxTerms {
		e.add(e.source.at, "the expression has more than the limit of %d parts", maxTerms)
		return invalidTerm
	}
	if v, ok := e.literal(node); ok {
		return literalTerm(v)
	}
	switch n := node.(type) {
	case *ast.IdentifierNode:
		return e.name(n, n.Value)
	case *ast.MemberNode:
		return e.attribute(n)
	case *ast.UnaryNode:
		return e.unary(n)
	case *ast.BinaryNode:
		return e.binary(n)
	case *ast.ConditionalNode:
		return e.conditional(n)
	case *ast.BuiltinNode:
		return e.call(n, n.Name, n.Arguments)
	case *ast.CallNode:
		if callee, ok := n.Callee.(*ast.IdentifierNode); ok {
			return e.call(n, callee.Value, n.Arguments)
		}
	case *ast.NilNode:
		return e.fail(n, "there is no nil; test for an absent value with missing(x)")
	case *ast.ArrayNode:
		return e.fail(n, "a list can only follow in or not in")
	}
	return e.fail(node, "rules do not support this kind of expression")
}

// typed compiles an operand that must be of one kind. operator names its operator or function in errors.
func (e *expression) typed(n ast.Node, kind order.Kind, operator string) term {
	t := e.term(n)
	if !compatible(t.kind, kind) {
		return e.fail(n, "%s needs %s, and %.80s is %s", operator, kindNames[kind], e.describe(n), kindNames[t.kind])
	}
	return t.checked(kind, e.describe(n))
}

func (e *expression) condition() testFunc {
	t := e.compile()
	if !compatible(t.kind, order.Bool) {
		e.add(e.source.at, "%s must be true or false, and this is %s; compare it with something", e.key, kindNames[t.kind])
	}
	return t.checked(order.Bool, "the condition").condition()
}

func (e *expression) describe(n ast.Node) string {
	switch n.(type) {
	case *ast.IdentifierNode, *ast.MemberNode, *ast.StringNode, *ast.IntegerNode:
		return n.String()
	default:
		return "this"
	}
}

func (e *expression) literal(node ast.Node) (order.Value, bool) {
	switch n := node.(type) {
	case *ast.BoolNode:
		return order.BoolValue(n.Value), true
	case *ast.StringNode:
		return textTerm(n.Value).literal, true
	case *ast.IntegerNode:
		return order.NumberValue(order.Int(int64(n.Value))), true
	case *ast.FloatNode:
		// The parser has rounded the number to a float, so parse its digits again.
		digits := strings.ReplaceAll(string(e.text[n.Location().From:n.Location().To]), "_", "")
		if strings.HasPrefix(digits, ".") {
			digits = "0" + digits
		}
		d, err := order.ParseDecimal(strings.TrimSuffix(digits, "."))
		if err != nil {
			return e.fail(n, "%.80s %s", digits, err).literal, true
		}
		return order.NumberValue(d), true
	case *ast.UnaryNode:
		if _, nested := n.Node.(*ast.UnaryNode); n.Operator == "-" && !nested {
			if v, ok := e.literal(n.Node); ok && v.Kind == order.Number {
				return number(v.Number.Neg()), true
			}
		}
	}
	return order.Value{}, false
}

func (e *expression) attribute(n *ast.MemberNode) term {
	owner, named := n.Node.(*ast.IdentifierNode)
	property, constant := n.Property.(*ast.StringNode)
	switch {
	case !named || !constant || property.Value == "":
		return e.fail(n, `only attributes has members, as in attributes.NAME or attributes["NAME"]`)
	case owner.Value != "attributes":
		e.unknown(e.at(owner), "field", owner.Value+"."+property.Value, []string{"attributes." + property.Value})
		return invalidTerm
	case strings.ContainsRune(property.Value, 0):
		return e.fail(n, "an attribute's name cannot hold a NUL character")
	}
	return e.name(n, "attributes."+property.Value)
}

func (e *expression) name(n ast.Node, name string) (t term) {
	f, isFeature := e.features[name]
	field, isField := order.FieldNamed(name)
	lifecycle, isLifecycle := order.LifecycleFieldNamed(name)
	switch {
	case isFeature:
		if start := slices.Index(e.compiling, name); start >= 0 {
			return e.fail(n, "the feature %s depends on itself: %s -> %s", name, strings.Join(e.compiling[start:], " -> "), name)
		}
		e.compileFeature(f)
		t = f.term
	case isField:
		t = e.fieldTerm(field)
	case isLifecycle && e.inFilter:
		t = e.fieldTerm(lifecycle)
	case isLifecycle:
		return e.fail(n, "%s is not known while an order is scored; only a feature's where can read it", name)
	case name == "null":
		return e.fail(n, "there is no null; test for an absent value with missing(x)")
	case e.inFilter:
		e.unknown(e.at(n), "field (where cannot read features)", name, append(order.FieldNames(), lifecycleFields...))
		return invalidTerm
	default:
		e.unknown(e.at(n), "field or feature", name, append(slices.Sorted(maps.Keys(e.features)), order.FieldNames()...))
		return invalidTerm
	}
	if !slices.Contains(e.reads, t.slot) {
		e.reads = append(e.reads, t.slot)
	}
	return t
}

// fieldTerm returns the term that reads a field. Each field has one slot, however many rules use it.
func (l *loader) fieldTerm(field order.Field) term {
	slot, ok := l.fieldSlots[field.Name]
	if !ok {
		slot = len(l.set.names)
		l.fieldSlots[field.Name] = slot
		l.set.names, l.set.fields = append(l.set.names, field.Name), append(l.set.fields, field)
	}
	t := slotTerm(slot, field.Kind)
	t.normalizer = normalizerOf(field, l.cards)
	return t
}
