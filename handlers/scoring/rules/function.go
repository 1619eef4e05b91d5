package rules

import (
	"net/netip"
	"strings"

	"github.com/expr-lang/expr/ast"
	"github.com/quagmt/udecimal"

	"sluice/handlers/order"
)

var functionNames = []string{"abs", "domain", "lower", "max", "min", "missing", "private"}

func (e *expression) call(n ast.Node, name string, args []ast.Node) term {
	only := func(kind order.Kind) term {
		if len(args) != 1 {
			return e.fail(n, "%s takes one value", name)
		}
		return e.typed(args[0], kind, name)
	}
	switch name {
	case "missing":
		value := only(order.Absent).value
		return testTerm(func(s []order.Value) bool { return value(s).Kind == order.Absent })
	case "private":
		value := only(order.Text).value
		return testTerm(func(s []order.Value) bool { return isPrivateIP(value(s).Text) })
	case "abs":
		return mapNumber(only(order.Number), udecimal.Decimal.Abs)
	case "lower":
		return lowerTerm(only(order.Text))
	case "domain":
		return domainTerm(only(order.Text))
	case "min":
		return e.fold(n, name, args, func(a, b udecimal.Decimal) order.Value { return number(udecimal.Min(a, b)) })
	case "max":
		return e.fold(n, name, args, func(a, b udecimal.Decimal) order.Value { return number(udecimal.Max(a, b)) })
	}
	e.unknown(e.at(n), "function", name, functionNames)
	return invalidTerm
}

func (e *expression) fold(n ast.Node, name string, args []ast.Node, op numberFunc) term {
	if len(args) < 2 {
		return e.fail(n, "%s takes two or more numbers", name)
	}
	t := e.typed(args[0], order.Number, name)
	for _, arg := range args[1:] {
		t = combine(t, e.typed(arg, order.Number, name), op)
	}
	return t
}

func mapText(t term, op func(string) string) term {
	if t.literal.Kind == order.Text {
		return textTerm(op(t.literal.Text))
	}
	value := t.value
	return term{kind: order.Text, value: func(s []order.Value) order.Value {
		if v := value(s); v.Kind == order.Text {
			return order.Value{Kind: order.Text, Text: op(v.Text)}
		}
		return order.Value{}
	}}
}

func lowerTerm(arg term) term {
	t := mapText(arg, strings.ToLower)
	t.normalizer = &normalizer{normalize: strings.ToLower}
	if inner := arg.normalizer; inner != nil {
		t.normalizer.normalize = func(text string) string { return strings.ToLower(inner.normalize(text)) }
	}
	return t
}

func domainTerm(arg term) term {
	value := arg.value
	return term{kind: order.Text, normalizer: &normalizer{normalize: order.EmailDomain}, value: func(s []order.Value) order.Value {
		if email := value(s).Text; strings.Contains(email, "@") {
			return order.TextValue(order.EmailDomain(email))
		}
		return order.Value{}
	}}
}

var carrierNAT = netip.MustParsePrefix("100.64.0.0/10")

// isPrivateIP reports whether ip cannot be a shopper's address on the internet.
func isPrivateIP(ip string) bool {
	if ip == "" {
		return false // avoids allocating an error
	}
	addr, err := netip.ParseAddr(ip)
	addr = order.Host(addr)
	if err != nil {
		return false
	}
	return addr.IsPrivate() || addr.IsLoopback() || addr.IsLinkLocalUnicast() || addr.IsUnspecified() || carrierNAT.Contains(addr)
}
