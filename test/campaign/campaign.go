//go:build unix

package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"time"

	"github.com/go-json-experiment/json"

	"sluice/test/campaign/audit"
)

// runTimeout only keeps a broken run from hanging.
const runTimeout = 2 * time.Minute

type campaign struct {
	options
	dir   string
	began time.Time

	faults  []*fault
	shop    *shop
	witness audit.Witness
}

func (c *campaign) logf(format string, args ...any) {
	fmt.Printf("%s [%5.1fs] %s\n", time.Now().Format(time.TimeOnly), time.Since(c.began).Seconds(), fmt.Sprintf(format, args...))
}

func (c *campaign) run(ctx context.Context) (err error) {
	c.faults = planFaults(rand.New(rand.NewPCG(c.Seed, 1)), c.Faults, c.Pace)
	c.shop = newShop(rand.New(rand.NewPCG(c.Seed, 2)), c.began)

	c.logf("building Sluice and starting the servers")
	program, err := build(c.dir, c.Plant)
	if err != nil {
		return err
	}
	s := new(system)
	defer func() { err = errors.Join(err, s.close()) }()
	if err := s.start(ctx, c.dir, program.With("SLUICE_PAYMENT_PROVIDER="+c.Provider)); err != nil {
		return err
	}
	if err := c.setUpPartners(ctx, s); err != nil {
		return err
	}
	evidence, err := c.exercise(ctx, s)
	if err != nil {
		s.dumpStacks()
		return errors.Join(err, c.save("client.json", c.shop.log))
	}
	s.partners.AddEvidence(&evidence)
	c.witness.AddEvidence(&evidence)
	report := audit.Judge(c.shop.log, evidence)
	report.JudgeSideEffects(evidence)
	c.print(report, evidence)
	if len(report.Findings) > 0 {
		err = errors.Join(errors.New("the audit failed"), c.save("findings.json", report.Findings))
	}
	err = errors.Join(err, s.stopSluice())
	if err != nil {
		return errors.Join(err, c.save("client.json", c.shop.log))
	}
	return nil
}

func (c *campaign) exercise(ctx context.Context, s *system) (e audit.Evidence, err error) {
	servers := s.servers()
	if err := servers.WatchRebuilds(ctx); err != nil {
		return e, err
	}
	client, err := newClient(s.ingestKey, s.adminKey, s.apiURLs(), s.kafka.Addrs())
	if err != nil {
		return e, err
	}
	defer client.close()
	if err := c.runFaults(ctx, s, client); err != nil {
		return e, err
	}
	c.logf("all orders are sent and all faults are over")
	if err := servers.Settle(ctx); err != nil {
		return e, err
	}
	c.logf("the backlog is drained; sending probes")
	if err := client.send(ctx, c.shop.probes()); err != nil {
		return e, err
	}
	if err := servers.Settle(ctx); err != nil {
		return e, err
	}
	ctx, cancel := context.WithTimeout(ctx, runTimeout)
	defer cancel()
	return servers.Gather(ctx)
}

func (c *campaign) save(name string, value any) error {
	data, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(c.dir, name), data, 0o600)
}
