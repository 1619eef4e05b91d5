package main

import (
	"time"

	"sluice/app/simulator"
	"sluice/handlers/order"
)

// The index of entities is divided into periods of event time. Every generated
// order is dated from one fixed day, two thirds into a period, so that stored
// orders can fill that same period before it.
const (
	indexPeriod = 32 * 24 * time.Hour
	storedSpan  = indexPeriod * 2 / 3
	// usualStep is the event time between two shoppers' orders.
	usualStep = 2 * time.Second
)

var (
	periodStart    = time.Date(2025, 1, 1, 0, 0, 0, 0, time.UTC).Truncate(indexPeriod)
	firstOrderTime = periodStart.Add(storedSpan)
)

// source is an endless stream of orders, each with every entity.
type source func() simulator.Sample

// shoppers returns the orders of sluice simulate. Streams with different tags share no entity but the merchants.
func (b *bench) shoppers(tag string) source {
	now := firstOrderTime
	generator := simulator.NewGenerator(simulator.Config{Seed: b.Seed, Run: tag, Currency: "USD", Clock: func() time.Time {
		now = now.Add(usualStep)
		return now
	}})
	return source(generator.Next).with(func(o *order.Order) { o.ID = order.NewID() })
}

func (s source) with(change func(*order.Order)) source {
	return func() simulator.Sample {
		sample := s()
		change(&sample.Order)
		return sample
	}
}

// paced dates each order a step after the last, and makes none of them history.
func (s source) paced(at time.Time, step time.Duration) source {
	return s.with(func(o *order.Order) {
		at = at.Add(step)
		o.CreatedAt, o.History = at.Truncate(time.Microsecond), false
	})
}

func (b *bench) liveShoppers() source { return b.shoppers("a").paced(firstOrderTime, usualStep) }

func (b *bench) oneCustomersOrders() source {
	return b.liveShoppers().with(func(o *order.Order) { o.Customer = busyCustomer })
}

// recentOrders returns n live orders that end now. They are for rows that need confirmed orders,
// as the built-in rules send an order to review if it arrives more than a day after its date.
func (b *bench) recentOrders(n int) []simulator.Sample {
	step := min(usualStep, 20*time.Hour/time.Duration(n))
	return b.shoppers("a").paced(time.Now().Add(-time.Duration(n)*step), step).take(n)
}

func (s source) take(n int) []simulator.Sample {
	orders := make([]simulator.Sample, n)
	for i := range orders {
		orders[i] = s()
	}
	return orders
}

// workload is a kind of backlog.
type workload struct {
	name  string
	first func(b *bench, n int) ([]simulator.Sample, error)
}

var (
	generated = workload{"generated", func(b *bench, n int) ([]simulator.Sample, error) {
		return b.shoppers("a").take(n), nil
	}}
	handbook = workload{"handbook", func(b *bench, n int) ([]simulator.Sample, error) {
		return readHandbook(b.Handbook, n)
	}}
	oneCustomer = workload{"one customer", func(b *bench, n int) ([]simulator.Sample, error) {
		return b.oneCustomersOrders().take(n), nil
	}}
)
