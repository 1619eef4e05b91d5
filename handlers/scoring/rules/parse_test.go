package rules

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

func mistakesIn(t require.TestingT, source string) Errors {
	_, err := Parse([]byte(source))
	var errs Errors
	require.ErrorAs(t, err, &errs, "%.200s", source)
	return errs
}

func TestEachMistakeIsReportedOnceWithItsLine(t *testing.T) {
	for _, c := range []struct {
		from, to string
		line     int
		want     string
	}{
		{"currency: USD", "currency: DOLLAR", 1, "ISO 4217"},
		{"EUR: 1.08", "EURO: 1.08", 2, "ISO 4217"},
		{"1.08", "0", 2, "above 0"},
		{"1.08", "'1,08'", 2, "such as 1.08"},
		{"1.08", "1.08, eur: 2", 2, "twice"},
		{"EUR", "USD", 2, "can only be 1"},
		{"features:", "feautres:", 3, `did you mean "features"?`},
		{"window: 1h", "windw: 1h", 4, `did you mean "window"?`},
		{"window: 1h, ", "", 4, "needs window"},
		{"window: 1h", "window: 60", 4, "a unit"},
		{"window: 1h", "window: 1M", 4, "a unit"},
		{"window: 1h", "window: 0s", 4, "from 1s to 400d"},
		{"window: 1h", "window: 1500ms", 4, "whole number of seconds"},
		{"window: 1h", "window: 99999999w", 4, "from 1s to 400d"},
		{"by: ip, window: 1h", "by: emial, window: 1h", 4, `did you mean "email"?`},
		{"by: ip, window: 1h", "by: attribute.shop, window: 1h", 4, `did you mean "attributes.shop"?`},
		{"by: ip, window: 1h", "by: [ip, ip], window: 1h", 4, "twice"},
		{"by: ip, window: 1h", `by: ip, where: outcome == "refuzed", window: 1h`, 4, `did you mean "refused"`},
		{"by: ip, window: 1h", "by: ip, where: usual_amount > 1, window: 1h", 4, "where cannot read features"},
		{"by: ip, window: 1h", "by: ip, where: amount, window: 1h", 4, "where must be true or false"},
		{"agg: count", "agg: count, of: card", 4, "no use for of"},
		{"ip_orders_1h", "amount", 4, "would hide"},
		{"ip_orders_1h", "ip-orders", 4, "underscores"},
		{"ip_orders_1h", "not", 4, "word of the expression language"},
		{"ip_orders_1h", "ip_cards_10m", 5, "first is on line 4"},
		{", of: card", "", 5, "needs of"},
		{"agg: mean", "agg: avg", 6, `did you mean "mean"?`},
		{"of: amount", "of: card", 6, "needs a number"},
		{"previous: true", "previous: maybe", 6, "true or false"},
		{"{expr:", "{by: ip, expr:", 7, "no use for by"},
		{"/ usual_amount}", "/ other}\n  other: {expr: amount_ratio}", 8, "amount_ratio -> other -> amount_ratio"},
		{"when: ip_cards_10m", "when: ip_card_10m", 9, `did you mean "ip_cards_10m"?`},
		{"action: decline", "action: declined", 9, `did you mean "decline"?`},
		{"action: decline, ", "", 9, "points or an action"},
		{"name: card-testing, ", "", 9, "needs a name"},
		{"name: card-testing", "name: no-rate", 9, "is kept"},
		{"Many cards from", "Many cards, from", 9, "inside quotes"},
		{"Many cards from one address", `"a\0b"`, 9, "printable"},
		{"ip_cards_10m > 5", `country in ["US"]`, 9, "inside quotes"},
		{"ip_cards_10m > 5", "*nothing", 9, "no anchor"},
		{"unusual-amount", "card-testing", 10, "first is on line 9"},
		{"points: 60", "points: 1.5", 10, "whole number"},
		{"review: 50", "review: 150", 11, "above the decline threshold"},
		{"  usual_amount:", "\tusual_amount:", 6, "tab"},
		{"Many", "M\xe4ny", 9, "UTF-8"},
		{"thresholds:", "---\nthresholds:", 12, "second YAML document"},
	} {
		errs := mistakesIn(t, strings.Replace(contractRules, c.from, c.to, 1))
		if assert.Len(t, errs, 1, c.to) {
			assert.Equal(t, c.line, errs[0].Line, errs.Error())
			assert.Contains(t, errs[0].Message, c.want)
		}
	}
}

func TestAllMistakesAreListedWhereTheyAre(t *testing.T) {
	var places []string
	for _, e := range mistakesIn(t, `rules:
  - name: a
    when: >
      amount > 1 and
      amout > 2
    pionts: 1
  - {name: b, when: "product == 'é' or contry == 'x'", points: 1}
  - name: c
    when: amount > 1 and
      quantty > 2
    points: 1
currency: x
`) {
		places = append(places, fmt.Sprint(e.Line, ":", e.Column))
	}
	assert.Equal(t, []string{"5:7", "6:5", "7:40", "10:7", "12:11"}, places)
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	want := Summary{Currency: "USD", Rates: 1, Features: 4, Windowed: 3, Rules: 2, Entities: []string{"ip", "customer"}}
	for _, source := range []string{
		"\ufeff" + strings.ReplaceAll(contractRules, "\n", "\r\n"),
		"# ours\n---\n" + contractRules + "\t\n\t# end\n...\n",
		strings.NewReplacer("1h: {", "1h: &ip {", "{by: ip, window: 10m", "{<<: *ip, window: 10m").Replace(contractRules),
	} {
		set := mustParse(t, source)
		assert.Equal(t, want, set.Summary())
		w := set.Windows()
		assert.Equal(t, []time.Duration{time.Hour, 10 * time.Minute, 720 * time.Hour}, []time.Duration{w[0].Window, w[1].Window, w[2].Window})
		assert.Equal(t, "distinct card false true", fmt.Sprint(w[1].Agg.Name, " ", w[1].Of.Name, " ", w[1].Previous, w[2].Previous))
	}
}

func numbered(n int, format string) string {
	var text strings.Builder
	for i := range n {
		fmt.Fprintf(&text, format, i+1, i)
	}
	return text.String()
}

func TestLimits(t *testing.T) {
	when := func(text string) string { return "rules:\n- name: a\n  points: 1\n  when: " + text }
	for _, c := range []struct{ want, source string }{
		{"is empty", "# nothing\n"},
		{"UTF-16", "\xff\xfea\x00"},
		{"must be a mapping", "- a"},
		{"256 KiB", strings.Repeat("#", MaxBytes+1)},
		{"16 levels", strings.Repeat("[", 100_000)},
		{"16 levels", strings.Repeat("- ", 100_000)},
		{"too long", strings.Repeat("k", 100_000) + ": [" + strings.Repeat("1,", 50_000) + "]"},
		{"2000 entries", numbered(15_000, "k%d: %d\n")},
		{"1 MiB", "a0: &a0 [x]\n" + numbered(80, "a%[1]d: &a%[1]d [*a%[2]d, *a%[2]d]\n")},
		{"1 MiB", "a0: &a0 {x: 1}\n" + numbered(80, "a%[1]d: &a%[1]d {<<: [*a%[2]d, *a%[2]d]}\n")},
		{"200 features", "features:\n" + numbered(201, "  f%d: {expr: %d}\n")},
		{"1000 rules", "rules:\n" + numbered(1001, "- {name: r%d, when: true, points: %d}\n")},
		{"16 KiB", when(strings.Repeat("(", 20_000))},
		{"500 parts", when(strings.Repeat("amount + ", 500) + "1 > 0")},
		{"500 parts", when("'" + strings.Repeat("(1 < ", 40) + "1" + strings.Repeat(" < 2 ? 1 : 0)", 40) + " > 0'")},
		{"stopped after 200", numbered(300, "k%d: %d\n")},
	} {
		assert.ErrorContains(t, mistakesIn(t, c.source), c.want)
	}
}

func TestDamagedFilesNeverPanic(t *testing.T) {
	pieces := strings.Fields(`{ } [ ] : , - ? & * ! | > " ' # << not in ( ) . ?? 1.5 é &a *a`)
	o := orderWith(t, `"price":1`)
	rapid.Check(t, func(t *rapid.T) {
		for range 3 {
			at := rapid.IntRange(0, len(contractRules)).Draw(t, "at")
			end := min(len(contractRules), at+rapid.IntRange(0, 12).Draw(t, "cut"))
			added := rapid.SliceOfN(rapid.SampledFrom(append(pieces, " ", "\n")), 0, 4).Draw(t, "added")
			set, err := Parse([]byte(contractRules[:at] + strings.Join(added, "") + contractRules[end:]))
			if err == nil {
				set.Decide(set.Facts(o), windowed(set, nil))
			} else {
				require.IsType(t, Errors{}, err)
			}
		}
	})
}

func TestDocumentedExamples(t *testing.T) {
	for _, name := range []string{"rules.md", "features.md", "expressions.md"} {
		page, err := os.ReadFile("../../../docs/reference/" + name)
		require.NoError(t, err)
		examples := regexp.MustCompile("(?s)```yaml\n(.*?)```").FindAllSubmatch(page, -1)
		require.NotEmpty(t, examples, name)
		for _, example := range examples {
			mustParse(t, string(example[1]))
		}
	}
}
