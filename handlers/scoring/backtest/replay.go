package backtest

import (
	"cmp"
	"context"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"sluice/handlers/order"
	"sluice/handlers/scoring/rules"
)

// Plan says what to try on which orders.
type Plan struct {
	Source Source
	// AllHistory promises that every order of the Source is history, so fewer need be read.
	AllHistory bool
	Rules      *rules.Set
	// Against, if not nil, is scored too, for comparison.
	Against *rules.Set
	// The orders in [From, To) are scored, and earlier ones only fill the windows.
	// A zero time leaves that end open.
	From, To time.Time
	// AsOf is the time up to which the labels are complete.
	AsOf time.Time
	// Progress, if not nil, hears how many more orders are done. It is never called during a visit.
	Progress func(orders int)
}

// Trial is what the rules made of one past order.
type Trial struct {
	ID        string    `json:"id"`
	CreatedAt time.Time `json:"created_at"`
	// Amount is in the rules' currency, and nil without a rate.
	Amount *order.Decimal `json:"amount,omitempty"`
	Truth  Truth          `json:"truth" enum:"fraud,genuine,unknown"`
	order.Decision
	// Against is the verdict of the other rules.
	Against order.Status `json:"against,omitempty"`
}

const (
	batchOrders   = 512
	batchesInWork = 8
)

// batch is some orders on their way through the stages.
type batch struct {
	orders   []Past
	attempts [][]attempt // by scorer
}

// Replay visits each order of the period, oldest first. The Trial is valid only
// during the visit. Reading, the windows of each set of rules and the visits
// run side by side.
func (p Plan) Replay(ctx context.Context, visit func(*Trial) error) error {
	scorers := []*scorer{newScorer(p.Rules)}
	if p.Against != nil {
		scorers = append(scorers, newScorer(p.Against))
	}
	// Each channel has room for every batch, so only taking a free one can block.
	free, read := make(chan *batch, batchesInWork), make(chan *batch, batchesInWork)
	for range batchesInWork {
		free <- newBatch(scorers)
	}
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		defer close(read)
		return p.read(ctx, scorers, free, read)
	})
	counted := read
	for i, s := range scorers {
		in, out := counted, make(chan *batch, batchesInWork)
		counted = out
		group.Go(func() error {
			defer close(out)
			for b := range in {
				for j := range b.orders {
					s.count(&b.orders[j], p.wants(&b.orders[j]), &b.attempts[i][j])
				}
				out <- b
			}
			return nil
		})
	}
	group.Go(func() error {
		for b := range counted {
			if err := p.finish(b, visit); err != nil {
				return err
			}
			b.orders = b.orders[:0]
			free <- b
		}
		return nil
	})
	return group.Wait()
}

func (p Plan) wants(past *Past) bool { return !past.CreatedAt.Before(p.From) }

func newBatch(scorers []*scorer) *batch {
	b := &batch{}
	for _, s := range scorers {
		attempts := make([]attempt, batchOrders)
		for i := range attempts {
			attempts[i].values = make([]order.Value, len(s.set.Windows()))
		}
		b.attempts = append(b.attempts, attempts)
	}
	return b
}

func (p Plan) read(ctx context.Context, scorers []*scorer, free <-chan *batch, out chan<- *batch) error {
	var starts []time.Time
	for _, s := range scorers {
		starts = append(starts, s.earliest(p.From, p.AllHistory))
	}
	b := <-free
	err := p.Source(ctx, slices.MinFunc(starts, time.Time.Compare), cmp.Or(p.To, Never), func(past Past) error {
		if b.orders = append(b.orders, past); len(b.orders) < batchOrders {
			return nil
		}
		out <- b
		select {
		case b = <-free:
		case <-ctx.Done():
		}
		return ctx.Err()
	})
	if err == nil {
		out <- b
	}
	return err
}

func (p Plan) finish(b *batch, visit func(*Trial) error) error {
	silentUntil := p.AsOf.Add(-p.Rules.GenuineAfter)
	var t Trial
	for i := range b.orders {
		past, a := &b.orders[i], &b.attempts[0][i]
		if !p.wants(past) {
			continue
		}
		t = Trial{ID: past.ID, CreatedAt: past.CreatedAt, Truth: past.truth(silentUntil), Decision: a.decide(p.Rules)}
		if a.facts.BaseAmount.Kind == order.Number {
			t.Amount = &a.facts.BaseAmount.Number
		}
		if p.Against != nil {
			t.Against = b.attempts[1][i].decide(p.Against).Verdict
		}
		if err := visit(&t); err != nil {
			return err
		}
	}
	if p.Progress != nil {
		p.Progress(len(b.orders))
	}
	return nil
}
