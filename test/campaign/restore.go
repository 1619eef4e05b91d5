//go:build unix

package main

import (
	"context"
	"fmt"
	"net/url"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/cenkalti/backoff/v5"
	"golang.org/x/sync/errgroup"
)

// backup is a dump that was taken while orders and faults went on.
type backup struct {
	file string
	// repeats were first sent after it, and are sent again while scoring is held.
	repeats []*request
}

const maxRepeats = 50

func (b *backup) remember(r *request) {
	if b != nil && len(b.repeats) < maxRepeats && (r.key != "" || r.items[0].ID != "") {
		b.repeats = append(b.repeats, r)
	}
}

func (c *campaign) backUp(ctx context.Context, s *system) (*backup, error) {
	c.logf("    pg_dump")
	return backoff.Retry(ctx, func() (*backup, error) { // PostgreSQL may be down
		b := &backup{file: filepath.Join(c.dir, "sluice.dump")}
		return b, run(exec.CommandContext(ctx, "pg_dump", "--format=custom", "--compress=0", "--file="+b.file, s.postgres.URL()))
	}, backoff.WithBackOff(backoff.NewConstantBackOff(retryPause)), backoff.WithMaxElapsedTime(runTimeout))
}

// restore loses the database, and follows docs/operations/restore.md. Half of the orders are
// accepted and unread when it is lost, and the others come while scoring is held.
func (c *campaign) restore(ctx context.Context, s *system, client *client, b *backup, orders int) error {
	// What PostgreSQL alone holds is lost with it, so the audit could expect nothing of that.
	if err := s.servers().AwaitPublished(ctx); err != nil {
		return err
	}
	s.nodes[workerOnly].stop()
	s.nodes[both].stop()
	unread := c.shop.requests(orders / 2)
	for _, r := range unread {
		r.api, r.wait = 0, false
	}
	if err := client.sendAll(ctx, unread); err != nil {
		return err
	}
	s.stopAll()
	if err := c.witness.BeforeRestore(ctx, s.servers()); err != nil {
		return err
	}
	if err := s.replaceDatabase(ctx, b.file); err != nil {
		return err
	}

	if err := s.startAll(ctx, (*node).startHeld); err != nil {
		return err
	}
	if err := client.sendAll(ctx, append(b.repeats, c.shop.requests(orders-orders/2)...)); err != nil {
		return err
	}
	if err := client.sendFeedback(ctx, c.shop.feedback()); err != nil { // the repair must not undo it
		return err
	}
	if err := run(s.program.Command("verify", "--repair")); err != nil {
		return err
	}
	s.stopAll()
	for _, group := range []string{"payments", "order-payments", "notify", "notify-payments"} {
		_, err := backoff.Retry(ctx, func() (struct{}, error) { // a killed member may still be listed
			return struct{}{}, run(s.program.Command("groups", "seek", "order-processors."+group, "--to=start"))
		}, backoff.WithMaxElapsedTime(3*sessionTimeout))
		if err != nil {
			return err
		}
	}
	return s.startAll(ctx, (*node).start)
}

func (s *system) replaceDatabase(ctx context.Context, dump string) error {
	server, err := url.Parse(s.postgres.URL())
	if err != nil {
		return err
	}
	name := strings.TrimPrefix(server.Path, "/")
	server.Path = "template1"
	err = run(exec.CommandContext(ctx, "psql", server.String(), "-c", "DROP DATABASE "+name+" WITH (FORCE)", "-c", "CREATE DATABASE "+name))
	if err != nil {
		return err
	}
	return run(exec.CommandContext(ctx, "pg_restore", "--single-transaction", "--no-owner", "--dbname="+s.postgres.URL(), dump))
}

func (c *client) sendAll(ctx context.Context, requests []*request) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(maxRequests)
	for _, r := range requests {
		group.Go(func() error { return c.send(ctx, r) })
	}
	return group.Wait()
}

func run(cmd *exec.Cmd) error {
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s %s: %w\n%s", filepath.Base(cmd.Path), cmd.Args[1], err, out[max(0, len(out)-4000):])
	}
	return nil
}
