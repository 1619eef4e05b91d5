package main

import (
	"fmt"
	"io"
	"runtime"
	"slices"
	"strings"
)

var mainColumns = []string{"Path", "Beside", "Sluice", "Baseline", "Ratio", "Target", "Met"}

const failed = "**failed**"

func printSetting(out io.Writer, o options) {
	broker := "Apache Kafka"
	if o.Embedded {
		broker = "the embedded broker"
	}
	fmt.Fprintf(out, "On %s and %d cores, with a backlog of %s orders from seed %d. Medians of %d runs, with their ranges.\n",
		broker, runtime.NumCPU(), commas(o.Orders), o.Seed, o.Runs)
}

func printHead(out io.Writer, columns ...string) {
	fmt.Fprintln(out)
	printCells(out, columns...)
	fmt.Fprintln(out, strings.Repeat("|---", len(columns))+"|")
}

func printCells(out io.Writer, cells ...string) {
	fmt.Fprintln(out, "|", strings.Join(cells, " | "), "|")
}

func (r row) cells(played records, runs int) []string {
	return append([]string{r.path, r.beside}, compare(played.of(r.sluice), played.of(r.baseline), r.figure, r.target, runs)...)
}

// compare returns both figures, their ratio, the target and whether it is met.
// Without a baseline the target is a limit, which every run must keep.
func compare(sluice, baseline *record, f figure, goal target, runs int) []string {
	sides := []*record{sluice}
	if baseline != nil {
		sides = append(sides, baseline)
	}
	cells, finished := make([]string, 5), runs
	for i, side := range sides {
		finished = min(finished, len(side.turns))
		if side.err != nil {
			cells[i] = failed
		} else if len(side.turns) > 0 {
			cells[i] = f.show(f.over(side.turns))
		}
	}
	switch {
	case finished == 0 || slices.Contains(cells, failed):
		cells[4] = "not measured"
		return cells
	case baseline == nil:
		cells[3], cells[4] = goal.show(f.unit), goal.judge(slices.Max(f.over(sluice.turns)))
	default:
		ratios := f.ratios(sluice.turns, baseline.turns)
		cells[2], cells[3], cells[4] = times.show(ratios), goal.show(times.unit), goal.judge(ratios.median())
	}
	if finished < runs {
		cells[4] += fmt.Sprintf(" (%d of %d runs)", finished, runs)
	}
	return cells
}

// printCosts gives the CPU time for each order, or whatever else a contender counts.
func printCosts(out io.Writer, all records) {
	all = slices.DeleteFunc(slices.Clone(all), func(r *record) bool { return r.err != nil || len(r.turns) == 0 || r.turns[0].cpu == usage{} })
	if len(all) == 0 {
		return
	}
	printHead(out, "CPU µs an order", "Its own", "Kafka", "PostgreSQL", "Redis", "The benchmark", "Peak MiB")
	for _, r := range all {
		cells := []string{r.name}
		for part := range len(usage{}) {
			cpu := figure{of: func(r result) float64 { return r.cpu[part] }}
			cells = append(cells, fmt.Sprintf("%.1f", cpu.over(r.turns).median()))
		}
		peak := "" // a command that has ended leaves none
		if most := slices.Max(peakMemory.over(r.turns)); most > 0 {
			peak = fmt.Sprintf("%.0f", most)
		}
		printCells(out, append(cells, peak)...)
	}
}
