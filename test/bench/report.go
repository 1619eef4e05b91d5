package main

import (
	"fmt"
	"io"
	"runtime"
	"slices"
	"text/tabwriter"
)

func report(out io.Writer, o options, contenders []contender, results map[string][]result) error {
	broker := "the embedded broker"
	if o.Real {
		broker = "Apache Kafka"
	}
	fmt.Fprintf(out, "\nA backlog of %d orders (seed %d) on %s, %d cores, median of %d. CPU is in µs for each order.\n\n",
		o.Orders, o.Seed, broker, runtime.NumCPU(), o.Runs)
	w := tabwriter.NewWriter(out, 0, 0, 2, ' ', tabwriter.AlignRight)
	fmt.Fprintln(w, "\tper second\trange\tx plain\tx stock\town CPU\tKafka\tPostgreSQL\tRedis\tpeak MiB\tRedis B\tPostgreSQL B\t")
	for _, c := range contenders {
		turns := results[c.name]
		rates := sorted(turns, func(i int) float64 { return turns[i].rate })
		plain, stock := results["plain"], results["stock"]
		if c.chain {
			plain, stock = nil, results["stock-chain"]
		} else if c.service != nil {
			plain, stock = nil, nil
		}
		fmt.Fprintf(w, "%s\t%.0f\t%.0f-%.0f\t%s\t%s\t", c.name, median(rates), rates[0], rates[len(rates)-1],
			ratio(turns, plain), ratio(turns, stock))
		for part := range len(usage{}) {
			fmt.Fprintf(w, "%.0f\t", median(sorted(turns, func(i int) float64 { return turns[i].cpu[part] })))
		}
		fmt.Fprintf(w, "%.0f\t%.0f\t%.0f\t\n",
			slices.Max(sorted(turns, func(i int) float64 { return turns[i].peakMiB })),
			median(sorted(turns, func(i int) float64 { return turns[i].redisBytes })),
			median(sorted(turns, func(i int) float64 { return turns[i].postgresBytes })))
	}
	return w.Flush()
}

// ratio is the median of the ratios within each run, which cancels a machine's drift.
func ratio(turns, base []result) string {
	if base == nil {
		return "-"
	}
	return fmt.Sprintf("%.1f", median(sorted(turns, func(i int) float64 { return turns[i].rate / base[i].rate })))
}

func sorted(turns []result, figure func(turn int) float64) []float64 {
	figures := make([]float64, len(turns))
	for i := range turns {
		figures[i] = figure(i)
	}
	slices.Sort(figures)
	return figures
}

func median(sorted []float64) float64 { return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2 }
