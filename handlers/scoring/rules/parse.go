package rules

import (
	"strings"

	"github.com/bojanz/currency"

	"sluice/handlers/order"
	"sluice/handlers/scoring/windows"
)

// loader reads one file. It carries on after a mistake, to find the others.
type loader struct {
	mistakes
	set   *Set
	cards order.CardKey

	lines         [][]rune
	anchors       map[string]*node
	mergedEntries int // copied by << so far

	features   map[string]*feature
	compiling  []string // the stack of derived features being compiled, to detect cycles
	fieldSlots map[string]int
	filters    map[string]*windows.Filter
	// inFilter is set while a where is compiled, which has slots of its own.
	inFilter bool
}

// Parse checks and compiles a rules file. The error is Errors.
func Parse(source []byte) (*Set, error) { return ParseWithCards(source, nil) }

// ParseWithCards is Parse for orders whose card numbers were fingerprinted with the key.
// Card numbers in the rules are fingerprinted with it too.
func ParseWithCards(source []byte, cards order.CardKey) (*Set, error) {
	l := &loader{
		cards:      cards,
		set:        &Set{Currency: "USD", GenuineAfter: DefaultGenuineAfter, rates: map[string]order.Decimal{}, review: never, decline: never},
		anchors:    map[string]*node{},
		features:   map[string]*feature{},
		fieldSlots: map[string]int{},
		filters:    map[string]*windows.Filter{},
	}
	if body := l.readSource(source); body != nil {
		l.readFile(l.tree(body))
	}
	if len(l.list) > 0 {
		return nil, l.sorted()
	}
	return l.set, nil
}

func (l *loader) readFile(root *node) {
	if root.size > maxExpandedBytes {
		l.add(fileStart, "the file's aliases expand to more than the limit of %d MiB", maxExpandedBytes>>20)
		return
	}
	if !l.expect(root, mapping, "a rules file", "a mapping with currency, rates, features, rules and thresholds") {
		return
	}
	file := l.members(root, "currency", "rates", "genuine_after", "features", "rules", "thresholds")
	if n := file["currency"]; n != nil {
		l.set.Currency = l.currency(n)
	}
	if n := file["rates"]; given(n) && l.expect(n, mapping, "rates", "a mapping such as {EUR: 1.08}") {
		for _, p := range n.pairs {
			l.readRate(p)
		}
	}
	if n := file["genuine_after"]; n != nil {
		l.set.GenuineAfter = l.duration(n, "genuine_after")
	}
	if n := file["features"]; given(n) && l.expect(n, mapping, "features", "a mapping from names to features") {
		l.readFeatures(n)
	}
	if n := file["rules"]; given(n) && l.expect(n, list, "rules", "a list, with a dash before each rule") {
		l.readRules(n)
	}
	if n := file["thresholds"]; given(n) && l.expect(n, mapping, "thresholds", "a mapping such as {review: 50, decline: 100}") {
		l.readThresholds(n)
	}
}

func (l *loader) currency(n *node) string {
	code := strings.ToUpper(strings.TrimSpace(n.text))
	if !isCurrency(code) && n.shape != invalid {
		l.add(n.at, "currency %.80q must be an ISO 4217 code such as USD", n.text)
	}
	return code
}

func isCurrency(code string) bool { return code != "" && currency.IsValid(code) }

func (l *loader) readRate(p pair) {
	code := l.currency(p.key)
	rate, err := order.ParseDecimal(p.value.text)
	_, twice := l.set.rates[code]
	switch {
	case twice:
		l.add(p.key.at, "the rate of %.80s is given twice", code)
	case err != nil || !rate.IsPos() || rate.GreaterThan(order.Int(maxRate).Decimal) || !rate.Trunc(maxRateDecimals).Equal(rate.Decimal):
		l.add(p.value.at, "the rate of %.80s must be a number such as 1.08: above 0, at most %d, with at most %d decimals",
			code, maxRate, maxRateDecimals)
	case code == l.set.Currency && !rate.Equal(order.Int(1).Decimal):
		l.add(p.value.at, "%.80s is the rules' own currency, so its rate can only be 1", code)
	}
	l.set.rates[code] = rate
}

func (l *loader) readThresholds(n *node) {
	scores := l.members(n, "review", "decline")
	if n := scores["decline"]; n != nil {
		if score, ok := l.integer(n, "the decline threshold"); ok {
			l.set.decline = score
		}
	}
	if n := scores["review"]; n != nil {
		score, ok := l.integer(n, "the review threshold")
		l.set.review = score
		if ok && score > l.set.decline {
			l.add(n.at, "the review threshold (%d) is above the decline threshold (%d), so no score would reach review", score, l.set.decline)
		}
	}
}

func (l *loader) integer(n *node, what string) (int64, bool) {
	d, err := order.ParseDecimal(n.text)
	whole, overflow := d.Int64()
	if err != nil || overflow != nil || whole < -maxPoints || whole > maxPoints || !d.Equal(order.Int(whole).Decimal) {
		l.add(n.at, "%s must be a whole number from %d to %d", what, -maxPoints, maxPoints)
		return 0, false
	}
	return whole, true
}
