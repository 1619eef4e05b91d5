package e2e

import (
	"context"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

// kafka returns a client that shares nothing with Sluice's own.
func (s *system) kafka(opts ...kgo.Opt) *kgo.Client {
	client, err := kgo.NewClient(append([]kgo.Opt{kgo.SeedBrokers(s.brokers...), kgo.DefaultProduceTopic(s.name("orders"))}, opts...)...)
	require.NoError(s, err)
	s.Cleanup(client.Close)
	return client
}

// produce writes records, by default to the orders topic, and fills in their offsets.
func (s *system) produce(records ...*kgo.Record) {
	s.Helper()
	require.NoError(s, s.kafka().ProduceSync(s.Context(), records...).FirstErr())
}

func record(key, value string) *kgo.Record { return kgo.KeyStringRecord(key, value) }

// records returns all that a topic holds.
func (s *system) records(topic string) (all []*kgo.Record) {
	s.Helper()
	ctx, cancel := context.WithTimeout(s.Context(), patience)
	defer cancel()
	client := s.kafka(kgo.ConsumeTopics(s.name(topic)))
	ends, err := kadm.NewClient(client).ListEndOffsets(ctx, s.name(topic))
	require.NoError(s, err)
	total := 0
	ends.Each(func(end kadm.ListedOffset) { total += int(end.Offset) })
	for len(all) < total {
		fetches := client.PollFetches(ctx)
		require.NoError(s, fetches.Err())
		all = append(all, fetches.Records()...)
	}
	return all
}
