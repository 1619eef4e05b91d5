package console

import (
	"cmp"
	"fmt"
	"html/template"
	"math"
	"net/url"
	"time"

	"sluice/app/api"
	"sluice/app/internal/console/chart"
	"sluice/app/internal/format"
	"sluice/handlers/order"
	"sluice/handlers/scoring/rules"
	"sluice/handlers/scoring/state"
	"sluice/handlers/sink"
)

const topRules = 8

type overviewPage struct {
	*pageRequest
	api.Activity
	Span    string
	Outline rules.Outline
	Catches []*catch
	// Total adds up the steps. Scored is all of its orders.
	Total  sink.Step
	Scored int64
	// Lag is the latest that is known, or else below zero.
	Lag int64
	// Fresh is true until the first order is stored.
	Fresh  bool
	Origin string
}

func loadOverview(v *pageRequest) any {
	p := overviewPage{pageRequest: v, Span: cmp.Or(v.Query("span"), "15m"), Lag: -1, Origin: v.r.Host}
	if v.Demo && v.Query("span") == "" {
		p.Span = "5m" // so that the charts fill soon
	}
	p.Activity = get[api.Activity](v, "/activity", url.Values{"span": {p.Span}})
	p.Rules = p.Rules[:min(len(p.Rules), topRules)]
	_, p.Outline = readRules(v, "live")
	var delays int64
	for _, s := range p.Steps {
		p.Total.Review, p.Total.Declined = p.Total.Review+s.Review, p.Total.Declined+s.Declined
		p.Total.DeclinedAmount.Decimal = p.Total.DeclinedAmount.Add(s.DeclinedAmount.Decimal)
		for _, sum := range s.DeclinedUnconverted {
			p.Total.DeclinedUnconverted.Add(sum)
		}
		p.Scored, delays = p.Scored+scoredIn(s), delays+s.MeanDelayMS*scoredIn(s)
		if s.Lag != nil {
			p.Lag = *s.Lag
		}
	}
	if p.Scored > 0 {
		p.Total.MeanDelayMS = delays / p.Scored
	} else if !v.Demo {
		p.Fresh = len(get[api.Page[*order.Scored]](v, "/orders", url.Values{"limit": {"1"}}).Items) == 0
	}
	if v.err == nil {
		p.Catches = loadCatches(v, p.Steps[0].Start)
	}
	return p
}

func scoredIn(s api.ActivityStep) int64 { return s.Confirmed + s.Review + s.Declined }

// readRules reads a version, which is a number or "live".
func readRules(v *pageRequest, version string) (state.Version, rules.Outline) {
	found := get[state.Version](v, "/rules/"+url.PathEscape(version), nil)
	if v.err != nil {
		return found, rules.Outline{}
	}
	outline, err := rules.ReadOutline([]byte(found.Source))
	v.fail(err)
	return found, outline
}

func (p overviewPage) chart(title string, say func(api.ActivityStep) string, series ...chart.Series) chart.Steps {
	layout := "15:04"
	if step := time.Duration(p.StepSeconds) * time.Second; step < time.Minute {
		layout = time.TimeOnly
	} else if step > time.Hour {
		layout = "2 Jan 15h"
	}
	c := chart.Steps{Title: title, Series: series, Tick: compact}
	for _, s := range p.Steps {
		label := s.Start.UTC().Format(layout)
		c.Labels, c.Readouts = append(c.Labels, label), append(c.Readouts, label+" · "+say(s))
	}
	return c
}

func (p overviewPage) series(name, tone string, value func(api.ActivityStep) float64) chart.Series {
	series := chart.Series{Name: name, Tone: tone}
	for _, s := range p.Steps {
		series.Values = append(series.Values, value(s))
	}
	return series
}

// Step is the width of a bar, in words.
func (p overviewPage) Step() string { return millis(1000 * p.StepSeconds) }

func (p overviewPage) VerdictChart() template.HTML {
	return p.chart("Orders by verdict",
		func(s api.ActivityStep) string {
			return format.Sprintf("%d confirmed, %d review, %d declined", s.Confirmed, s.Review, s.Declined)
		},
		p.series("Confirmed", "calm", func(s api.ActivityStep) float64 { return float64(s.Confirmed) }),
		p.series("Review", "review", func(s api.ActivityStep) float64 { return float64(s.Review) }),
		p.series("Declined", "declined", func(s api.ActivityStep) float64 { return float64(s.Declined) }),
	).Stacked()
}

func (p overviewPage) MoneyChart() template.HTML {
	say := func(s api.ActivityStep) string {
		if len(s.DeclinedUnconverted) == 0 {
			return format.Money(s.DeclinedAmount, p.Currency)
		}
		return format.Money(s.DeclinedAmount, p.Currency) + " and " + s.DeclinedUnconverted.String()
	}
	return p.chart("Money declined", say,
		p.series(p.Currency, "declined", func(s api.ActivityStep) float64 { return s.DeclinedAmount.InexactFloat64() }),
	).Stacked()
}

func (p overviewPage) DelayChart() template.HTML {
	delay := func(s api.ActivityStep, ms int64) float64 {
		if scoredIn(s) == 0 {
			return math.NaN()
		}
		return float64(ms)
	}
	c := p.chart("Time to verdict",
		func(s api.ActivityStep) string {
			if scoredIn(s) == 0 {
				return "no orders"
			}
			return fmt.Sprintf("mean %s, slowest %s", millis(s.MeanDelayMS), millis(s.MaxDelayMS))
		},
		p.series("Slowest", "calm", func(s api.ActivityStep) float64 { return delay(s, s.MaxDelayMS) }),
		p.series("Mean", "accent", func(s api.ActivityStep) float64 { return delay(s, s.MeanDelayMS) }),
	)
	c.Tick = func(ms float64) string { return millis(int64(ms)) }
	return c.Lines()
}

func (p overviewPage) LagChart() template.HTML {
	c := p.chart("Lag",
		func(s api.ActivityStep) string {
			if s.Lag == nil {
				return "not seen"
			}
			return format.Count(*s.Lag, "order")
		},
		p.series("Unfinished orders", "accent", func(s api.ActivityStep) float64 {
			if s.Lag == nil {
				return math.NaN()
			}
			return float64(*s.Lag)
		}),
	)
	c.Reach = 20 // offsets are committed a moment late, so a few orders always look unfinished
	return c.Lines()
}
