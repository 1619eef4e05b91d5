package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"sluice/handlers/order"
)

const (
	busyCustomer = "the-customer"
	ordersAhead  = 20_000
	largestBatch = 10_000
)

// behindOneCustomer times the verdict of an order that follows another customer's burst on the same partition.
func behindOneCustomer(ctx context.Context, t *turn) (result, error) {
	burst, err := encodeBodies(t.oneCustomersOrders().take(ordersAhead), largestBatch)
	if err != nil {
		return result{}, err
	}
	partition := t.partitionOf(busyCustomer)
	neighbour := t.shoppers("b").with(func(o *order.Order) { o.Customer = t.customerOn(partition) })
	last, err := encodeBodies(neighbour.take(1), 1)
	if err != nil {
		return result{}, err
	}
	if _, err := t.openPipeline(ctx, startAllRoles); err != nil {
		return result{}, err
	}
	before, err := t.endOffset(ctx, partition)
	if err != nil {
		return result{}, err
	}

	clock := t.startClock()
	err = t.callers(ctx, 1, "/orders/batch", func(_ context.Context, c *caller) error {
		for _, body := range burst {
			if err := c.post("Prefer: return=minimal\r\n", body, http.StatusOK); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return result{}, err
	}
	delay, err := t.timeVerdict(ctx, last[0])
	if err != nil {
		return result{}, err
	}
	after, err := t.endOffset(ctx, partition)
	if err != nil {
		return result{}, err
	}
	if after-before <= ordersAhead {
		return result{}, fmt.Errorf("only %d of %d orders went to partition %d", after-before, ordersAhead+1, partition)
	}
	r, err := t.finish(ctx, clock, 0, ordersAhead+1)
	r.elapsed = delay
	return r, err
}

// timeVerdict posts an order and waits for its verdict. If a wait ends without one, it posts the same order again.
func (t *turn) timeVerdict(ctx context.Context, body []byte) (time.Duration, error) {
	const maxWaits = 10
	id := rand.Text()
	body = appendWithID(nil, id, body)
	start := time.Now()
	for range maxWaits {
		var status int
		err := t.callers(ctx, 1, "/orders", func(_ context.Context, c *caller) (err error) {
			status, err = c.send(preferWait, body)
			if err != nil || status == http.StatusAccepted {
				return err
			}
			return checkVerdict(c.reply.Bytes(), id)
		})
		if err != nil || status == http.StatusCreated {
			return time.Since(start), err
		}
	}
	return 0, errors.New("the order got no verdict")
}

// partitionOf uses Java's default partitioner, as Sluice does.
func (t *turn) partitionOf(customer string) int32 {
	partitioner := kgo.StickyKeyPartitioner(nil).ForTopic(t.ordersTopic)
	return int32(partitioner.Partition(&kgo.Record{Key: []byte(customer)}, int(t.partitions)))
}

// customerOn returns a customer whose orders go to the partition.
func (t *turn) customerOn(partition int32) string {
	for i := 0; ; i++ {
		customer := fmt.Sprint("neighbour-", i)
		if t.partitionOf(customer) == partition {
			return customer
		}
	}
}

func (t *turn) endOffset(ctx context.Context, partition int32) (int64, error) {
	ends, err := t.admin.ListEndOffsets(ctx, t.ordersTopic)
	return ends[t.ordersTopic][partition].Offset, errors.Join(err, ends.Error())
}
