package simulator

import (
	"context"
	"crypto/rand"
	"errors"
	"io"
	"math"
	"strings"
	"time"

	"github.com/schollz/progressbar/v3"

	"sluice/app/client"
)

const (
	// maxBatch limits the orders in flight, so that real ones are not delayed.
	maxBatch = 1000
	// tick is the shortest pause, so that a high rate is sent as batches.
	tick = 20 * time.Millisecond
)

// Options say what to send.
type Options struct {
	// Rate is in orders a second. Zero is as fast as Sluice gives verdicts.
	Rate int
	// Count includes the shoppers' earlier orders. Zero is until the context ends.
	Count int
	Seed  uint64
	// Progress, if set, is where a progress bar is drawn.
	Progress io.Writer
}

// Run sends made-up orders and waits for their verdicts. The report covers
// those that got one, also when there is an error.
func Run(ctx context.Context, c client.Client, o Options) (Report, error) {
	if o.Rate < 0 || o.Count < 0 {
		return Report{}, errors.New("the rate and the count must be zero or more")
	}
	// Each run has a new name. Otherwise a second run would look like the same people ordering again at once.
	run := strings.ToLower(rand.Text()[:8])
	generator := NewGenerator(Config{Seed: o.Seed, Run: run})
	counts := newTally(o.Seed, run)
	bar := newBar(o)
	start := time.Now()

	var err error
	for sent := 0; err == nil && (o.Count == 0 || sent < o.Count); {
		var size int
		size, err = o.due(ctx, start, sent)
		if err != nil {
			break
		}
		batch := make([]Sample, size)
		for i := range batch {
			batch[i] = generator.Next()
		}
		err = deliver(ctx, c, batch, counts)
		sent += size
		_ = bar.Set(counts.Orders) // a broken terminal is no reason to stop
	}
	_ = bar.Clear()
	if o.Count == 0 && ctx.Err() != nil {
		err = nil // cancellation is how an endless run ends
	}
	return counts.report(time.Since(start)), err
}

// due waits until the next order's time, and returns how many to send by then.
func (o Options) due(ctx context.Context, start time.Time, sent int) (int, error) {
	size := maxBatch
	if o.Count > 0 {
		size = min(size, o.Count-sent)
	}
	if o.Rate == 0 {
		return size, ctx.Err()
	}
	next := start.Add(time.Duration(float64(sent) / float64(o.Rate) * float64(time.Second)))
	if wait := time.Until(next); wait > 0 {
		if err := sleep(ctx, max(wait, tick)); err != nil {
			return 0, err
		}
	}
	behind := time.Since(next).Seconds() * float64(o.Rate)
	return int(math.Min(float64(size), 1+behind)), ctx.Err()
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(d):
		return nil
	}
}

func newBar(o Options) *progressbar.ProgressBar {
	total := o.Count
	if total == 0 {
		total = -1 // a spinner
	}
	if o.Progress == nil {
		o.Progress = io.Discard
	}
	return progressbar.NewOptions(total,
		progressbar.OptionSetWriter(o.Progress),
		progressbar.OptionSetDescription("simulating"),
		progressbar.OptionSetItsString("orders"),
		progressbar.OptionShowCount(),
		progressbar.OptionShowIts(),
		progressbar.OptionClearOnFinish(),
		progressbar.OptionSetSpinnerChangeInterval(0), // no goroutine to outlive the run
		progressbar.OptionThrottle(100*time.Millisecond),
	)
}
