package main

import (
	"fmt"
	"slices"
	"time"

	"golang.org/x/text/language"
	"golang.org/x/text/message"
)

// result is what one turn measured.
type result struct {
	count                     int
	elapsed, p50, p99         time.Duration
	cpu                       usage // microseconds for each of count
	peakMiB                   float64
	redisBytes, postgresBytes float64 // for each order
	distribution              distribution
}

// figure is the part of a result that a row shows.
type figure struct {
	decimals int
	unit     string
	of       func(result) float64
}

var (
	rate          = &figure{0, "/s", func(r result) float64 { return float64(r.count) / r.elapsed.Seconds() }}
	seconds       = &figure{2, " s", func(r result) float64 { return r.elapsed.Seconds() }}
	milliseconds  = &figure{1, " ms", func(r result) float64 { return r.elapsed.Seconds() * 1000 }}
	p50           = &figure{2, " ms", func(r result) float64 { return r.p50.Seconds() * 1000 }}
	p99           = &figure{1, " ms", func(r result) float64 { return r.p99.Seconds() * 1000 }}
	peakMemory    = &figure{0, " MiB", func(r result) float64 { return r.peakMiB }}
	redisBytes    = &figure{0, " bytes", func(r result) float64 { return r.redisBytes }}
	postgresBytes = &figure{0, " bytes", func(r result) float64 { return r.postgresBytes }}
	times         = &figure{decimals: 2, unit: "×"}
)

// sample is one figure of each run, in ascending order.
type sample []float64

// over returns the figure of each turn.
func (f *figure) over(turns []result) (s sample) {
	for _, r := range turns {
		s = append(s, f.of(r))
	}
	slices.Sort(s)
	return s
}

// ratios divides within each run, which cancels any drift in the machine's speed.
func (f *figure) ratios(turns, base []result) (s sample) {
	for i := range min(len(turns), len(base)) {
		s = append(s, f.of(turns[i])/f.of(base[i]))
	}
	slices.Sort(s)
	return s
}

func (s sample) median() float64 { return (s[(len(s)-1)/2] + s[len(s)/2]) / 2 }

var english = message.NewPrinter(language.English)

func commas(n int) string { return english.Sprint(n) }

// show gives the median, and the range if there is one.
func (f *figure) show(s sample) string {
	number := func(x float64) string { return english.Sprintf(fmt.Sprintf("%%.%df", f.decimals), x) }
	if len(s) == 1 {
		return number(s[0]) + f.unit
	}
	return fmt.Sprintf("%s%s (%s–%s)", number(s.median()), f.unit, number(s[0]), number(s[len(s)-1]))
}
