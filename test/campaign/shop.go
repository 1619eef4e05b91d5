//go:build unix

package main

import (
	"fmt"
	"math/rand/v2"
	"time"

	"sluice/test/campaign/audit"
)

const (
	customerCount = 2000
	addressCount  = 250
	maxBatch      = 200
)

// shop makes up the orders, and enters each in the log.
type shop struct {
	random *rand.Rand
	opened time.Time
	log    audit.Log

	unlabelled []string      // ids that were given since the last feedback
	labels     []audit.Label // the latest of each order, to correct
	blocked    []string
}

func newShop(random *rand.Rand, opened time.Time) *shop { return &shop{random: random, opened: opened} }

// body is an order as it is sent.
type body struct {
	ID        string    `json:"id,omitzero"`
	Product   string    `json:"product"`
	Customer  string    `json:"customer"`
	IP        string    `json:"ip,omitzero"`
	Price     int64     `json:"price"`
	CreatedAt time.Time `json:"created_at,omitzero"`
}

type item struct {
	body
	entry *audit.Order
}

// request is one post, with all its retries.
type request struct {
	items []*item
	batch bool
	key   string
	wait  bool
	// again has it sent once more after it is accepted.
	again bool
	api   int // which one to try first
}

func (s *shop) oneIn(n int) bool { return s.random.IntN(n) == 0 }

// order leaves the time to Sluice, unless there is an address: those orders are all late.
func (s *shop) order(customer, ip string) *item {
	b := body{Product: fmt.Sprint("order-", len(s.log.Orders)), Customer: customer, IP: ip, Price: 1 + s.random.Int64N(100)}
	if ip != "" {
		b.CreatedAt = s.opened
	}
	entry := &audit.Order{Product: b.Product, Customer: customer, IP: ip, Price: b.Price}
	s.log.Orders = append(s.log.Orders, entry)
	return &item{b, entry}
}

func customer(n int) string { return fmt.Sprint("customer-", n) }

func prober(n int) string { return fmt.Sprint("prober-", n) }

func address(n int) string { return fmt.Sprint("203.0.113.", n) }

func (s *shop) anyOrder() *item {
	var ip string
	switch n := s.random.IntN(10); {
	case n < 1:
		ip = address(0) // every worker is always busy with this one
	case n < 7:
		ip = address(s.random.IntN(addressCount))
	}
	return s.order(customer(s.random.IntN(customerCount)), ip)
}

// requests spreads orders over single posts and batches. Two in five have ids, two a key, and one neither.
func (s *shop) requests(orders int) (all []*request) {
	for orders > 0 {
		r, size := &request{batch: s.oneIn(6), wait: s.oneIn(5), api: s.random.IntN(2)}, 1
		if r.batch {
			size = min(orders, 1+s.random.IntN(maxBatch))
		}
		for range size {
			r.items = append(r.items, s.anyOrder())
		}
		switch s.random.IntN(5) {
		case 0, 1:
			r.giveIDs()
			s.unlabelled = append(s.unlabelled, r.items[0].ID)
		case 2, 3:
			r.key = "key-" + r.items[0].Product
		}
		r.again = s.oneIn(10)
		all, orders = append(all, r), orders-size
	}
	return all
}

func (r *request) giveIDs() {
	for _, it := range r.items {
		it.ID = it.Product
	}
}

// probes has one order for each customer and each address.
func (s *shop) probes() *request {
	r := &request{batch: true}
	for n := range customerCount + conflictCustomers {
		r.items = append(r.items, s.order(customer(n), ""))
	}
	for n := range addressCount {
		r.items = append(r.items, s.order(prober(n), address(n)))
	}
	for _, it := range r.items {
		it.entry.Probe = true
	}
	r.giveIDs()
	return r
}
