package monitor

import (
	"context"
	"errors"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/jmoiron/sqlx"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/twmb/franz-go/pkg/kerr"
	"golang.org/x/time/rate"

	"sluice/app/internal/chore"
	"sluice/app/internal/kafka"
	"sluice/handlers/deadletter"
	"sluice/middleware/consumer"
	"sluice/middleware/postgres"
)

const gaugePause = 15 * time.Second

// Gauges measure what the servers hold. That is the same for every process, so a query takes the max of these, never the sum.
type Gauges struct {
	Metrics prometheus.Registerer
	Log     *slog.Logger
	DB      *sqlx.DB
	Admin   *kafka.Admin
	Letters *deadletter.Store
	// Servers names those that Probe asks. Probe returns the error of each that is down.
	Servers []string
	Probe   func(context.Context) map[string]error
	// Readers are the consumer groups whose lag is reported.
	Readers     []Reader
	OrdersTopic string
}

// Chores registers the gauges, and returns the chores that keep them up to date.
func (g Gauges) Chores() []consumer.Chore {
	return []consumer.Chore{
		g.measure("probe the servers", g.readServers),
		g.measure("measure the queues in PostgreSQL", g.readQueues),
		g.measure("count the orders in Kafka", g.readReceived),
		g.measure("measure the lag", g.readLag),
		g.measure("read the topics' retention", g.readRetentionIfAllowed()),
	}
}

// readRetentionIfAllowed does not fail for lack of an ACL that is optional.
func (g Gauges) readRetentionIfAllowed() func(context.Context, *samples) error {
	throttle := &rate.Sometimes{Interval: time.Hour}
	return func(ctx context.Context, r *samples) error {
		err := g.readRetention(ctx, r)
		if errors.Is(err, kerr.TopicAuthorizationFailed) {
			throttle.Do(func() {
				g.Log.Warn("reading the topics' retention failed; it needs the ACL DescribeConfigs", "error", err)
			})
			return nil
		}
		return err
	}
}

// measure returns a chore that takes samples in the background, so that a scrape, which needs
// no key, puts no load on a server. What cannot be read is left out, not left stale.
func (g Gauges) measure(name string, read func(context.Context, *samples) error) consumer.Chore {
	latest := &latestSamples{}
	latest.Store(&samples{})
	g.Metrics.MustRegister(latest)
	return consumer.Chore{Name: name, Pause: gaugePause, Retry: chore.RetryPause, Do: func(ctx context.Context) error {
		ctx, cancel := context.WithTimeout(ctx, gaugePause)
		defer cancel()
		var r samples
		err := read(ctx, &r)
		latest.Store(&r)
		return err
	}}
}

type samples []prometheus.Metric

func (r *samples) gauge(of *prometheus.Desc, value float64, labels ...string) {
	*r = append(*r, prometheus.MustNewConstMetric(of, prometheus.GaugeValue, value, labels...))
}

// latestSamples is a prometheus.Collector.
type latestSamples struct{ atomic.Pointer[samples] }

func (*latestSamples) Describe(chan<- *prometheus.Desc) {}

func (l *latestSamples) Collect(to chan<- prometheus.Metric) {
	for _, metric := range *l.Load() {
		to <- metric
	}
}

func newDesc(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc(name, help, labels, nil)
}

var serverUp = newDesc("sluice_server_up", "1 if this process can reach the server.", "server")

func (g Gauges) readServers(ctx context.Context, r *samples) error {
	down := g.Probe(ctx)
	for _, server := range g.Servers {
		up := 1.0
		if down[server] != nil {
			up = 0
		}
		r.gauge(serverUp, up, server)
	}
	return nil
}

var (
	lettersOpen  = newDesc("sluice_dead_letters_open", "Dead letters that are neither replayed nor discarded.")
	reviewsOpen  = newDesc("sluice_reviews_open", "Orders that wait for a review, counted up to 10,000.")
	reviewOldest = newDesc("sluice_review_oldest_seconds", "The longest that one of those has waited since its verdict, or 0.")
	outboxOpen   = newDesc("sluice_outbox_waiting", "Events that are committed and not yet in Kafka, counted up to 10,000.")
)

// Each part reads only what is open, and stops at the limit.
const queuesSQL = `
	SELECT (SELECT count(*) FROM (SELECT FROM outbox LIMIT 10000) AS events),
		count(*), greatest(0, extract(epoch FROM now() - min(scored_at)))::float8
	FROM (SELECT scored_at FROM orders WHERE status = 'review' AND NOT history ORDER BY created_at LIMIT 10000) AS reviews`

func (g Gauges) readQueues(ctx context.Context, r *samples) error {
	letters, err := g.Letters.Count(ctx, deadletter.Filter{})
	if err != nil {
		return err
	}
	var events, reviews, waited float64
	// Planned each time: a plan cached while there were few orders would scan them all.
	if err := g.DB.QueryRowContext(ctx, queuesSQL, postgres.Replan).Scan(&events, &reviews, &waited); err != nil {
		return err
	}
	r.gauge(lettersOpen, float64(letters))
	r.gauge(outboxOpen, events)
	r.gauge(reviewsOpen, reviews)
	r.gauge(reviewOldest, waited)
	return nil
}
