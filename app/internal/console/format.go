package console

import (
	"fmt"
	"html/template"
	"math"
	"net/url"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/bojanz/currency"
	"golang.org/x/text/language"
	"golang.org/x/text/message"

	"sluice/handlers/order"
)

// none stands for a figure that there is not.
const none = "–"

var english = message.NewPrinter(language.English)

var functions = template.FuncMap{
	"stylesheet": func() template.CSS { return template.CSS(stylesheet) },
	"asset":      func(name string) string { return "/console/assets/" + name + "?v=" + assetsVersion() },
	"segment":    url.PathEscape,
	"list":       func(items ...any) []any { return items },
	"number":     func(n any) string { return english.Sprint(n) },
	"day":        func(t time.Time) string { return t.UTC().Format("2 Jan 2006") },
	"instant":    func(t time.Time) string { return t.UTC().Format("2 Jan 2006, 15:04:05 UTC") },
	"signed":     func(n *float64) string { return unsignZero(orNone(n, "%+.3f")) },
	"fraction":   func(n *float64) string { return orNone(n, "%.3f") },
	"share":      share, "length": length, "count": count, "money": money, "ago": ago, "millis": millis, "rate": rate,
	"sentence": sentence, "clip": clip, "decisive": decisive, "amount": amount, "subjectURL": subjectURL,
}

var unsignZero = strings.NewReplacer("+0.000", "0.000", "-0.000", "0.000").Replace

func orNone(n *float64, format string) string {
	if n == nil {
		return none
	}
	return english.Sprintf(format, *n)
}

func share(part, whole int64) string {
	if whole == 0 {
		return none
	}
	return fmt.Sprintf("%.1f%%", 100*float64(part)/float64(whole))
}

// length is a share as an SVG length.
func length(part, whole int64) string { return share(min(max(part, 0), whole), max(whole, 1)) }

// count writes a number with its noun.
func count(n any, noun string) string {
	if text := english.Sprint(n); text != "1" {
		return text + " " + noun + "s"
	}
	return "1 " + noun
}

func money(d order.Decimal, code string) string {
	sum, err := currency.NewAmount(d.String(), code)
	if err != nil {
		return d.String() + " " + code
	}
	return currency.NewFormatter(currency.NewLocale("en")).Format(sum.Round())
}

func amount(o *order.Scored) string { return money(o.Amount(), o.Currency) }

// compact writes an axis's value in few characters.
func compact(n float64) string {
	units := []string{"", "k", "M", "B", "T"}
	for ; n >= 1000 && len(units) > 1; units = units[1:] {
		n /= 1000
	}
	return fmt.Sprintf("%.3g%s", n, units[0])
}

func millis(ms int64) string {
	switch d := float64(ms); {
	case d < 1000:
		return fmt.Sprint(ms, " ms")
	case d < 120_000:
		return fmt.Sprintf("%.3g s", d/1000)
	case d < 7_200_000:
		return fmt.Sprintf("%.0f min", d/60_000)
	default:
		return english.Sprintf("%.0f h", d/3_600_000)
	}
}

func rate(perSecond *float64) string {
	if perSecond != nil && (*perSecond >= 100 || *perSecond < 0.05) {
		return orNone(perSecond, "%.0f/s")
	}
	return orNone(perSecond, "%.1f/s")
}

func ago(t time.Time) string {
	switch d := time.Since(t); {
	case d < -order.MaxAhead || d >= 7*24*time.Hour:
		return t.UTC().Format("2 Jan 2006")
	case d < 2*time.Second:
		return "just now"
	case d < time.Minute:
		return fmt.Sprintf("%.0f s ago", math.Floor(d.Seconds()))
	case d < time.Hour:
		return fmt.Sprintf("%.0f min ago", math.Floor(d.Minutes()))
	case d < 48*time.Hour:
		return fmt.Sprintf("%.0f h ago", math.Floor(d.Hours()))
	default:
		return fmt.Sprintf("%.0f days ago", math.Floor(d.Hours()/24))
	}
}

// sentence starts Sluice's own words with a capital.
func sentence(words any) string {
	text := fmt.Sprint(words)
	if text == "" {
		return ""
	}
	first, size := utf8.DecodeRuneInString(text)
	return string(unicode.ToUpper(first)) + text[size:]
}

func clip(limit int, text string) string {
	if utf8.RuneCountInString(text) <= limit {
		return text
	}
	return strings.TrimSpace(fmt.Sprintf("%.*s", limit-1, text)) + "…"
}

func orderURL(id string) string { return "/console/orders/" + url.PathEscape(id) }
