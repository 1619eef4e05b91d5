// Package simulator makes up ordinary shoppers and attacks on them, sends their
// orders to Sluice, and reports what was caught.
package simulator

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/bojanz/currency"
	"github.com/go-json-experiment/json"

	"sluice/handlers/order"
)

// Kind is the truth about an order. It is never sent, so no rule can read it.
type Kind string

// The kinds.
const (
	Ordinary        Kind = "ordinary"
	CardTesting     Kind = "card-testing"
	AccountTakeover Kind = "account-takeover"
)

// Sample is one made-up order. One with History set is a shopper's earlier
// order, dated up to four weeks before the clock.
type Sample struct {
	Kind  Kind
	Order order.Order
}

// JSON returns the order as a caller sends it, over HTTP or to Kafka.
func (s *Sample) JSON() []byte {
	data, _ := json.Marshal(struct { // generated text is always valid
		*order.Order
		Status string `json:"status,omitempty"` // hides the order's, which callers may not send
	}{Order: &s.Order})
	return data
}

// Config shapes a Generator. The zero value works.
type Config struct {
	Seed uint64
	// Run is part of every id and entity, so that runs on one Sluice do not share
	// windows. It changes nothing else. Use letters and digits.
	Run string
	// Shoppers is how many regulars are remembered, which bounds memory. The default is 10,000.
	Shoppers int
	// Clock is called once for each order that is not history, and must not run
	// backwards. The default is time.Now.
	Clock func() time.Time
	// Currency is that of every order. Without one, orders take the rules' own,
	// and prices are whole, as that currency may have no decimals.
	Currency string
}

// Generator makes an endless stream of orders. It is not safe for concurrent use.
type Generator struct {
	config   Config
	random   *rand.Rand
	decimals uint8
	names    names
	regulars []*shopper
	office   office

	orders       int      // made so far
	ready        []Sample // go out before anything else
	attempts     []Sample // of card testers, which mix with other orders
	nextTesting  int
	nextTakeover int
}

// NewGenerator returns a Generator. One Config, with one sequence of times, gives one stream.
func NewGenerator(c Config) *Generator {
	if c.Clock == nil {
		c.Clock = time.Now
	}
	c.Run = cmp.Or(c.Run, "0")
	g := &Generator{
		config:   c,
		random:   rand.New(rand.NewPCG(c.Seed, 0x51c1ce)),
		names:    newNames(c.Run),
		regulars: make([]*shopper, cmp.Or(max(c.Shoppers, 0), 10_000)),
	}
	g.decimals, _ = currency.GetDigits(c.Currency)
	// Early, so that a short run sees both attacks.
	g.nextTakeover, g.nextTesting = g.between(5, 20), g.between(20, 40)
	return g
}

// Next returns the next order. Each customer's orders come oldest first.
func (g *Generator) Next() Sample {
	if len(g.ready) == 0 {
		g.enqueueNext(g.config.Clock().UTC().Truncate(time.Microsecond))
	}
	s := g.ready[0]
	g.ready = g.ready[1:]
	g.orders++
	s.Order.ID = fmt.Sprintf("sim-%s-%010d", g.config.Run, g.orders)
	return s
}

// enqueueNext adds one order at now to ready, after any history that it needs.
func (g *Generator) enqueueNext(now time.Time) {
	if g.orders >= g.nextTesting && len(g.attempts) == 0 {
		g.attempts = g.cardTesting()
		g.nextTesting = g.orders + g.between(200, 500)
	}
	var s Sample
	switch {
	case g.orders >= g.nextTakeover:
		s = g.takeover(now)
		g.nextTakeover = g.orders + g.between(50, 150)
	case len(g.attempts) > 0 && g.chance(50):
		s, g.attempts = g.attempts[0], g.attempts[1:]
	default:
		s = g.ordinary(now)
	}
	s.Order.CreatedAt = now
	g.ready = append(g.ready, s)
}

func (g *Generator) between(low, high int) int { return low + g.random.IntN(high-low+1) }

func (g *Generator) chance(percent int) bool { return g.random.IntN(100) < percent }

func pick[T any](g *Generator, from []T) T { return from[g.random.IntN(len(from))] }
