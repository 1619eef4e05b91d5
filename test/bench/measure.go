package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"time"
)

// series is the results of one contender on one build. After a failure it gets no more turns.
type series struct {
	contender
	build *build
	turns []result
	err   error
	// other is the same contender on the commit given to --against, if it runs there too.
	other *series
}

type allSeries []*series

func (all allSeries) of(c contender) *series {
	i := slices.IndexFunc(all, func(s *series) bool { return s.name == c.name })
	if i < 0 {
		return nil
	}
	return all[i]
}

// withOthers returns each series, followed by its twin on the other commit if it has one.
func (all allSeries) withOthers() (both allSeries) {
	for _, s := range all {
		both = append(both, s)
		if s.other != nil {
			both = append(both, s.other)
		}
	}
	return both
}

func (all allSeries) err() (err error) {
	for _, s := range all.withOthers() {
		if s.err != nil {
			err = errors.Join(err, fmt.Errorf("%s: %w", s.name, s.err))
		}
	}
	return err
}

// addOther makes the series run on the commit given to --against too, if there is one.
func (b *bench) addOther(s *series) {
	if b.other != nil {
		s.other = &series{contender: contender{s.name + ", at " + b.Against, s.run}, build: b.other}
	}
}

// seriesOf returns an empty series for each contender of the group.
func (b *bench) seriesOf(g group) (all allSeries) {
	for _, r := range g {
		for _, c := range []contender{r.baseline, r.sluice} { // Sluice last, so that --profile ends on it
			if c.run != nil && all.of(c) == nil {
				all = append(all, &series{contender: c, build: b.current})
			}
		}
		b.addOther(all.of(r.sluice))
	}
	return all
}

// measure prints each group's rows once it has them, and goes on after a failure.
func (b *bench) measure(ctx context.Context, groups []group, out io.Writer) (err error) {
	printSetting(out, b.options)
	if len(groups) > 0 {
		printHead(out, "Path", "Beside", "Sluice", "Baseline", "Ratio")
	}
	var all allSeries
	var comparisons []comparison
	for _, g := range groups {
		if ctx.Err() != nil {
			break
		}
		measured := b.seriesOf(g)
		b.takeTurns(ctx, measured)
		for _, r := range g {
			sluice := measured.of(r.sluice)
			printRow(out, []string{r.path, r.beside}, compare(sluice, measured.of(r.baseline), r.figure, b.Runs))
			comparisons = append(comparisons, comparison{r.path, sluice, r.figure})
		}
		all = append(all, measured...)
		err = errors.Join(err, measured.err(), b.dropFixtures())
	}
	printAgainst(out, b.options, slices.Compact(comparisons))
	printCosts(out, all.withOthers())
	if b.wants(workersName) && ctx.Err() == nil {
		err = errors.Join(err, b.compareWorkers(ctx, out), b.dropFixtures())
	}
	if b.wants(pagesName) && ctx.Err() == nil {
		err = errors.Join(err, b.comparePages(ctx, out), b.dropFixtures())
	}
	return errors.Join(err, ctx.Err())
}

// takeTurns interleaves the series, so that a drift in the machine's speed affects them alike.
// Two builds of one contender run back to back, and swap places in each run.
func (b *bench) takeTurns(ctx context.Context, all allSeries) {
	for run := 1; run <= b.Runs; run++ {
		for _, s := range all {
			pair := allSeries{s}.withOthers()
			if run%2 == 0 {
				slices.Reverse(pair)
			}
			for _, next := range pair {
				if next.err == nil && ctx.Err() == nil {
					b.takeTurn(ctx, next, run)
				}
			}
		}
	}
}

func (b *bench) takeTurn(ctx context.Context, s *series, run int) {
	start, t := time.Now(), b.newTurn(s.build)
	r, err := s.run(ctx, t)
	if err != nil {
		err = fmt.Errorf("%w%s", err, t.logs())
	}
	err = errors.Join(err, t.cleanup.run())
	if ctx.Err() != nil {
		return
	}
	if err != nil {
		s.err = err
		fmt.Fprintf(os.Stderr, "run %d: %s failed: %v\n", run, s.name, err)
		return
	}
	s.turns = append(s.turns, r)
	fmt.Fprintf(os.Stderr, "run %d: %s: %d in %.2f s, of a turn of %.1f s\n",
		run, s.name, r.count, r.elapsed.Seconds(), time.Since(start).Seconds())
}
