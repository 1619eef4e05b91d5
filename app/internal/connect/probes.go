package connect

import (
	"context"
	"fmt"
	"sync"
	"time"

	"sluice/middleware/fault"
)

const probeTimeout = 2 * time.Second

// Probes has a health check for each server, by its name.
type Probes map[string]func(context.Context) error

// Probes returns the checks of Kafka, PostgreSQL and Redis. Kafka is asked about the given topic.
func (c Clients) Probes(topic string) Probes {
	return Probes{
		fault.Kafka:    func(ctx context.Context) error { return c.Admin.Probe(ctx, topic) },
		fault.Postgres: c.probePostgres,
		fault.Redis:    c.probeRedis,
	}
}

// Down probes all servers at once, and returns the error of each that fails.
func (p Probes) Down(ctx context.Context) map[string]error {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	var mu sync.Mutex
	var wg sync.WaitGroup
	down := map[string]error{}
	for server, probe := range p {
		wg.Go(func() {
			if err := probe(ctx); err != nil {
				mu.Lock()
				defer mu.Unlock()
				down[server] = err
			}
		})
	}
	wg.Wait()
	return down
}

// Healthy returns the error of a server that is down, or nil if all are up.
func (p Probes) Healthy(ctx context.Context) error {
	for server, err := range p.Down(ctx) {
		return fmt.Errorf("%s: %w", server, err)
	}
	return nil
}
