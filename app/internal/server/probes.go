package server

import (
	"context"
	"fmt"
	"sync"
	"time"

	"sluice/middleware/fault"
)

const probeTimeout = 2 * time.Second

type probes map[string]func(context.Context) error

func (c clients) probes(topics ...string) probes {
	return probes{
		fault.Kafka:    func(ctx context.Context) error { return c.admin.Probe(ctx, topics...) },
		fault.Postgres: c.probePostgres,
		fault.Redis:    c.probeRedis,
	}
}

// probe asks all servers at once, and returns the error of each that fails.
func probe(ctx context.Context, servers probes) map[string]error {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	var mu sync.Mutex
	var asking sync.WaitGroup
	down := map[string]error{}
	for server, ask := range servers {
		asking.Go(func() {
			if err := ask(ctx); err != nil {
				mu.Lock()
				defer mu.Unlock()
				down[server] = err
			}
		})
	}
	asking.Wait()
	return down
}

func (a *App) probeAll(ctx context.Context) map[string]error {
	probes := a.probes(a.cfg.OrdersTopic)
	if a.runsLedger() {
		probes[fault.RabbitMQ] = a.cfg.rabbit().Probe
	}
	return probe(ctx, probes)
}

// healthy leaves out RabbitMQ, on which no message from Kafka depends.
func (a *App) healthy(ctx context.Context) error {
	for server, err := range probe(ctx, a.probes(a.cfg.OrdersTopic)) {
		return fmt.Errorf("%s: %w", server, err)
	}
	return nil
}
