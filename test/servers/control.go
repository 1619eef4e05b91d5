package servers

import (
	"errors"
	"sync"
)

// instance is one run of a server, from a start to a stop.
type instance interface {
	Stop() error
	Kill() error
	PID() int
}

// control takes a server down and brings it back. It is safe for concurrent use.
type control struct {
	launch func() (instance, error)

	mu      sync.Mutex
	running instance
}

// Start brings the server back on the same port and data, and waits until it answers.
func (c *control) Start() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.running != nil {
		return errors.New("the server is already running")
	}
	running, err := c.launch()
	if err == nil {
		c.running = running
	}
	return err
}

// Stop shuts the server down cleanly, if it is running.
func (c *control) Stop() error { return c.end(instance.Stop) }

// Kill crashes the server, if it is running.
func (c *control) Kill() error { return c.end(instance.Kill) }

func (c *control) end(how func(instance) error) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.running == nil {
		return nil
	}
	running := c.running
	c.running = nil
	return how(running)
}

// PID is the server's process id, or 0 while it is down. PostgreSQL works in
// children of that process, and miniredis runs inside the caller's.
func (c *control) PID() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.running == nil {
		return 0
	}
	return c.running.PID()
}
