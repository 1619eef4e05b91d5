package backtest

import (
	"bufio"
	"cmp"
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"slices"

	"sluice/handlers/order"
	"sluice/handlers/scoring/engine"
	"sluice/handlers/scoring/rules"
)

// maxIterations bounds the search for verdicts that agree with the features that read them.
const maxIterations = 20

// passes replays orders whose windows do not fit in memory. Each pass counts a
// group of the features and writes their values to a file. The last one reads
// those files side by side, and decides.
type passes struct {
	Plan
	// orders is a copy, so that every pass sees the same ones.
	orders     *spool
	orderCount int
}

// groupValues is what one pass wrote.
type groupValues struct {
	group
	*spool
}

func closeAll(files []groupValues) {
	for _, f := range files {
		f.close()
	}
}

// replayInPasses visits what replayAtOnce would.
func (p Plan) replayInPasses(ctx context.Context, visit func(*Trial) error) (err error) {
	ps := &passes{Plan: p}
	ps.orders, err = newSpool()
	if err != nil {
		return err
	}
	defer ps.orders.close()
	if err := ps.copyOrders(ctx); err != nil {
		return err
	}
	var against []order.Status
	if p.Against != nil {
		err := ps.decideAll(ctx, p.Against, func(_ int, _ *Past, o *engine.Order) error {
			against = append(against, o.Decision(p.Against).Verdict)
			return nil
		})
		if err != nil {
			return err
		}
	}
	return ps.decideAll(ctx, p.Rules, func(i int, past *Past, o *engine.Order) error {
		if (i+1)%batchOrders == 0 || i+1 == ps.orderCount {
			p.Progress(i%batchOrders + 1)
		}
		if !p.wants(past) {
			return nil
		}
		t := p.trial(past, o)
		if against != nil {
			t.Against = against[i]
		}
		return visit(&t)
	})
}

func (ps *passes) copyOrders(ctx context.Context) error {
	encoder, allHistory := gob.NewEncoder(ps.orders), true
	err := ps.readSource(ctx, func(past Past) error {
		ps.orderCount++
		allHistory = allHistory && past.History
		return cmp.Or(ctx.Err(), encoder.Encode(past))
	})
	ps.AllHistory = allHistory
	return cmp.Or(err, ps.orders.Flush())
}

// decideAll visits each order with all its features under one set of rules.
func (ps *passes) decideAll(ctx context.Context, set *rules.Set, visit func(int, *Past, *engine.Order) error) error {
	var independent, dependent group // dependent has the features that read earlier orders' verdicts
	for _, slot := range slotsByEntity(set) {
		if needsVerdict(set.Windows()[slot], ps.AllHistory) {
			dependent.slots = append(dependent.slots, slot)
		} else {
			independent.slots = append(independent.slots, slot)
		}
	}
	known, err := ps.countSplitting(ctx, set, []group{independent}, nil)
	if err != nil {
		return err
	}
	defer closeAll(known)
	rest, err := ps.countDependent(ctx, set, dependent, known)
	if err != nil {
		return err
	}
	defer closeAll(rest)
	return ps.each(ctx, set, slices.Concat(known, rest), visit)
}

// countDependent counts the features that read verdicts. If they fit in one pass, it decides each
// order as it goes. Otherwise it assumes the verdicts, and counts again with those that result,
// until none changes. A verdict rests only on earlier ones, so those are then the right ones.
func (ps *passes) countDependent(ctx context.Context, set *rules.Set, dependent group, known []groupValues) ([]groupValues, error) {
	if len(dependent.slots) == 0 {
		return nil, nil
	}
	whole, counted, err := ps.count(ctx, set, dependent, known, nil)
	if err == nil {
		return []groupValues{whole}, nil
	}
	if !errors.Is(err, ErrMemoryLimit) {
		return nil, err
	}
	groups := dependent.split(counted, ps.orderCount)
	assumed := slices.Repeat([]order.Status{order.Confirmed}, ps.orderCount)
	for range maxIterations {
		files, err := ps.countSplitting(ctx, set, groups, assumed)
		if err != nil {
			return nil, err
		}
		converged := true
		err = ps.each(ctx, set, slices.Concat(known, files), func(i int, _ *Past, o *engine.Order) error {
			verdict := o.Decision(set).Verdict
			converged, assumed[i] = converged && verdict == assumed[i], verdict
			return nil
		})
		if err == nil && converged {
			return files, nil
		}
		closeAll(files)
		if err != nil {
			return nil, err
		}
		groups = groups[:0]
		for _, f := range files {
			groups = append(groups, f.group)
		}
	}
	return nil, fmt.Errorf("the features that read verdicts %w", ErrMemoryLimit)
}

// countSplitting counts each group, and splits those that do not fit.
func (ps *passes) countSplitting(ctx context.Context, set *rules.Set, groups []group, assumed []order.Status) ([]groupValues, error) {
	var files []groupValues
	groups = slices.DeleteFunc(slices.Clone(groups), func(g group) bool { return len(g.slots) == 0 })
	for i := 0; i < len(groups); i++ {
		file, counted, err := ps.count(ctx, set, groups[i], nil, assumed)
		switch {
		case err == nil:
			files = append(files, file)
		case errors.Is(err, ErrMemoryLimit) && groups[i].canSplit():
			groups = append(groups, groups[i].split(counted, ps.orderCount)...)
		default:
			closeAll(files)
			return nil, err
		}
	}
	return files, nil
}

// count makes one pass. Where it needs verdicts and none are assumed, it decides by its own values and the known ones.
// After ErrMemoryLimit, counted is how many orders did fit.
func (ps *passes) count(
	ctx context.Context, set *rules.Set, g group, known []groupValues, assumed []order.Status,
) (_ groupValues, counted int, err error) {
	out, err := newSpool()
	if err != nil {
		return groupValues{}, 0, err
	}
	s := newScorer(set, g.slots)
	pasts, orders := make([]Past, 1), make([]engine.Order, 1)
	err = ps.each(ctx, set, known, func(i int, past *Past, o *engine.Order) error {
		if assumed != nil {
			o.Assume(assumed[i])
		}
		if g.takes(set, o.Facts) {
			pasts[0], orders[0] = *past, *o
			s.score(pasts, orders, func(*Past) bool { return true })
		}
		if int64(s.memory.Bytes()) > ps.MemoryLimit {
			return fmt.Errorf("the windows of one entity %w", ErrMemoryLimit)
		}
		counted++
		return out.writeValues(o.Values, g.slots)
	})
	err = cmp.Or(err, out.Flush())
	if err != nil {
		out.close()
	}
	return groupValues{g, out}, counted, err
}

// each visits every order, with the values that the files hold for it.
func (ps *passes) each(ctx context.Context, set *rules.Set, files []groupValues, visit func(int, *Past, *engine.Order) error) error {
	readers := make([]*bufio.Reader, len(files))
	for i, f := range files {
		readers[i] = f.reader()
	}
	var o engine.Order
	values, next := make([]order.Value, len(set.Windows())), 0
	return ps.orders.eachPast(func(past *Past) error {
		clear(values)
		for i, f := range files {
			if err := readValues(readers[i], values, f.slots); err != nil {
				return err
			}
		}
		o = engine.NewOrder(set, past.Hashed, values)
		next++
		return cmp.Or(ctx.Err(), visit(next-1, past, &o))
	})
}
