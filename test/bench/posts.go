package main

import (
	"context"
	"fmt"
	"math"
	"net/http"
	"slices"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"golang.org/x/sync/errgroup"

	"sluice/app/simulator"
)

// startFunc starts the processes that take orders over HTTP in an open turn.
type startFunc func(context.Context, *turn) error

func startAPI(ctx context.Context, t *turn) error { return t.serveAPI(ctx, "ingest", "--roles=api") }

func startAllRoles(ctx context.Context, t *turn) error { return t.serveAPI(ctx, "ingest") }

// startWorkerAndAPI runs the API in one process, and the other roles in another.
func startWorkerAndAPI(ctx context.Context, t *turn) error {
	if err := t.serve("--roles=score,dead-letters,notify,audit"); err != nil {
		return err
	}
	if err := t.last().AwaitReady(ctx); err != nil {
		return err
	}
	return startAPI(ctx, t)
}

func startBareEndpoint(ctx context.Context, t *turn) error {
	if err := t.runBaseline("endpoint"); err != nil {
		return err
	}
	t.api.URL = t.last().URL
	return t.last().AwaitReady(ctx)
}

func startPlain(ctx context.Context, t *turn) error {
	if err := startBareEndpoint(ctx, t); err != nil {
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

// postedOrder is an order as a checkout sends it.
type postedOrder struct {
	Customer string         `json:"customer"`
	Product  string         `json:"product"`
	Quantity int64          `json:"quantity"`
	Price    jsontext.Value `json:"price"`
	Currency string         `json:"currency"`
	Merchant string         `json:"merchant"`
	Card     string         `json:"card"`
	Email    string         `json:"email"`
	IP       string         `json:"ip"`
	Device   string         `json:"device"`
	Country  string         `json:"country"`
}

// encodeBodies returns request bodies in JSON Lines, each with perBody orders.
func encodeBodies(orders []simulator.Sample, perBody int) (bodies [][]byte, err error) {
	for chunk := range slices.Chunk(orders, perBody) {
		var body []byte
		for _, sample := range chunk {
			o := sample.Order
			line, err := json.Marshal(postedOrder{
				Customer: o.Customer, Product: o.Product, Quantity: o.Quantity, Price: o.Price.AppendJSON(nil), Currency: o.Currency,
				Merchant: o.Merchant, Card: o.Card, Email: o.Email, IP: o.IP, Device: o.Device, Country: o.Country,
			})
			if err != nil {
				return nil, err
			}
			body = append(body, line...)
			body = append(body, '\n')
		}
		bodies = append(bodies, body)
	}
	return bodies, nil
}

// openForLoad opens a turn with the processes started and warmed up, and returns the load's bodies.
// They have no id or time, so one that is sent again is another order.
func (t *turn) openForLoad(ctx context.Context, start startFunc, l load) ([][]byte, error) {
	bodies, err := fixture(t.bench, l.path, func() ([][]byte, error) {
		return encodeBodies(t.shoppers("a").take(t.Orders/l.orders*l.orders), l.orders)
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

// openPipeline is openForLoad for single posts that get stored. It also waits for the warm-up's rows.
func (t *turn) openPipeline(ctx context.Context, start startFunc) ([][]byte, error) {
	bodies, err := t.openForLoad(ctx, start, singles)
	if err != nil {
		return nil, err
	}
	return bodies, t.await(ctx, 0)
}

// postForOneTurn posts for the length of a turn, and returns how many orders were accepted.
// inFlight is an optional semaphore, which each request acquires first.
func (t *turn) postForOneTurn(ctx context.Context, l load, bodies [][]byte, inFlight chan<- struct{}) (int, error) {
	var sent atomic.Int64
	end := time.Now().Add(t.Turn)
	err := t.callers(ctx, l.connections, l.path, func(ctx context.Context, c *caller) (err error) {
		for err == nil && time.Now().Before(end) {
			if inFlight != nil {
				select {
				case inFlight <- struct{}{}:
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

// accept times posts until Kafka has them, with no worker running.
func accept(start startFunc, l load) turnFunc {
	return func(ctx context.Context, t *turn) (result, error) {
		bodies, err := t.openForLoad(ctx, start, l)
		if err != nil {
			return result{}, err
		}
		clock := t.startClock()
		accepted, err := t.postForOneTurn(ctx, l, bodies, nil)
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
func sustain(start startFunc) turnFunc {
	return func(ctx context.Context, t *turn) (result, error) {
		bodies, err := t.openPipeline(ctx, start)
		if err != nil {
			return result{}, err
		}
		var accepted atomic.Int64
		accepted.Store(math.MaxInt64) // until the last is answered
		inFlight := make(chan struct{}, maxLag)
		clock := t.startClock()
		both, running := errgroup.WithContext(ctx)
		both.Go(func() error {
			n, err := t.postForOneTurn(running, singles, bodies, inFlight)
			accepted.Store(int64(n))
			return err
		})
		both.Go(func() error {
			freed := 0
			_, err := t.until(running, func(done int) bool {
				for ; freed < done && len(inFlight) > 0; freed++ {
					<-inFlight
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
