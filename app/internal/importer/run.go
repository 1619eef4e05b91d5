package importer

import (
	"cmp"
	"context"
	"hash/maphash"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"sluice/app/client"
)

// A live order queues behind at most senders × batchRows imported ones. While
// one sender waits for its verdicts, the others go on sending.
const (
	senders    = 4
	batchRows  = 1000
	batchBytes = 4 << 20

	defaultRetryTimeout = 5 * time.Minute
)

// run is the state that the senders of one import share.
type run struct {
	client       client.Client
	retryTimeout time.Duration
	progress     Progress
	// reached is set once a call has got through to the server.
	reached atomic.Bool

	mu      sync.Mutex
	report  *Report
	owners  map[string]owner
	settled sync.Cond
	// lastReason is why the server last said that it scores nothing.
	lastReason string
}

// owner is the sender that holds pending rows with one id.
type owner struct{ sender, rows int }

func newRun(c client.Client, opts Options, report *Report, rows int) *run {
	r := &run{
		client:       c,
		retryTimeout: cmp.Or(opts.Patience, defaultRetryTimeout),
		progress:     NewProgress(opts.Progress, "Importing", rows),
		report:       report,
		owners:       map[string]owner{},
	}
	r.settled.L = &r.mu
	return r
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

	group, ctx := errgroup.WithContext(ctx)
	var queues [senders]chan Row
	for i := range queues {
		// Short queues keep the senders close together in event time.
		queues[i] = make(chan Row, batchRows)
		group.Go(func() error { return r.drain(ctx, queues[i]) })
	}
	group.Go(func() error { return r.dispatch(ctx, rows, queues) })
	err = group.Wait()
	rows.Report.sort()
	return rows.Report, err
}

// dispatch gives all rows of a customer to one sender, which keeps their order.
func (r *run) dispatch(ctx context.Context, rows *Rows, queues [senders]chan Row) error {
	defer func() {
		for _, queue := range queues {
			close(queue)
		}
	}()
	defer context.AfterFunc(ctx, func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.settled.Broadcast()
	})()
	seed := maphash.MakeSeed()
	for row := range rows.All() {
		sender := int(maphash.String(seed, strings.ToLower(row.Customer)) % senders)
		r.claim(ctx, row.ID, sender)
		select {
		case queues[sender] <- row:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

// claim waits while another sender holds the same id, so that of two rows in
// conflict it is always the later that is refused.
func (r *run) claim(ctx context.Context, id string, sender int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for r.owners[id].rows > 0 && r.owners[id].sender != sender && ctx.Err() == nil {
		r.settled.Wait()
	}
	r.owners[id] = owner{sender, r.owners[id].rows + 1}
}

// release undoes claim. The caller holds mu.
func (r *run) release(id string) {
	if o := r.owners[id]; o.rows > 1 {
		r.owners[id] = owner{o.sender, o.rows - 1}
	} else {
		delete(r.owners, id)
	}
}

// drain sends whatever is queued, and waits until that is stored or refused before it takes more.
func (r *run) drain(ctx context.Context, queue <-chan Row) error {
	for first := range queue {
		batch, size := []pendingRow{{Row: first}}, len(first.JSON)
		for len(queue) > 0 && len(batch) < batchRows && size < batchBytes {
			row := <-queue
			batch = append(batch, pendingRow{Row: row})
			size = size + len(row.JSON)
		}
		if err := r.labelAhead(ctx, batch); err != nil {
			return err
		}
		if err := r.deliver(ctx, batch); err != nil {
			return err
		}
	}
	return nil
}
