// Package chart draws charts as SVG. Positions are percentages, so a chart fills
// any width while its text keeps its size. Colours come from the page's stylesheet.
package chart

import (
	_ "embed"
	"fmt"
	"html/template"
	"math"
	"strings"
)

// Series is one colour of a chart. A NaN is a step without a value.
type Series struct {
	Name   string
	Tone   string // a class of the stylesheet
	Values []float64
}

// Steps is a chart over even steps, such as of time.
type Steps struct {
	// Title says what it shows to those who cannot see it.
	Title  string
	Labels []string
	// Readouts show while the pointer is on their step.
	Readouts []string
	Series   []Series
	// Tick writes a value of the upright axis.
	Tick func(float64) string
	// Reach is a value that the axis always includes, so that noise does not fill the chart.
	Reach float64
}

// Point is one of a curve, with both coordinates from 0 to 1.
type Point struct {
	X, Y    float64
	Readout string
}

// drawing is measured from the top left, in percent.
type drawing struct {
	Title          string
	Legend         []Series
	XTicks, YTicks []tick
	Bars, Zones    []box
	Paths          []path
}

type tick struct {
	At   float64
	Text string
}

type box struct {
	X, Y, W, H float64
	Text       string // a bar's tone, or a zone's readout
}

type path struct{ Tone, Data string }

//go:embed chart.html
var source string

var page = template.Must(template.New("chart").Funcs(template.FuncMap{
	"at": func(percent float64) string { return fmt.Sprintf("%.2f%%", percent) },
}).Parse(source))

func (d drawing) html() template.HTML {
	var b strings.Builder
	if err := page.Execute(&b, d); err != nil {
		panic(err) // the template is fixed, and so is the type that it reads
	}
	return template.HTML(b.String())
}

// Stacked draws each step as one bar, with the first series at the bottom.
func (s Steps) Stacked() template.HTML {
	totals := make([]float64, len(s.Labels))
	for _, series := range s.Series {
		for i, v := range series.Values {
			totals[i] += v
		}
	}
	d, top := s.frame(highest(totals))
	for i, zone := range d.Zones {
		y := 100.0
		for _, series := range s.Series {
			if h := 100 * series.Values[i] / top; h > 0 {
				y -= h
				d.Bars = append(d.Bars, box{zone.X + zone.W*0.12, y, zone.W * 0.76, h, series.Tone})
			}
		}
	}
	return d.html()
}

// Grouped draws each step's bars side by side.
func (s Steps) Grouped() template.HTML {
	d, top := s.frame(s.highest())
	for i, zone := range d.Zones {
		w := zone.W * 0.84 / float64(len(s.Series))
		for j, series := range s.Series {
			if h := 100 * series.Values[i] / top; h > 0 {
				h = max(h, 1) // a few orders still show
				d.Bars = append(d.Bars, box{zone.X + zone.W*0.08 + float64(j)*w, 100 - h, w, h, series.Tone})
			}
		}
	}
	return d.html()
}

// Lines draws each series as a line, broken where it has no value.
func (s Steps) Lines() template.HTML {
	d, top := s.frame(s.highest())
	for _, series := range s.Series {
		var data strings.Builder
		for i, v := range series.Values {
			if math.IsNaN(v) {
				continue
			}
			x, y := d.Zones[i].X+d.Zones[i].W/2, 100-100*v/top
			if i == 0 || math.IsNaN(series.Values[i-1]) {
				fmt.Fprintf(&data, "M%.2f %.2f", x, y)
			}
			fmt.Fprintf(&data, "L%.2f %.2f", x, y)
		}
		d.Paths = append(d.Paths, path{series.Tone, data.String()})
	}
	return d.html()
}

// Curve draws points, which come by rising X, as a staircase: each one's Y holds back to the one before.
func Curve(title string, points []Point) template.HTML {
	d := drawing{Title: title, Legend: []Series{{Name: title, Tone: "accent"}}}
	for percent := 0.0; percent <= 100; percent += 25 {
		text := fmt.Sprintf("%.0f%%", percent)
		d.XTicks, d.YTicks = append(d.XTicks, tick{percent, text}), append(d.YTicks, tick{100 - percent, text})
	}
	var data strings.Builder
	left := 0.0
	for i, p := range points {
		x, y := 100*p.X, 100-100*p.Y
		if i == 0 {
			fmt.Fprintf(&data, "M0 %.2f", y)
		}
		fmt.Fprintf(&data, "V%.2fH%.2f", y, x)
		if x > left {
			d.Zones, left = append(d.Zones, box{X: left, W: x - left, Text: p.Readout}), x
		}
	}
	d.Paths = []path{{"accent", data.String()}}
	return d.html()
}
