package kafka

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"
)

// Admin looks at topics and groups. It is built on franz-go, whose calls,
// unlike Sarama's, end with their context.
type Admin struct {
	cfg    Config
	client *kgo.Client
	admin  *kadm.Client
}

// NewAdmin does not connect until it is used.
func NewAdmin(cfg Config) (*Admin, error) {
	client, err := cfg.Client(kgo.MetadataMinAge(100*time.Millisecond), kgo.RetryTimeout(3*time.Second))
	if err != nil {
		return nil, err
	}
	return &Admin{cfg, client, kadm.NewClient(client)}, nil
}

// Client returns a franz-go client of the cluster.
func (c Config) Client(more ...kgo.Opt) (*kgo.Client, error) {
	if _, err := c.sarama(); err != nil {
		return nil, err
	}
	opts := []kgo.Opt{kgo.SeedBrokers(c.Brokers...), kgo.ClientID(ClientID)}
	if c.TLS != nil {
		opts = append(opts, kgo.DialTLSConfig(c.TLS))
	}
	account := scram.Auth{User: c.SASL.Username, Pass: c.SASL.Password}
	switch strings.ToUpper(c.SASL.Mechanism) {
	case "PLAIN":
		opts = append(opts, kgo.SASL(plain.Auth{User: account.User, Pass: account.Pass}.AsMechanism()))
	case "SCRAM-SHA-256":
		opts = append(opts, kgo.SASL(account.AsSha256Mechanism()))
	case "SCRAM-SHA-512":
		opts = append(opts, kgo.SASL(account.AsSha512Mechanism()))
	}
	return kgo.NewClient(append(opts, more...)...)
}

// Close drops the connections.
func (a *Admin) Close() { a.client.Close() }

// metadata asks a broker, never a cache.
func (a *Admin) metadata(ctx context.Context, topics ...string) (*kmsg.MetadataResponse, error) {
	request := kmsg.NewPtrMetadataRequest()
	request.Topics = make([]kmsg.MetadataRequestTopic, len(topics))
	for i := range topics {
		request.Topics[i].Topic = &topics[i]
	}
	return request.RequestWith(ctx, a.client)
}

// Probe fails unless every partition of the topics has a leader.
func (a *Admin) Probe(ctx context.Context, topics ...string) error {
	meta, err := a.metadata(ctx, topics...)
	if err != nil {
		return err
	}
	for _, topic := range meta.Topics {
		if err := kerr.ErrorForCode(topic.ErrorCode); err != nil {
			return fmt.Errorf("topic %s: %w", *topic.Topic, err)
		}
		for _, p := range topic.Partitions {
			if p.Leader < 0 {
				return fmt.Errorf("topic %s: partition %d has no leader", *topic.Topic, p.Partition)
			}
		}
	}
	return nil
}

// Partition is a group's place in one partition.
type Partition struct {
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	// Next is the offset that the group reads next.
	Next int64 `json:"next_offset"`
	End  int64 `json:"end_offset"`
	Lag  int64 `json:"lag"`
}

// Position returns a group's place in each partition of a topic. Where it has
// none, or one that is out of range, it will start at the oldest record.
func (a *Admin) Position(ctx context.Context, group, topic string) ([]Partition, error) {
	committed, err := a.committed(ctx, group)
	if err != nil {
		return nil, err
	}
	b, err := a.bounds(ctx, topic)
	if err != nil {
		return nil, err
	}
	return b.position(topic, committed)
}

// deletedTopic is what franz-go calls a topic whose id it finds no name for.
const deletedTopic = ""

func (a *Admin) committed(ctx context.Context, group string) (kadm.OffsetResponses, error) {
	committed, err := a.admin.FetchOffsets(ctx, group)
	if errors.Is(err, kerr.GroupIDNotFound) {
		return nil, nil
	}
	delete(committed, deletedTopic)
	if err := errors.Join(err, committed.Error()); err != nil {
		return nil, fmt.Errorf("group %s: %w", group, err)
	}
	return committed, nil
}

// bounds are the first and the next offset of each partition of some topics.
type bounds struct{ starts, ends kadm.ListedOffsets }

func (a *Admin) bounds(ctx context.Context, topics ...string) (b bounds, err error) {
	if len(topics) == 0 {
		return b, nil // kadm would list all
	}
	b.starts, err = a.admin.ListStartOffsets(ctx, topics...)
	if err == nil {
		b.ends, err = a.admin.ListEndOffsets(ctx, topics...)
	}
	return b, err
}

func (b bounds) position(topic string, committed kadm.OffsetResponses) ([]Partition, error) {
	if err := errors.Join(kadm.ListedOffsets{topic: b.starts[topic]}.Error(), kadm.ListedOffsets{topic: b.ends[topic]}.Error()); err != nil {
		return nil, fmt.Errorf("topic %s: %w", topic, err)
	}
	partitions := make([]Partition, len(b.ends[topic]))
	for i := range partitions {
		n := int32(i)
		p := Partition{Topic: topic, Partition: n, Next: b.starts[topic][n].Offset, End: b.ends[topic][n].Offset}
		if at, ok := committed.Lookup(topic, n); ok && at.At > p.Next && at.At <= p.End {
			p.Next = at.At
		}
		p.Lag = p.End - p.Next
		partitions[i] = p
	}
	return partitions, nil
}

// Lag returns how many records of a topic a group has yet to finish.
func (a *Admin) Lag(ctx context.Context, group, topic string) (lag int64, err error) {
	partitions, err := a.Position(ctx, group, topic)
	for _, p := range partitions {
		lag += p.Lag
	}
	return lag, err
}
