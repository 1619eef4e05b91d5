package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"math"
	"net/http"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"sluice/test/bench/baseline"
)

// design starts what takes orders over HTTP in an open turn.
type design func(context.Context, *turn) error

func sluiceAPI(ctx context.Context, t *turn) error { return t.serveAPI(ctx, "ingest", "--roles=api") }

func wholeSluice(ctx context.Context, t *turn) error { return t.serveAPI(ctx, "ingest") }

func bareEndpoint(ctx context.Context, t *turn) error {
	if err := t.runBaseline("endpoint"); err != nil {
		return err
	}
	t.api.URL = t.last().URL
	return t.last().AwaitReady(ctx)
}

func plainDesign(ctx context.Context, t *turn) error {
	if err := bareEndpoint(ctx, t); err != nil {
		return err
	}
	return t.runBaseline("plain")
}

// load is a way to post orders.
type load struct {
	path                        string
	connections, orders, status int
}

var (
	singles = load{"/orders", 64, 1, http.StatusCreated}
	batches = load{"/orders/batch", 4, 1000, http.StatusOK}
)

// openFor opens a turn with the design running and warm, and returns the load's bodies.
// They have no id or time, so one that is sent again is another order.
func (t *turn) openFor(ctx context.Context, start design, l load) ([][]byte, error) {
	bodies, err := fixture(t.bench, l.path, func() (bodies [][]byte, err error) {
		for orders := range slices.Chunk(t.shoppers("a").take(t.Orders/l.orders*l.orders), l.orders) {
			var body bytes.Buffer
			for _, sample := range orders {
				o := sample.Order
				if err := json.NewEncoder(&body).Encode(baseline.Posted{
					Customer: o.Customer, Product: o.Product, Quantity: o.Quantity, Price: json.Number(o.Price.String()), Currency: o.Currency,
					Merchant: o.Merchant, Card: o.Card, Email: o.Email, IP: o.IP, Device: o.Device, Country: o.Country,
				}); err != nil {
					return nil, err
				}
			}
			bodies = append(bodies, body.Bytes())
		}
		return bodies, nil
	})
	if err != nil {
		return nil, err
	}
	if err := t.open(ctx); err != nil {
		return nil, err
	}
	if err := start(ctx, t); err != nil {
		return nil, err
	}
	return bodies, t.callers(ctx, 1, l.path, func(_ context.Context, c *caller) (err error) {
		for i := len(bodies) - 1; t.warmUps < warmUpOrders && err == nil; i-- {
			err = c.post("", bodies[i], l.status)
			t.warmUps += l.orders
		}
		return err
	})
}

// openThrough is openFor single posts to a design that stores them, once its consumer is at work.
func (t *turn) openThrough(ctx context.Context, start design) ([][]byte, error) {
	bodies, err := t.openFor(ctx, start, singles)
	if err != nil {
		return nil, err
	}
	return bodies, t.await(ctx, 0)
}

// flood posts for the length of a turn, and returns how many orders were accepted.
// Unless room is nil, each request first takes a place in it.
func (t *turn) flood(ctx context.Context, l load, bodies [][]byte, room chan<- struct{}) (int, error) {
	var sent atomic.Int64
	end := time.Now().Add(t.Turn)
	err := t.callers(ctx, l.connections, l.path, func(ctx context.Context, c *caller) (err error) {
		for err == nil && time.Now().Before(end) {
			if room != nil {
				select {
				case room <- struct{}{}:
				case <-ctx.Done():
					return ctx.Err()
				}
			}
			err = c.post("", bodies[int(sent.Add(1))%len(bodies)], l.status)
		}
		return err
	})
	return int(sent.Load()) * l.orders, err
}

// accept times the way into Kafka alone.
func accept(start design, l load) play {
	return func(ctx context.Context, t *turn) (result, error) {
		bodies, err := t.openFor(ctx, start, l)
		if err != nil {
			return result{}, err
		}
		clock := t.startClock()
		accepted, err := t.flood(ctx, l, bodies, nil)
		if err != nil {
			return result{}, err
		}
		r := clock.stop(accepted)
		records, err := t.published(ctx, t.ordersTopic)
		records -= t.warmUps
		if err == nil && records != accepted {
			err = fmt.Errorf("%d orders were accepted, but Kafka has %d", accepted, records)
		}
		return r, err
	}
}

// maxLag is how many posted orders may be unfinished, so that lag cannot grow.
const maxLag = 4000

// sustain times single posts from the first request to the last row.
func sustain(start design) play {
	return func(ctx context.Context, t *turn) (result, error) {
		bodies, err := t.openThrough(ctx, start)
		if err != nil {
			return result{}, err
		}
		var accepted atomic.Int64
		accepted.Store(math.MaxInt64) // until the last is answered
		room, clock := make(chan struct{}, maxLag), t.startClock()
		both, running := errgroup.WithContext(ctx)
		both.Go(func() error {
			n, err := t.flood(running, singles, bodies, room)
			accepted.Store(int64(n))
			return err
		})
		both.Go(func() error {
			freed := 0
			_, err := t.until(running, func(done int) bool {
				for ; freed < done && len(room) > 0; freed++ {
					<-room
				}
				return int64(done) >= accepted.Load()
			})
			return err
		})
		if err := both.Wait(); err != nil {
			return result{}, err
		}
		return t.finish(ctx, clock, 0, int(accepted.Load()))
	}
}
