package main

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"
)

// The large databases are kept as PostgreSQL templates, which turns copy. Each build has its own, in its own schema.
const (
	// currentTemplates is followed by a hash of the migrations, and the number of orders.
	currentTemplates = namePrefix + "stored_"
	// otherTemplates starts the names of both builds' templates under --against. The commit follows it.
	otherTemplates = "against_"
)

// pageSizes returns the sizes of the two databases that pages are timed on.
func (o *options) pageSizes() (small, large int) { return o.Stored * 6 / 100, o.Stored * 6 / 10 }

// templateSizes returns the numbers of orders in the databases that the chosen rows need.
func (o *options) templateSizes() (sizes []int) {
	if o.wants(storedName) {
		sizes = append(sizes, o.Stored/10, o.Stored)
	}
	if o.wants(pagesName) {
		small, large := o.pageSizes()
		sizes = append(sizes, small, large)
	}
	return sizes
}

// prepare makes this build's templates.
func (b *bench) prepare(ctx context.Context) error {
	for _, n := range b.templateSizes() {
		if _, err := b.template(ctx, b.current, n); err != nil {
			return err
		}
	}
	return nil
}

// template returns the name of the build's template of n orders. It makes one of this build if it is missing.
func (b *bench) template(ctx context.Context, build *build, n int) (string, error) {
	if build == b.other {
		return b.otherTemplate(n), nil
	}
	name := fmt.Sprint(b.templatePrefix, n)
	found, err := b.databasesLike(ctx, name)
	if err != nil || len(found) > 0 {
		return name, err
	}
	fmt.Fprintf(os.Stderr, "storing %s orders\n", commas(n))
	start, t := time.Now(), b.newTurn(build)
	err = t.fill(ctx, n)
	if err == nil {
		err = b.makeTemplate(ctx, t.storage, name) // only a complete database gets the name
	}
	fmt.Fprintf(os.Stderr, "that took %.0f s\n", time.Since(start).Seconds())
	return name, errors.Join(err, t.cleanup.run())
}

func (b *bench) otherPrefix() string { return fmt.Sprintf("%s%.12s_", otherTemplates, b.other.commit) }

func (b *bench) otherTemplate(n int) string { return fmt.Sprint(b.otherPrefix(), n) }

// prepareOther makes the missing templates of the commit given to --against.
// Only that commit's code can write its schema, so this runs its own benchmark with --prepare, on the same data folder.
func (b *bench) prepareOther(ctx context.Context) error {
	if b.other == nil {
		return nil
	}
	var missing []int
	for _, n := range b.templateSizes() {
		found, err := b.databasesLike(ctx, b.otherTemplate(n))
		if err != nil {
			return err
		}
		if len(found) == 0 {
			missing = append(missing, n)
		}
	}
	if len(missing) == 0 {
		return nil
	}
	fmt.Fprintln(os.Stderr, "making the large databases of", b.Against)
	if err := b.runOtherPrepare(ctx); err != nil {
		return err
	}
	for _, n := range missing {
		made, err := b.databasesLike(ctx, fmt.Sprintf(`%s%%\_%d`, currentTemplates, n))
		if err != nil {
			return err
		}
		if len(made) != 1 {
			return fmt.Errorf("the benchmark of %s left %d databases of %d orders, not 1", b.Against, len(made), n)
		}
		if err := b.renameDatabase(ctx, made[0], b.otherTemplate(n)); err != nil {
			return err
		}
	}
	return nil
}

// runOtherPrepare stops PostgreSQL while the other commit's benchmark runs its own on the data folder.
// That benchmark drops the templates that were made without --against, as stale.
func (b *bench) runOtherPrepare(ctx context.Context) error {
	source, err := b.checkOut(ctx, b.other.commit)
	if err != nil {
		return err
	}
	program := filepath.Join(b.dir, "other-bench")
	if _, err := run(ctx, source, "go", "build", "-buildvcs=false", "-o", program, "./test/bench"); err != nil {
		return err
	}
	args := []string{"--prepare", "--embedded", "--keep", b.dataDir(), "--stored", strconv.Itoa(b.Stored), "--seed", fmt.Sprint(b.Seed)}
	for _, name := range []string{storedName, pagesName} {
		if b.wants(name) {
			args = append(args, "--only", name)
		}
	}
	if err := errors.Join(b.cluster.Close(), b.postgres.Stop()); err != nil {
		return err
	}
	if _, err := run(ctx, source, program, args...); err != nil {
		return err
	}
	return b.startPostgres()
}

// dropLeftovers sets templatePrefix, and drops the stale databases of a kept folder.
func (b *bench) dropLeftovers(ctx context.Context) error {
	hash, err := hashMigrations(ctx)
	if err != nil {
		return err
	}
	current := fmt.Sprintf("%s%.4x_", currentTemplates, hash)
	b.templatePrefix = current
	if b.other != nil {
		b.templatePrefix = b.otherPrefix() + current // scored by other rules, so kept apart
	}
	names, err := b.databasesLike(ctx, "%")
	for _, name := range names {
		if b.isStale(name, current) {
			err = errors.Join(err, b.dropDatabase(name))
		}
	}
	return err
}

// isStale reports whether a database is left from a turn, from other migrations or from another --against.
func (b *bench) isStale(name, currentPrefix string) bool {
	if b.other != nil {
		name = strings.TrimPrefix(name, b.otherPrefix())
		if strings.HasPrefix(name, otherTemplates) {
			return true
		}
	}
	return strings.HasPrefix(name, namePrefix) && !strings.HasPrefix(name, currentPrefix)
}

func hashMigrations(ctx context.Context) ([]byte, error) {
	const format = "{{range .EmbedFiles}}{{$.Dir}}/{{.}}\n{{end}}"
	files, err := run(ctx, "", "go", "list", "-f", format, "sluice/migrations")
	if err != nil {
		return nil, err
	}
	hash := sha256.New()
	for file := range strings.SplitSeq(files, "\n") {
		text, err := os.ReadFile(file)
		if err != nil {
			return nil, err
		}
		hash.Write(text)
	}
	return hash.Sum(nil), nil
}
