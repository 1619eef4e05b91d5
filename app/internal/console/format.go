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

	"sluice/app/internal/format"
	"sluice/handlers/order"
)

// none stands for a figure that there is not.
const none = "–"

var functions = template.FuncMap{
	"stylesheet": func() template.CSS { return template.CSS(stylesheet) },
	"asset":      func(name string) string { return "/console/assets/" + name + "?v=" + assetsVersion() },
	"segment":    url.PathEscape,
	"list":       func(items ...any) []any { return items },
	"number":     format.Number,
	"day":        func(t time.Time) string { return t.UTC().Format("2 Jan 2006") },
	"instant":    func(t time.Time) string { return t.UTC().Format("2 Jan 2006, 15:04:05 UTC") },
	"signed":     func(n *float64) string { return unsignZero(orNone(n, "%+.3f")) },
	"fraction":   func(n *float64) string { return orNone(n, "%.3f") },
	"share":      share,
	"length":     length,
	"count":      format.Count,
	"money":      format.Money,
	"ago":        ago,
	"millis":     millis,
	"rate":       rate,
	"sentence":   sentence,
	"clip":       clip,
	"decisive":   decisive,
	"amount":     amount,
	"subjectURL": subjectURL,
	"searchable": searchable,
}

var unsignZero = strings.NewReplacer("+0.000", "0.000", "-0.000", "0.000").Replace

func orNone(n *float64, verb string) string {
	if n == nil {
		return none
	}
	return format.Sprintf(verb, *n)
}

func share(part, whole int64) string {
	if whole == 0 {
		return none
	}
	return fmt.Sprintf("%.1f%%", 100*float64(part)/float64(whole))
}

// length is a share as an SVG length.
func length(part, whole int64) string { return share(min(max(part, 0), whole), max(whole, 1)) }

func amount(o *order.Scored) string { return format.Money(o.Amount(), o.Currency) }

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
		return format.Sprintf("%.0f h", d/3_600_000)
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
