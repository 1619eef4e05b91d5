package main

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"
)

// pageSizes are the two databases that pages are timed on.
func (o *options) pageSizes() [2]int { return [2]int{o.Stored * 6 / 100, o.Stored * 6 / 10} }

// prepare makes the templates that the chosen rows need.
func (b *bench) prepare(ctx context.Context) error {
	var sizes []int
	if b.wants("stored") {
		sizes = append(sizes, b.Stored/10, b.Stored)
	}
	if pages := b.pageSizes(); b.wants(pagesName) {
		sizes = append(sizes, pages[:]...)
	}
	for _, n := range sizes {
		if _, err := b.storedTemplate(ctx, n); err != nil {
			return err
		}
	}
	return nil
}

// dropLeftovers clears a kept folder of all but the templates for today's migrations.
func (b *bench) dropLeftovers(ctx context.Context) error {
	out, err := exec.CommandContext(ctx, "go", "list", "-f", "{{.Dir}}{{range .EmbedFiles}}\n{{.}}{{end}}", "sluice/migrations").Output()
	if err != nil {
		return fmt.Errorf("list the migrations: %w", err)
	}
	lines, hash := strings.Split(strings.TrimSpace(string(out)), "\n"), sha256.New()
	for _, name := range lines[1:] {
		text, err := os.ReadFile(filepath.Join(lines[0], name))
		if err != nil {
			return err
		}
		hash.Write(text)
	}
	b.templatePrefix = fmt.Sprintf("%sstored_%.4x_", namePrefix, hash.Sum(nil))

	var stale []string
	err = b.cluster.SelectContext(ctx, &stale, `SELECT datname FROM pg_database WHERE starts_with(datname, $1) AND NOT starts_with(datname, $2)`,
		namePrefix, b.templatePrefix)
	for _, name := range stale {
		err = errors.Join(err, b.dropDatabase(name))
	}
	return err
}

// storedTemplate returns a database of n orders, to be copied. It gets its name only once it is whole.
func (b *bench) storedTemplate(ctx context.Context, n int) (template string, err error) {
	template = fmt.Sprint(b.templatePrefix, n)
	var exists bool
	if err := b.cluster.GetContext(ctx, &exists, `SELECT EXISTS (SELECT FROM pg_database WHERE datname = $1)`, template); err != nil || exists {
		return template, err
	}
	fmt.Fprintf(os.Stderr, "storing %s orders\n", commas(n))
	start, t := time.Now(), b.newTurn()
	err = t.fill(ctx, n)
	if err == nil {
		err = b.freeze(ctx, t.site, template)
	}
	fmt.Fprintf(os.Stderr, "that took %.0f s\n", time.Since(start).Seconds())
	return template, errors.Join(err, t.end.run())
}

// storedSite returns a site with n orders in PostgreSQL, and windows that count none of them.
//
// Sluice would first rebuild them all into Redis, for minutes. So it is shown
// an empty table once, and builds its windows from that. They stay exact for
// new orders, which share no entity with the stored ones that a built-in rule reads.
func (b *bench) storedSite(ctx context.Context, n int) (s *site, err error) {
	template, err := b.storedTemplate(ctx, n)
	if err != nil {
		return nil, err
	}
	s, err = b.newSite(ctx, &b.fixtures, template)
	if err != nil {
		return nil, err
	}
	if _, err := s.db.ExecContext(ctx, `ALTER TABLE orders RENAME TO hidden; CREATE TABLE orders (LIKE hidden)`); err != nil {
		return nil, err
	}
	t := b.newTurn()
	t.site, s.rows = s, n
	if err := errors.Join(t.buildWindows(ctx), t.end.run()); err != nil {
		return nil, err
	}
	_, err = s.db.ExecContext(ctx, `DROP TABLE orders; ALTER TABLE hidden RENAME TO orders`)
	return s, err
}

func (t *turn) buildWindows(ctx context.Context) error {
	if err := t.open(ctx); err != nil {
		return err
	}
	if err := t.serve("--roles=score"); err != nil {
		return err
	}
	t.done = func(ctx context.Context) (int, error) { return len(t.rebuilds()), ctx.Err() }
	return t.await(ctx, 1)
}

// drainOnto gives each size the same new orders, a fresh lot in each turn.
func drainOnto(n int) play {
	return func(ctx context.Context, t *turn) (result, error) {
		s, err := fixture(t.bench, "stored"+commas(n), func() (shop, error) {
			site, err := t.storedSite(ctx, n)
			return shop{site, t.shoppers("a")}, err
		})
		if err != nil {
			return result{}, err
		}
		return t.drainMore(ctx, s, t.shortBacklog())
	}
}
