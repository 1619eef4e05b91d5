package simulator

import (
	"time"

	"github.com/quagmt/udecimal"

	"sluice/handlers/order"
)

const (
	day = 24 * time.Hour
	// minOrderGap is the least event time between a shopper's orders. A regular who is picked sooner
	// is replaced by a new shopper, so that a high sending rate alone fires no velocity rule.
	minOrderGap = 6 * time.Hour
)

var (
	countries = []string{"US", "US", "US", "US", "GB", "DE", "FR", "CA", "BR", "JP"}
	merchants = []string{"main-store", "main-store", "main-store", "outlet", "mobile-app", "marketplace"}
	products  = []string{
		"Mechanical Keyboard", "Desk Lamp", "Backpack", "Running Shoes", "Coffee Grinder", "Headphones", "Rain Jacket", "Board Game",
	}
)

// shopper is someone's entities and habits.
type shopper struct {
	customer, email, card, device, ip string
	country, merchant                 string
	usualCents                        int
	last                              time.Time
}

// office is an address that several shoppers share.
type office struct {
	ip    string
	desks int // still free
}

func (g *Generator) newShopper() *shopper {
	customer := g.names.next("cus")
	return &shopper{
		customer:   customer,
		email:      customer + "@example.com",
		card:       g.names.next("tok"),
		device:     g.names.next("dev"),
		ip:         g.names.address(),
		country:    pick(g, countries),
		merchant:   pick(g, merchants),
		usualCents: 1500 + g.between(0, 120)*g.between(0, 120), // most spend little
	}
}

func (g *Generator) ordinary(now time.Time) Sample {
	slot := &g.regulars[g.random.IntN(len(g.regulars))]
	s := *slot
	if s == nil || now.Sub(s.last) < minOrderGap {
		s = g.newcomer(now)
		if *slot == nil {
			*slot = s
		}
	}
	s.last = now
	// Honest shoppers sometimes look like thieves. Without that, the report would show no false positives.
	if g.chance(4) {
		s.device = g.names.next("dev")
	}
	if g.chance(2) {
		s.card = g.names.next("tok")
	}
	cents := g.typicalCents(s)
	if g.chance(2) {
		cents *= g.between(3, 6)
	}
	sample := g.purchase(Ordinary, s, pick(g, products), cents)
	if g.chance(10) {
		sample.Order.Quantity = 2
	}
	return sample
}

func (g *Generator) newcomer(now time.Time) *shopper {
	s := g.newShopper()
	if g.chance(10) {
		g.addHistory(s, now)
	}
	if g.chance(10) {
		if g.office.desks == 0 {
			g.office = office{ip: s.ip, desks: g.between(2, 8)}
		}
		s.ip = g.office.ip
		g.office.desks--
	}
	return s
}

// addHistory queues a few earlier orders, from which Sluice learns the shopper's habits.
func (g *Generator) addHistory(s *shopper, now time.Time) {
	for weeks := g.between(2, 4); weeks > 0; weeks-- {
		sample := g.purchase(Ordinary, s, pick(g, products), g.typicalCents(s))
		s.last = now.Add(-time.Duration(weeks)*7*day + time.Duration(g.between(0, 5*24*60))*time.Minute)
		sample.Order.History, sample.Order.CreatedAt = true, s.last
		g.ready = append(g.ready, sample)
	}
}

func (g *Generator) typicalCents(s *shopper) int { return s.usualCents * g.between(60, 140) / 100 }

func (g *Generator) purchase(kind Kind, s *shopper, product string, cents int) Sample {
	return Sample{Kind: kind, Order: order.Order{
		Customer: s.customer, Email: s.email, Card: s.card, Device: s.device, IP: s.ip,
		Country: s.country, Merchant: s.merchant, Product: product, Quantity: 1,
		Price:    order.Decimal{Decimal: udecimal.MustFromInt64(int64(cents), 2).Trunc(g.decimals)},
		Currency: g.config.Currency, Status: order.Placed, TimeGiven: true,
	}}
}
