package rules

import (
	"math/big"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

func ruleWhen(condition string) string {
	return "rules:\n- name: a\n  points: 1\n  when: |\n    " + condition
}

func TestConditions(t *testing.T) {
	// It has no card, device or attributes.none.
	o := orderWith(t, `"price":0.1,"quantity":3,"product":"Gift Card","country":"us","email":"A.Lice+x@GMail.com","ip":"2001:DB8:0::1",
		"attributes":{"n":5,"text":"Five","vip":true,"bill to":"Us"}`)
	for want, conditions := range map[bool][]string{
		true: {
			`amount == 0.1 + 0.2`, `price == .1`, `amount < 0.3000000000000000001`, `1_000.5 == 1.0005e3`, `0 < quantity <= 3`,
			`-amount == -0.3`, `-(amount - amount) == 0`, `abs(1 - quantity) == 2`, `quantity - 1 == 2`, `min(3, 1, 2) == 1 && max(amount, 2) == 2`,
			`quantity in [5, -1, 3.0]`, `quantity not in [1]`, `quantity not in []`, `not history`, `history == false`,
			`country == "us"`, `"Us" == country`, `country in ["ca", "us"]`, `currency == "usd"`, `country == attributes["bill to"]`,
			`email == "Al.ice@googlemail.com"`, `email endsWith "@GMAIL.com"`, `lower(email) == "A.LICE@gmail.com"`,
			`domain(email) in ["GMail.com"]`, `ip == "2001:db8:0:0::1"`, `ip startsWith "2001:DB8"`, `not private(ip)`,
			`product contains "Gift"`, `product not startsWith "Card"`, `lower(product) contains "GIFT"`,
			`missing(card)`, `missing(1 / 0)`, `missing(attributes.none + 1)`, `missing(attributes.text * 2)`, `missing(1e19 * 1e19)`,
			`missing(domain(product))`, `missing(max(attributes.none, 1))`, `not (card == "x")`, `not (card in ["x"])`,
			`(card ?? "") != "x"`, `(attributes.text ?? 7) == 7`, `(attributes.n ?? 7) == 5`, `(attributes.vip ? 1 : 2) == 1`,
			`attributes.vip`, `not attributes.none`, `attributes.n > 4 or card == "x"`,
			`private("10.1.2.3") and private("100.64.0.1") and private("::ffff:127.0.0.1") and private("fe80::1") and ` +
				`private("fd00::1") and private("0.0.0.0")`,
		},
		false: {
			`card == "x"`, `card != "x"`, `card not in ["x"]`, `card not contains "x"`, `card == device`, `attributes.none < 1`,
			`attributes.none >= 1`, `attributes.text != 5`, `attributes.text not in [5]`, `attributes.n not in ["x"]`, `attributes.n`,
			`attributes.n contains "5"`, `customer == "alice"`, `customer startsWith "a"`, `product contains "gift"`, `quantity > 3`,
			`private(attributes.none)`, `private("100.128.0.1")`, `private(product)`, `missing(amount)`, `true and false`,
		},
	} {
		for _, condition := range conditions {
			set := mustParse(t, ruleWhen(condition))
			assert.Equal(t, want, set.Decide(set.Facts(o), nil).Score == 1, condition)
		}
	}
}

func TestRefusedExpressions(t *testing.T) {
	for condition, want := range map[string]string{
		`amount`:                    "must be true or false",
		`amount > "5"`:              "needs a number",
		`country == 5`:              "cannot compare text with a number",
		`country == US`:             `unknown field or feature "US"`,
		`amount = 5`:                "compare with ==",
		`amount >`:                  "ends too early",
		`not amount > 5`:            "use brackets",
		`amount and true`:           "needs true or false",
		`card + "x" == "y"`:         "needs a number",
		`card == ""`:                "missing(card)",
		`card == nil`:               "missing(x)",
		`card != null`:              "missing(x)",
		`ip in ["10.0.0.0/8"]`:      "not one IP address",
		`currency == "EURO"`:        "ISO 4217",
		`email contains "+"`:        "never match",
		`country in "US"`:           "needs a list",
		`amount in 1..1000000000`:   "needs a list",
		`attributes.a in [1, "x"]`:  "cannot compare",
		`card in [device]`:          "a list holds only",
		`(amount ?? "x") == 1`:      "one type",
		`card matches "a*"`:         "operator matches",
		`2 ** 999999 > 1`:           "operator **",
		`repeat("a", 99) == card`:   "unknown function",
		`mising(card)`:              `did you mean "missing"?`,
		`missing()`:                 "one value",
		`min(1) > 0`:                "two or more",
		`let a = 1; a > 0`:          "do not support",
		`attribute.a`:               `did you mean "attributes.a"?`,
		`attributes.a.b`:            "only attributes has members",
		`amount > 1e-30`:            "19 decimals",
		`all([1], # > 0) or {a: 1}`: "unknown function",
	} {
		assert.ErrorContains(t, mistakesIn(t, ruleWhen(condition)), want, condition)
	}
	assert.ErrorContains(t, mistakesIn(t, "rules:\n- name: a\n  points: 1\n  when: !private(ip) and true"), "quotes")
}

func TestSquaringFeaturesStaySmall(t *testing.T) {
	set := mustParse(t, "features:\n"+numbered(150, "  f%[1]d: {expr: f%[2]d * f%[2]d}\n")+"  f0: {expr: amount}")
	features := set.Decide(set.Facts(orderWith(t, `"price":10`)), nil).Features
	assert.Equal(t, "1"+strings.Repeat("0", 32), features.Get("f5").String())
	assert.Len(t, features, 6)
}

// drawSum returns an expression and its value by math/big, which is nil when absent.
func drawSum(t *rapid.T, depth int) (string, *big.Rat) {
	if depth == 0 {
		text := rapid.StringMatching(`-?[1-9][0-9]{0,11}(\.[0-9]{1,6})?`).Draw(t, "number")
		if rare, ok := map[int]string{17: "0", 18: "attributes.none"}[rapid.IntRange(0, 20).Draw(t, "rare")]; ok {
			text = rare
		}
		value, _ := new(big.Rat).SetString(text)
		return text, value
	}
	left, a := drawSum(t, rapid.IntRange(0, depth-1).Draw(t, "left"))
	right, b := drawSum(t, rapid.IntRange(0, depth-1).Draw(t, "right"))
	op := rapid.SampledFrom([]string{"+", "-", "*", "/"}).Draw(t, "op")
	text := "(" + left + " " + op + " " + right + ")"
	if a == nil || b == nil || (op == "/" && b.Sign() == 0) {
		return text, nil
	}
	r := new(big.Rat)
	map[string]func(a, b *big.Rat) *big.Rat{"+": r.Add, "-": r.Sub, "*": r.Mul, "/": r.Quo}[op](a, b)
	unit := new(big.Int).SetUint64(1e19)
	r.SetFrac(new(big.Int).Quo(new(big.Int).Mul(r.Num(), unit), r.Denom()), unit)
	if new(big.Rat).Abs(r).Cmp(new(big.Rat).SetInt(new(big.Int).Mul(unit, unit))) >= 0 {
		return text, nil
	}
	return text, r
}

func TestArithmeticMatchesFractions(t *testing.T) {
	o := orderWith(t, `"price":1`)
	rapid.Check(t, func(t *rapid.T) {
		text, want := drawSum(t, 3)
		condition := "missing(" + text + ")"
		if want != nil {
			condition = text + " == " + want.FloatString(19)
		}
		set := mustParse(t, ruleWhen(condition))
		require.EqualValues(t, 1, set.Decide(set.Facts(o), nil).Score, condition)
	})
}
