//go:build real

package kafka

import (
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sluice/test/servers"
)

// describe returns a topic's settings, and as "replicas" the fewest that a partition has.
// It is empty while a broker has yet to learn of the topic.
func (f *fixture) describe(topic string) map[string]string {
	settings := map[string]string{}
	described, err := f.admin.admin.DescribeTopicConfigs(f.Context(), topic)
	meta, metaErr := f.admin.metadata(f.Context(), topic)
	if err != nil || metaErr != nil || described[0].Err != nil || len(meta.Topics[0].Partitions) == 0 {
		return settings
	}
	for _, setting := range described[0].Configs {
		settings[setting.Key] = setting.MaybeValue()
	}
	fewest := len(meta.Topics[0].Partitions[0].Replicas)
	for _, p := range meta.Topics[0].Partitions {
		fewest = min(fewest, len(p.Replicas))
	}
	settings["replicas"] = strconv.Itoa(fewest)
	return settings
}

func TestTopicsAreSafeWhateverTheBrokersDefaultsAndThoughOneIsDown(t *testing.T) {
	t.Parallel()
	cluster := servers.OwnKafka(t, servers.KafkaOptions{Brokers: 3, Properties: map[string]string{
		"log.cleanup.policy": "compact", "log.retention.bytes": "1048576",
	}})
	f := newFixture(t, 3, cluster.Brokers[0].Addr)
	require.NoError(t, cluster.Brokers[2].Stop())
	f.eventually(func() bool {
		meta, err := f.admin.metadata(t.Context())
		return err == nil && len(meta.Brokers) == 2
	})
	f.eventually(func() bool { return f.admin.EnsureTopics(t.Context(), Topic{Name: "new", Partitions: 3}) == nil })
	var created map[string]string
	f.eventually(func() bool { created = f.describe("new"); return len(created) > 0 })
	assert.Equal(t, []string{"delete", "-1", "3", "2"},
		[]string{created["cleanup.policy"], created["retention.bytes"], created["replicas"], created["min.insync.replicas"]})

	// As a cluster of one or two brokers would have had them.
	require.NoError(t, cluster.Start())
	for name, replicas := range map[string]int{"one": 1, "two": 2} {
		_, err := f.admin.admin.CreateTopic(t.Context(), 3, int16(replicas), Topic{}.settings(replicas), name)
		require.NoError(t, err)
	}
	f.eventually(func() bool {
		thin, _ := f.admin.UnderReplicated(t.Context(), "new", "one", "two") // a broker may not know of them yet
		assert.NotContains(t, thin, "new")
		for _, topic := range thin {
			assert.NoError(t, f.admin.Replicate(t.Context(), topic))
		}
		one, two := f.describe("one"), f.describe("two")
		return one["replicas"]+two["replicas"] == "33" && one["min.insync.replicas"]+two["min.insync.replicas"] == "22"
	})
}
