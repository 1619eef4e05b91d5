package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"strconv"
	"strings"
	"time"

	_ "github.com/jackc/pgx/v5/stdlib" // the driver
	"github.com/jmoiron/sqlx"
	"github.com/twmb/franz-go/pkg/kadm"

	"sluice/app/embedded/child"
	"sluice/test/rig"
)

// result is one turn's figures.
type result struct {
	rate                      float64 // orders a second
	cpu                       usage   // microseconds for each order
	peakMiB                   float64
	redisBytes, postgresBytes float64 // for each order
}

// turn is one contender at work, on an empty database and an empty Redis.
type turn struct {
	*rig.Process
	// done counts the orders that have been through every step.
	done func() (int, error)
}

func (b *bench) drain(ctx context.Context, c contender) (r result, err error) {
	var topic string
	if c.service == nil {
		if topic, err = b.backlog(ctx, c.workload); err != nil {
			return r, err
		}
	}
	url, drop, err := b.postgres.NewDatabase(ctx)
	if err != nil {
		return r, err
	}
	db := sqlx.MustOpen("pgx", url)
	defer func() { err = errors.Join(err, db.Close(), drop()) }()
	// So that no turn pays for the one before.
	if _, err := db.ExecContext(ctx, "CHECKPOINT"); err != nil {
		return r, err
	}
	if err := b.cache.FlushAll(ctx).Err(); err != nil {
		return r, err
	}
	emptyRedis := b.redisBytes(ctx)
	t, err := b.start(ctx, c, topic, url, db)
	if err != nil {
		return r, err
	}
	defer func() { err = errors.Join(err, t.Kill()) }()

	// Sluice drains the whole backlog, unless a lone customer keeps it to one lane.
	limit := time.Hour
	if b.Cap > 0 && (c.baseline != "" || c.workload.name == oneCustomer.name) {
		limit = b.Cap
	}
	r, orders, err := b.time(ctx, t, limit)
	if err != nil {
		return r, fmt.Errorf("%w\n%.2000s", err, t.Log())
	}
	if c.service != nil {
		return r, nil
	}
	var rows, bytes float64
	if err := db.QueryRowContext(ctx, `SELECT count(*), pg_total_relation_size('orders') FROM orders`).Scan(&rows, &bytes); err != nil {
		return r, err
	}
	if int(rows) < orders {
		return r, fmt.Errorf("%d orders were done, but only %.0f are stored", orders, rows)
	}
	r.postgresBytes, r.redisBytes = bytes/rows, (b.redisBytes(ctx)-emptyRedis)/rows
	return r, nil
}

// time starts the clock at the first finished order, which leaves out start-up.
func (b *bench) time(ctx context.Context, t turn, limit time.Duration) (r result, done int, err error) {
	var first int
	var before usage
	start := time.Now()
	for done < b.Orders && (first == 0 || time.Since(start) < limit) {
		time.Sleep(50 * time.Millisecond)
		if done, err = t.done(); err != nil || ctx.Err() != nil {
			return r, 0, errors.Join(err, ctx.Err())
		}
		switch {
		case first == 0 && done > 0:
			first, start, before = done, time.Now(), b.usage(t.PID())
		case first == 0 && time.Since(start) > time.Minute:
			return r, 0, errors.New("no order was finished within a minute")
		}
	}
	if done == first {
		return r, 0, errors.New("the backlog is too small to time")
	}
	r.rate = float64(done-first) / time.Since(start).Seconds()
	r.cpu, r.peakMiB = b.usage(t.PID()).perOrder(before, done-first), peakMiB(t.PID())
	return r, done, nil
}

func (b *bench) newGroup() string {
	b.turns++
	return fmt.Sprint("turn", b.turns)
}

// serveArgs give a turn topics of its own.
func (b *bench) serveArgs(group, databaseURL string, more ...string) []string {
	return append([]string{
		"serve", "--kafka-brokers", strings.Join(b.kafka.Addrs(), ","), "--database-url", databaseURL, "--redis-url", b.redis.URL(), "--group", group,
		"--decided-topic", group + ".decided", "--payments-topic", group + ".payments", "--audit-topic", group + ".audit",
	}, more...)
}

func (b *bench) start(ctx context.Context, c contender, topic, databaseURL string, db *sqlx.DB) (t turn, err error) {
	if c.service != nil {
		return c.service(b, ctx, databaseURL, db)
	}
	group := b.newGroup()
	if _, err := kadm.NewClient(b.client).CreateTopics(ctx, 3, 1, nil, group+".decided", group+".payments"); err != nil {
		return t, err
	}
	if c.chain {
		if err := b.fundCustomers(ctx, c, db); err != nil {
			return t, err
		}
	}
	if c.baseline != "" {
		t, err = b.startBaseline(ctx, c, topic, group, databaseURL)
	} else {
		t, err = b.startSluice(ctx, c, topic, group, databaseURL)
	}
	if c.chain {
		t.done = func() (int, error) { return b.notified(ctx, c, group, db) }
	}
	return t, err
}

func (b *bench) startBaseline(ctx context.Context, c contender, topic, group, databaseURL string) (t turn, err error) {
	self, err := os.Executable()
	if err != nil {
		return t, err
	}
	t.Process, err = rig.Program{Path: self}.Start(b.dir, c.name, "baseline", c.baseline, "--brokers", strings.Join(b.kafka.Addrs(), ","),
		"--database-url", databaseURL, "--redis-url", b.redis.URL(), "--topic", topic, "--group", group)
	t.done = func() (int, error) {
		marks, err := b.cache.DBSize(ctx).Result()
		return int(marks), err
	}
	return t, err
}

func (b *bench) startSluice(ctx context.Context, c contender, topic, group, databaseURL string) (t turn, err error) {
	args := b.serveArgs(group, databaseURL, "--orders-topic", topic)
	if c.chain {
		args = append(args, "--payment-provider=wallet")
	}
	if b.Profile != "" {
		port, err := child.FreePort()
		if err != nil {
			return t, err
		}
		args = append(args, "--pprof", child.Loopback(port))
		go profile(child.Loopback(port), b.Profile)
	}
	t.Process, err = b.sluice.Start(b.dir, c.name, args...)
	t.done = func() (announced int, err error) {
		ends, err := kadm.NewClient(b.client).ListEndOffsets(ctx, group+".decided")
		ends.Each(func(end kadm.ListedOffset) { announced += int(max(0, end.Offset)) })
		return announced, err
	}
	return t, err
}

func profile(addr, file string) {
	time.Sleep(2 * time.Second)
	resp, err := http.Get("http://" + addr + "/debug/pprof/profile?seconds=5")
	if err == nil {
		defer resp.Body.Close()
		var data []byte
		if data, err = io.ReadAll(resp.Body); err == nil {
			err = os.WriteFile(file, data, 0o600)
		}
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "no profile:", err)
	}
}

func (b *bench) redisBytes(ctx context.Context) float64 {
	bytes, _ := strconv.ParseFloat(b.cache.InfoMap(ctx, "memory").Item("Memory", "used_memory"), 64) // zero shows in the table
	return bytes
}
