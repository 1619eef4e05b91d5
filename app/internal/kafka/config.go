// Package kafka is the transport: Watermill's Publisher and Subscriber, with
// group commit on the way out and batches on the way in.
package kafka

import (
	"crypto/tls"
	"fmt"
	"strings"
	"time"

	"github.com/IBM/sarama"
	"github.com/rcrowley/go-metrics"
	"github.com/xdg-go/scram"
)

// ClientID marks Sluice's own members in a consumer group.
const ClientID = "sluice"

const (
	dialTimeout = 3 * time.Second
	metadataAge = 10 * time.Second // how soon new partitions are noticed
)

// Config says how to reach the cluster.
type Config struct {
	Brokers []string
	TLS     *tls.Config // nil for plain TCP
	SASL    SASL
}

// SASL holds the credentials, if Mechanism is set.
type SASL struct {
	Mechanism string // PLAIN, SCRAM-SHA-256 or SCRAM-SHA-512
	Username  string
	Password  string
}

func init() {
	// Sarama would otherwise sample histograms, under a lock, that nothing reads.
	metrics.UseNilMetrics = true
}

func (c Config) sarama() (*sarama.Config, error) {
	s := sarama.NewConfig()
	s.ClientID = ClientID
	s.Version = sarama.V2_8_0_0 // Watermill's 1.0 cannot read zstd
	s.Net.DialTimeout = dialTimeout
	s.Net.TLS.Enable, s.Net.TLS.Config = c.TLS != nil, c.TLS
	s.Metadata.Full = false
	s.Metadata.AllowAutoTopicCreation = false
	s.Metadata.RefreshFrequency = metadataAge

	s.Net.SASL.User, s.Net.SASL.Password = c.SASL.Username, c.SASL.Password
	s.Net.SASL.Mechanism = sarama.SASLMechanism(strings.ToUpper(c.SASL.Mechanism))
	s.Net.SASL.Enable = c.SASL.Mechanism != ""
	switch s.Net.SASL.Mechanism {
	case "", sarama.SASLTypePlaintext:
	case sarama.SASLTypeSCRAMSHA256:
		s.Net.SASL.SCRAMClientGeneratorFunc = func() sarama.SCRAMClient { return &scramClient{hash: scram.SHA256} }
	case sarama.SASLTypeSCRAMSHA512:
		s.Net.SASL.SCRAMClientGeneratorFunc = func() sarama.SCRAMClient { return &scramClient{hash: scram.SHA512} }
	default:
		return nil, fmt.Errorf("SASL mechanism %q is not one of PLAIN, SCRAM-SHA-256 and SCRAM-SHA-512", c.SASL.Mechanism)
	}
	return s, nil
}

func (c Config) letterProducer() (*sarama.Config, error) {
	s, err := c.sarama()
	if err != nil {
		return nil, err
	}
	s.Producer.RequiredAcks = sarama.WaitForAll
	s.Producer.Idempotent = true
	s.Net.MaxOpenRequests = 1
	s.Producer.Partitioner = sarama.NewMurmur2Partitioner // as Java clients do
	s.Producer.MaxMessageBytes = MaxDeadLetterBytes
	s.Producer.Return.Successes = true
	s.Producer.Retry.Max = 10
	s.Producer.Retry.Backoff = 200 * time.Millisecond
	s.Net.ReadTimeout, s.Net.WriteTimeout = 15*time.Second, 15*time.Second
	return s, nil
}

func (c Config) consumer() (*sarama.Config, error) {
	s, err := c.sarama()
	if err != nil {
		return nil, err
	}
	s.Consumer.Offsets.Initial = sarama.OffsetOldest
	s.Consumer.Offsets.AutoCommit.Interval = 250 * time.Millisecond
	s.Consumer.IsolationLevel = sarama.ReadCommitted
	s.Consumer.Return.Errors = true
	s.Consumer.Retry.Backoff = 250 * time.Millisecond
	s.Consumer.Fetch.MaxBytes = 16 << 20
	s.Consumer.Group.Session.Timeout = 6 * time.Second // how long a killed worker keeps its partitions
	s.Consumer.Group.Heartbeat.Interval = 500 * time.Millisecond
	s.Consumer.Group.Rebalance.Timeout = 15 * time.Second
	s.Consumer.Group.Rebalance.Retry.Backoff = 250 * time.Millisecond
	s.ChannelBufferSize = 256
	return s, nil
}

// scramClient fits the scram library to Sarama's interface.
type scramClient struct {
	*scram.ClientConversation
	hash scram.HashGeneratorFcn
}

func (c *scramClient) Begin(username, password, authzID string) error {
	client, err := c.hash.NewClient(username, password, authzID)
	if err != nil {
		return fmt.Errorf("the SASL username or password holds characters that SCRAM forbids")
	}
	c.ClientConversation = client.NewConversation()
	return nil
}
