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

// record is a contender's turns so far. One that has failed gets no more.
type record struct {
	contender
	turns []result
	err   error
}

type records []*record

func (all records) of(c contender) *record {
	if i := slices.IndexFunc(all, func(r *record) bool { return r.name == c.name }); i >= 0 {
		return all[i]
	}
	return nil
}

func (all records) err() (err error) {
	for _, r := range all {
		if r.err != nil {
			err = errors.Join(err, fmt.Errorf("%s: %w", r.name, r.err))
		}
	}
	return err
}

// measure prints each group's rows once it has them, and goes on after a failure.
func (b *bench) measure(ctx context.Context, groups []group, out io.Writer) (err error) {
	if !b.Embedded {
		if err := b.warmBroker(ctx); err != nil {
			return err
		}
	}
	printSetting(out, b.options)
	var all records
	for i, g := range groups {
		if ctx.Err() != nil {
			break
		}
		if i == 0 {
			printHead(out, mainColumns...)
		}
		var contenders []contender
		for _, r := range g {
			contenders = append(contenders, r.baseline, r.sluice) // Sluice last, so that --profile ends on it
		}
		played := b.takeTurns(ctx, contenders)
		for _, r := range g {
			printCells(out, r.cells(played, b.Runs)...)
		}
		all = append(all, played...)
		err = errors.Join(err, played.err(), b.dropFixtures())
	}
	printCosts(out, all)
	if b.wants(workersName) && ctx.Err() == nil {
		err = errors.Join(err, b.compareWorkers(ctx, out), b.dropFixtures())
	}
	if b.wants(pagesName) && ctx.Err() == nil {
		err = errors.Join(err, b.comparePages(ctx, out), b.dropFixtures())
	}
	return errors.Join(err, ctx.Err())
}

// takeTurns interleaves the contenders, so that a machine's drift meets them all.
func (b *bench) takeTurns(ctx context.Context, contenders []contender) (all records) {
	for _, c := range contenders {
		if c.play != nil && all.of(c) == nil {
			all = append(all, &record{contender: c})
		}
	}
	for run := range b.Runs {
		for _, r := range all {
			if r.err != nil {
				continue
			}
			start, t := time.Now(), b.newTurn()
			res, err := r.play(ctx, t)
			if err != nil {
				err = fmt.Errorf("%w%s", err, t.logs())
			}
			err = errors.Join(err, t.end.run())
			if ctx.Err() != nil {
				return all
			}
			r.err = err
			if err != nil {
				fmt.Fprintf(os.Stderr, "run %d: %s failed: %v\n", run+1, r.name, err)
				continue
			}
			r.turns = append(r.turns, res)
			fmt.Fprintf(os.Stderr, "run %d: %s: %d in %.2f s, of a turn of %.1f s\n", run+1, r.name, res.count, res.elapsed.Seconds(), time.Since(start).Seconds())
		}
	}
	return all
}
