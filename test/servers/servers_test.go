package servers_test

import (
	"context"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"sluice/test/servers"
)

func TestMain(m *testing.M) { servers.Main(m) }

func connect(t *testing.T, url string) *pgx.Conn {
	t.Helper()
	conn, err := pgx.Connect(t.Context(), url)
	require.NoError(t, err)
	t.Cleanup(func() { conn.Close(context.Background()) })
	return conn
}

func kafkaClient(t *testing.T, brokers []string, options ...kgo.Opt) *kgo.Client {
	t.Helper()
	client, err := kgo.NewClient(append(options, kgo.SeedBrokers(brokers...))...)
	require.NoError(t, err)
	t.Cleanup(client.Close)
	return client
}

func TestEachTestGetsItsOwnDatabase(t *testing.T) {
	var url string
	for range 2 {
		t.Run("user", func(t *testing.T) {
			url = servers.Postgres(t)
			_, err := connect(t, url).Exec(t.Context(), "CREATE TABLE mine ()")
			require.NoError(t, err)
		})
	}
	_, err := pgx.Connect(t.Context(), url)
	require.ErrorContains(t, err, "does not exist")
}

func TestEachTestGetsItsOwnRedis(t *testing.T) {
	mine, theirs := servers.RedisClient(t, servers.Redis(t)), servers.RedisClient(t, servers.Redis(t))
	require.NoError(t, mine.Set(t.Context(), "key", "kept", 0).Err())
	require.NoError(t, theirs.FlushAll(t.Context()).Err())
	assert.Equal(t, "kept", mine.Get(t.Context(), "key").Val())
}

func TestSharedKafkaIsTheKindAskedForAndCreatesNoTopics(t *testing.T) {
	client := kafkaClient(t, servers.Kafka(t), kgo.AllowAutoTopicCreation(), kgo.UnknownTopicRetries(2))
	metadata, err := kadm.NewClient(client).BrokerMetadata(t.Context())
	require.NoError(t, err)
	assert.Equal(t, servers.Real(), metadata.Cluster != "kfake")

	err = client.ProduceSync(t.Context(), &kgo.Record{Topic: "never-created"}).FirstErr()
	require.ErrorIs(t, err, kerr.UnknownTopicOrPartition)
}

func TestMissingKafkaJarsAreAnError(t *testing.T) {
	t.Setenv("SLUICE_TEST_KAFKA_LIBS", t.TempDir())
	_, err := servers.StartKafka(t.TempDir(), servers.KafkaOptions{Real: true})
	require.ErrorContains(t, err, "fetch-kafka.sh")
}

func TestPostgresComesBackWithItsData(t *testing.T) {
	server := servers.OwnPostgres(t, servers.PostgresOptions{
		Parameters: map[string]string{"work_mem": "7MB"},
		Files:      map[string][]byte{"note": []byte("hello")},
	})
	_, err := connect(t, server.URL()).Exec(t.Context(), "CREATE TABLE kept AS SELECT 'row' AS value")
	require.NoError(t, err)

	for _, end := range []func() error{server.Kill, server.Stop} {
		require.NoError(t, end())
		_, err = pgx.Connect(t.Context(), server.URL())
		require.Error(t, err)
		require.NoError(t, server.Start())

		var got string
		const read = "SELECT concat_ws(' ', value, current_setting('work_mem'), pg_read_file('note')) FROM kept"
		require.NoError(t, connect(t, server.URL()).QueryRow(t.Context(), read).Scan(&got))
		assert.Equal(t, "row 7MB hello", got)
	}
}

func TestRedisComesBackEmpty(t *testing.T) {
	server := servers.OwnRedis(t, servers.RedisOptions{})
	require.NoError(t, servers.RedisClient(t, server.URL()).Set(t.Context(), "key", 1, 0).Err())

	require.NoError(t, server.Kill())
	assert.Zero(t, server.PID())
	require.NoError(t, server.Start())

	assert.Positive(t, server.PID())
	require.ErrorIs(t, servers.RedisClient(t, server.URL()).Get(t.Context(), "key").Err(), redis.Nil)
}

// On real servers this is three brokers, which must also work with one down.
func TestKafkaComesBackWithItsRecords(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
	defer cancel()
	options := servers.KafkaOptions{Brokers: 1}
	if servers.Real() {
		options.Brokers = 3
	}
	cluster := servers.OwnKafka(t, options)
	producer := kafkaClient(t, cluster.Addrs(), kgo.DefaultProduceTopic("orders"), kgo.UnknownTopicRetries(-1))
	topic, err := kadm.NewClient(producer).CreateTopic(ctx, 1, -1, nil, "orders")
	require.NoError(t, err)
	assert.EqualValues(t, options.Brokers, topic.ReplicationFactor)
	produce := func(value string) { require.NoError(t, producer.ProduceSync(ctx, kgo.StringRecord(value)).FirstErr()) }

	produce("before")
	require.NoError(t, cluster.Brokers[0].Kill())
	if servers.Real() {
		produce("after")
	}
	require.NoError(t, cluster.Start())
	if !servers.Real() {
		produce("after")
	}
	require.NoError(t, cluster.Brokers[0].Stop())
	require.NoError(t, cluster.Brokers[0].Start())

	consumer := kafkaClient(t, cluster.Addrs()[:1], kgo.ConsumeTopics("orders"))
	var read []string
	for len(read) < 2 {
		fetches := consumer.PollFetches(ctx)
		require.NoError(t, fetches.Err())
		fetches.EachRecord(func(r *kgo.Record) { read = append(read, string(r.Value)) })
	}
	assert.Equal(t, []string{"before", "after"}, read)
}
