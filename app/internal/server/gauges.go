package server

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/twmb/franz-go/pkg/kerr"
	"golang.org/x/time/rate"

	"sluice/handlers/deadletter"
	"sluice/middleware/fault"
	"sluice/middleware/postgres"
)

const gaugePause = 15 * time.Second

// gaugeChores measure what the servers hold. That is the same for every
// process, so a query takes the max of these, never the sum.
func (a *App) gaugeChores() []Chore {
	return []Chore{
		a.measure("probe the servers", a.readServers),
		a.measure("measure the queues in PostgreSQL", a.readQueues),
		a.measure("count the orders in Kafka", a.readReceived),
		a.measure("measure the lag", a.readLag),
		a.measure("read the topics' retention", a.readRetentionIfAllowed()),
	}
}

// readRetentionIfAllowed does not fail for lack of an ACL that is optional.
func (a *App) readRetentionIfAllowed() func(context.Context, *reading) error {
	seldom := &rate.Sometimes{Interval: time.Hour}
	return func(ctx context.Context, r *reading) error {
		err := a.readRetention(ctx, r)
		if errors.Is(err, kerr.TopicAuthorizationFailed) {
			seldom.Do(func() {
				a.log.Warn("cannot read the topics' retention, which needs the ACL DescribeConfigs", "error", err)
			})
			return nil
		}
		return err
	}
}

// measure takes readings in the background, so that a scrape, which needs no
// key, costs no server anything. What cannot be read is left out, not left stale.
func (a *App) measure(name string, read func(context.Context, *reading) error) Chore {
	latest := &latestReading{}
	latest.Store(&reading{})
	a.metrics.MustRegister(latest)
	return Chore{Name: name, Pause: gaugePause, Retry: retryPause, Do: func(ctx context.Context) error {
		ctx, cancel := context.WithTimeout(ctx, gaugePause)
		defer cancel()
		var r reading
		err := read(ctx, &r)
		latest.Store(&r)
		return err
	}}
}

type reading []prometheus.Metric

func (r *reading) gauge(of *prometheus.Desc, value float64, labels ...string) {
	*r = append(*r, prometheus.MustNewConstMetric(of, prometheus.GaugeValue, value, labels...))
}

// latestReading is a prometheus.Collector.
type latestReading struct{ atomic.Pointer[reading] }

func (*latestReading) Describe(chan<- *prometheus.Desc) {}

func (l *latestReading) Collect(to chan<- prometheus.Metric) {
	for _, metric := range *l.Load() {
		to <- metric
	}
}

func describe(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc(name, help, labels, nil)
}

var serverUp = describe("sluice_server_up", "1 if this process can reach the server.", "server")

func (a *App) readServers(ctx context.Context, r *reading) error {
	down, servers := a.probeAll(ctx), []string{fault.Kafka, fault.Postgres, fault.Redis}
	if a.runsLedger() {
		servers = append(servers, fault.RabbitMQ)
	}
	for _, server := range servers {
		up := 1.0
		if down[server] != nil {
			up = 0
		}
		r.gauge(serverUp, up, server)
	}
	return nil
}

var (
	lettersOpen  = describe("sluice_dead_letters_open", "Dead letters that are neither replayed nor discarded.")
	reviewsOpen  = describe("sluice_reviews_open", "Orders that wait for a review, counted up to 10,000.")
	reviewOldest = describe("sluice_review_oldest_seconds", "The longest that one of those has waited since its verdict, or 0.")
	outboxOpen   = describe("sluice_outbox_waiting", "Events that are committed and not yet in Kafka, counted up to 10,000.")
)

// Each part reads only what is open, and stops at the limit.
const queuesSQL = `
	SELECT (SELECT count(*) FROM (SELECT FROM outbox LIMIT 10000) AS events),
		count(*), greatest(0, extract(epoch FROM now() - min(scored_at)))::float8
	FROM (SELECT scored_at FROM orders WHERE status = 'review' AND NOT history ORDER BY created_at LIMIT 10000) AS reviews`

func (a *App) readQueues(ctx context.Context, r *reading) error {
	letters, err := a.letters.Count(ctx, deadletter.Filter{})
	if err != nil {
		return err
	}
	var events, reviews, waited float64
	// Planned each time: a plan cached while there were few orders would scan them all.
	if err := a.db.QueryRowContext(ctx, queuesSQL, postgres.Replan).Scan(&events, &reviews, &waited); err != nil {
		return err
	}
	r.gauge(lettersOpen, float64(letters))
	r.gauge(outboxOpen, events)
	r.gauge(reviewsOpen, reviews)
	r.gauge(reviewOldest, waited)
	return nil
}
