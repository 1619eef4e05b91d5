package backtest

import (
	"context"
	"errors"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"sluice/handlers/order"
	"sluice/handlers/scoring/engine"
)

const (
	maxBatchesInFlight = 8
	// A batch has up to batchOrders, and fewer if they or their decisions may pass batchBytes.
	batchOrders = 512
	batchBytes  = 4 << 20
	valueBytes  = 80
)

var errWindowsFull = errors.New("the windows do not fit in one pass")

// batch is some orders on their way through the stages.
type batch struct {
	orders []Past
	scored [][]engine.Order // by set of rules
}

// replayAtOnce holds all windows in memory. Reading, the windows of each set of rules and the visits run side by side.
func (p Plan) replayAtOnce(ctx context.Context, visit func(*Trial) error) error {
	// Each channel has room for every batch, so only taking a free one can block.
	free, read := make(chan *batch, maxBatchesInFlight), make(chan *batch, maxBatchesInFlight)
	for range maxBatchesInFlight {
		free <- p.newBatch()
	}
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		defer close(read)
		return p.readBatches(ctx, free, read)
	})
	var windowBytes atomic.Int64
	counted := read
	for i, set := range p.sets() {
		s := newScorer(set, slotsByEntity(set))
		in := counted
		out := make(chan *batch, maxBatchesInFlight)
		counted = out
		group.Go(func() error {
			defer close(out)
			for b := range in {
				before := s.memory.Bytes()
				scored := b.scored[i][:len(b.orders)]
				for j := range scored {
					scored[j] = engine.NewOrder(set, b.orders[j].Hashed, scored[j].Values)
				}
				s.score(b.orders, scored, p.wants)
				if windowBytes.Add(int64(s.memory.Bytes()-before)) > p.MemoryLimit {
					return errWindowsFull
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

// newBatch sizes a batch. It estimates that a decision holds every feature twice, and that a quarter of the rules read them all.
func (p Plan) newBatch() *batch {
	values := 0
	for _, set := range p.sets() {
		values += (len(set.FeatureNames()) + 1) * (2 + len(set.Rules())/4)
	}
	size := min(max(1, batchBytes/(values*valueBytes)), batchOrders)
	b := &batch{orders: make([]Past, 0, size)}
	for _, set := range p.sets() {
		scored := make([]engine.Order, size)
		for i := range scored {
			scored[i].Values = make([]order.Value, len(set.Windows()))
		}
		b.scored = append(b.scored, scored)
	}
	return b
}

func (p Plan) readBatches(ctx context.Context, free <-chan *batch, out chan<- *batch) error {
	b, size := <-free, 0
	var encoded []byte
	err := p.readSource(ctx, func(past Past) error {
		b.orders = append(b.orders, past)
		encoded = past.AppendJSON(encoded[:0])
		size += len(encoded)
		if len(b.orders) < cap(b.orders) && size < batchBytes {
			return nil
		}
		size = 0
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
	var t Trial
	for i := range b.orders {
		past := &b.orders[i]
		if !p.wants(past) {
			continue
		}
		t = p.trial(past, &b.scored[0][i])
		if p.Against != nil {
			t.Against = b.scored[1][i].Decision(p.Against).Verdict
		}
		if err := visit(&t); err != nil {
			return err
		}
	}
	p.Progress(len(b.orders))
	return nil
}
