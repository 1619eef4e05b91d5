package importer

import (
	"cmp"
	"context"
	"iter"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"sluice/app/client"
	"sluice/handlers/feedback"
)

// While one batch is scored, the next is sent. A live order queues behind at most those two.
const (
	batchesInFlight = 2
	batchRows       = 1000
	batchBytes      = 4 << 20

	defaultRetryTimeout = 5 * time.Minute
)

// run is the state that the requests of one import share.
type run struct {
	client       client.Client
	retryTimeout time.Duration
	progress     Progress
	// reached is set once a call has got through to the server.
	reached atomic.Bool

	mu     sync.Mutex
	report *Report
	// acceptedLabels wait for labelAccepted.
	acceptedLabels []feedback.Label
	// lastReason is why the server last said that it scores nothing.
	lastReason string
}

func newRun(c client.Client, opts Options, report *Report, rows int) *run {
	return &run{
		client:       c,
		retryTimeout: cmp.Or(opts.Patience, defaultRetryTimeout),
		progress:     NewProgress(opts.Progress, "Importing", rows),
		report:       report,
	}
}

// Run imports the files, and returns when every row is stored or refused.
// Nothing is sent unless every file can be read. After an error the report
// says how far it got, and the same import can safely be run again.
func Run(ctx context.Context, c client.Client, opts Options) (Report, error) {
	rows, err := Load(ctx, opts)
	if err != nil {
		return Report{}, err
	}
	r := newRun(c, opts, &rows.Report, rows.Len())
	defer r.progress.Clear()

	err = r.sendInOrder(ctx, rows)
	rows.Report.sort()
	return rows.Report, err
}

// sendInOrder sends each batch once Kafka has the one before it. The server scores them in that order,
// so each row counts all the older ones, also those of other customers.
func (r *run) sendInOrder(ctx context.Context, rows *Rows) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(batchesInFlight)
	previous := make(chan struct{})
	close(previous)
	for batch := range batchesOf(rows) {
		turn, accepted := previous, make(chan struct{})
		previous = accepted
		group.Go(func() error {
			select {
			case <-turn:
			case <-ctx.Done():
				return ctx.Err()
			}
			if err := r.labelAhead(ctx, batch); err != nil {
				return err
			}
			letNextGo := sync.OnceFunc(func() { close(accepted) })
			if err := r.deliver(ctx, batch, letNextGo); err != nil {
				return err
			}
			letNextGo()
			return r.labelAccepted(ctx)
		})
		if ctx.Err() != nil {
			return cmp.Or(group.Wait(), context.Cause(ctx))
		}
	}
	return group.Wait()
}

func batchesOf(rows *Rows) iter.Seq[[]pendingRow] {
	return func(yield func([]pendingRow) bool) {
		var batch []pendingRow
		size := 0
		for row := range rows.All() {
			batch = append(batch, pendingRow{Row: row})
			size += len(row.JSON)
			if len(batch) < batchRows && size < batchBytes {
				continue
			}
			if !yield(batch) {
				return
			}
			batch, size = nil, 0
		}
		if batch != nil {
			yield(batch)
		}
	}
}
