package main

import (
	"fmt"
	"io"
	"runtime"
	"slices"
	"strings"
)

const failed = "**failed**"

func printSetting(out io.Writer, o options) {
	broker := "Apache Kafka"
	if o.Embedded {
		broker = "the embedded broker"
	}
	fmt.Fprintf(out, "On %s and %d cores, with a backlog of %s orders from seed %d. Medians of %d runs, with their ranges.\n",
		broker, runtime.NumCPU(), commas(o.Orders), o.Seed, o.Runs)
	if o.Against != "" {
		fmt.Fprintf(out, "Both builds use the built-in rules of %s.\n", o.Against)
	}
}

func printHead(out io.Writer, columns ...string) {
	fmt.Fprintln(out)
	printRow(out, columns)
	fmt.Fprintln(out, strings.Repeat("|---", len(columns))+"|")
}

func printRow(out io.Writer, cells ...[]string) {
	fmt.Fprintln(out, "|", strings.Join(slices.Concat(cells...), " | "), "|")
}

// compare returns three cells: Sluice's figure, the baseline's and their ratio. The baseline may be nil.
func compare(sluice, baseline *series, f *figure, runs int) []string {
	cells := []string{sluice.show(f, runs), "", ""}
	if baseline == nil {
		return cells
	}
	cells[1] = baseline.show(f, runs)
	ratios := f.ratios(sluice.turns, baseline.turns)
	if sluice.err == nil && baseline.err == nil && len(ratios) > 0 {
		cells[2] = times.show(ratios)
	}
	return cells
}

// show returns the series' figure, and says so if it failed or was interrupted.
func (s *series) show(f *figure, runs int) string {
	switch {
	case s.err != nil:
		return failed
	case len(s.turns) == 0:
		return "not measured"
	case len(s.turns) < runs:
		return fmt.Sprintf("%s in %d of %d runs", f.show(f.over(s.turns)), len(s.turns), runs)
	}
	return f.show(f.over(s.turns))
}

// comparison is a row in the table of this build beside the commit given to --against.
type comparison struct {
	path   string
	series *series
	figure *figure
}

func printAgainst(out io.Writer, o options, rows []comparison) {
	if o.Against == "" || len(rows) == 0 {
		return
	}
	printHead(out, "Path", "This build", o.Against, "Ratio")
	for _, r := range rows {
		printRow(out, []string{r.path}, compare(r.series, r.series.other, r.figure, o.Runs))
	}
}

// printCosts prints the CPU time of each process for one order, or for whatever else a contender counts.
func printCosts(out io.Writer, all allSeries) {
	all = slices.DeleteFunc(slices.Clone(all), func(s *series) bool {
		return s.err != nil || len(s.turns) == 0 || s.turns[0].cpu == usage{}
	})
	if len(all) == 0 {
		return
	}
	printHead(out, "CPU µs an order", "Its own", "Kafka", "PostgreSQL", "Redis", "The benchmark", "Peak MiB")
	for _, s := range all {
		cells := []string{s.name}
		for process := range processKinds {
			cpu := figure{of: func(r result) float64 { return r.cpu[process] }}
			cells = append(cells, fmt.Sprintf("%.1f", cpu.over(s.turns).median()))
		}
		peak := "" // unknown for a command that has exited
		if most := slices.Max(peakMemory.over(s.turns)); most > 0 {
			peak = fmt.Sprintf("%.0f", most)
		}
		printRow(out, append(cells, peak))
	}
}

func yesOrNo(ok bool) string {
	if ok {
		return "yes"
	}
	return "**no**"
}
