package payment

import (
	"sync"
)

// customers tracks whose first calls are in flight, so that a customer's calls stay in order from one batch to the next.
type customers struct {
	mu sync.Mutex
	// busy has the customers whose calls are being made in order. Each channel is closed when that ends.
	busy map[string]chan struct{}
	// slow counts each customer's calls that nothing waits for any more.
	slow map[string]int
	// unlocked is nil unless nextUnlock has been called since the last unlock.
	unlocked chan struct{}
}

func newCustomers() *customers {
	return &customers{busy: map[string]chan struct{}{}, slow: map[string]int{}}
}

// lock waits until the customer is not busy, and makes it so.
func (c *customers) lock(customer string) {
	for {
		c.mu.Lock()
		idle := c.busy[customer]
		if idle == nil {
			c.busy[customer] = make(chan struct{})
			c.mu.Unlock()
			return
		}
		c.mu.Unlock()
		<-idle
	}
}

func (c *customers) unlock(customer string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	close(c.busy[customer])
	delete(c.busy, customer)
	if c.unlocked != nil {
		close(c.unlocked)
		c.unlocked = nil
	}
}

func (c *customers) isBusy(customer string) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.busy[customer] != nil
}

// nextUnlock returns a channel that is closed when some customer is next unlocked.
func (c *customers) nextUnlock() <-chan struct{} {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.unlocked == nil {
		c.unlocked = make(chan struct{})
	}
	return c.unlocked
}

func (c *customers) addSlow(customer string, calls int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.slow[customer] += calls
	if c.slow[customer] == 0 {
		delete(c.slow, customer)
	}
}

func (c *customers) isSlow(customer string) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.slow[customer] > 0
}
