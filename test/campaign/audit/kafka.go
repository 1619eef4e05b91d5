package audit

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/jackc/pgx/v5"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

const decidedTopic = "orders.decided"

// Event is a record of the decided topic.
type Event struct {
	ID    string    `json:"event_id"`
	Order Announced `json:"order"`
}

// Announced is the order in an event.
type Announced struct {
	ID string `json:"id"`
	Verdict
}

func (s Servers) readEvents(ctx context.Context) (events []Event, err error) {
	client, err := kgo.NewClient(kgo.SeedBrokers(s.Brokers...), kgo.ConsumeTopics(decidedTopic))
	if err != nil {
		return nil, err
	}
	defer client.Close()
	ends, err := kadm.NewClient(client).ListEndOffsets(ctx, decidedTopic)
	if err := errors.Join(err, ends.Error()); err != nil {
		return nil, err
	}
	// Nothing has expired, and no transaction has left a gap.
	for total := sum(ends); int64(len(events)) < total; {
		fetches := client.PollFetches(ctx)
		if err := fetches.Err(); err != nil {
			return nil, err
		}
		for record := range fetches.RecordsAll() {
			var event Event
			if err := json.Unmarshal(record.Value, &event); err != nil {
				return nil, fmt.Errorf("partition %d, offset %d: %w", record.Partition, record.Offset, err)
			}
			events = append(events, event)
		}
	}
	return events, nil
}

func sum(offsets kadm.ListedOffsets) (total int64) {
	offsets.Each(func(o kadm.ListedOffset) { total += o.Offset })
	return total
}

// progress is how many records Sluice's groups have been given, and have committed.
type progress struct{ written, committed int64 }

const (
	// A write whose caller gave up may still arrive, so the lag must stay at zero for this long.
	quietFor = 2 * time.Second
	// stalledAfter is several times what a rebalance or a rebuild takes.
	stalledAfter = 90 * time.Second
)

// backlog is where work waits: the topics by their groups' suffixes, and an SQL sum of rows.
type backlog struct {
	topics map[string]string
	rows   string
}

// Settle waits until every order, dead letter, label, charge and webhook is handled, and fails if that stops advancing.
func (s Servers) Settle(ctx context.Context) error {
	return s.drain(ctx, backlog{
		topics: map[string]string{
			"": "orders", ".dead-letters": "dead-letters",
			".payments": decidedTopic, ".notify": decidedTopic, ".notify-payments": "payments",
		},
		rows: `(SELECT count(*) FROM outbox) + (SELECT count(*) FROM window_updates)
			+ (SELECT count(*) FROM payments.charges WHERE status = 'pending')
			+ (SELECT count(*) FROM notify.deliveries WHERE state = 'pending')`,
	})
}

// AwaitPublished waits until Kafka has every verdict, label and list change. Charges and webhooks may be under way.
func (s Servers) AwaitPublished(ctx context.Context) error {
	return s.drain(ctx, backlog{topics: map[string]string{"": "orders"}, rows: `(SELECT count(*) FROM outbox)`})
}

func (s Servers) drain(ctx context.Context, b backlog) error {
	client, err := kgo.NewClient(kgo.SeedBrokers(s.Brokers...))
	if err != nil {
		return err
	}
	defer client.Close()
	var last progress
	for changed := time.Now(); ctx.Err() == nil; time.Sleep(200 * time.Millisecond) {
		now, err := readProgress(ctx, kadm.NewClient(client), b.topics)
		if err == nil {
			err = s.addQueued(ctx, &now, b.rows)
		}
		switch {
		case err == nil && now != last:
			last, changed = now, time.Now()
		case err == nil && now.committed == now.written && time.Since(changed) > quietFor:
			return nil
		case time.Since(changed) > stalledAfter:
			return errors.Join(fmt.Errorf("stalled for %s with %d records to go", stalledAfter, last.written-last.committed), err)
		}
	}
	return ctx.Err()
}

// addQueued counts the work that waits in PostgreSQL as written and not committed.
func (s Servers) addQueued(ctx context.Context, p *progress, rows string) error {
	db, err := pgx.Connect(ctx, s.DatabaseURL)
	if err != nil {
		return err
	}
	defer db.Close(ctx)
	return db.QueryRow(ctx, `SELECT $1 + `+rows, p.written).Scan(&p.written)
}

func readProgress(ctx context.Context, admin *kadm.Client, topics map[string]string) (p progress, err error) {
	for suffix, topic := range topics {
		committed, fetchErr := admin.FetchOffsets(ctx, "order-processors"+suffix)
		ends, listErr := admin.ListEndOffsets(ctx, topic)
		if err := errors.Join(fetchErr, listErr, committed.Error(), ends.Error()); err != nil {
			return p, err
		}
		p.written += sum(ends)
		committed.Each(func(o kadm.OffsetResponse) { p.committed += max(o.At, 0) })
	}
	return p, nil
}
