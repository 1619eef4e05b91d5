package kafka

import (
	"github.com/twmb/franz-go/pkg/kgo"

	"sluice/middleware/consumer"
)

// partitioner hashes keys as Java clients do. For a record of a sequence it hashes the sequence's name.
type partitioner struct{}

func (partitioner) ForTopic(topic string) kgo.TopicPartitioner {
	return topicPartitioner{kgo.StickyKeyPartitioner(nil).ForTopic(topic).(stickyPartitioner)}
}

// stickyPartitioner gives records without a key to one partition until its batch is full.
type stickyPartitioner interface {
	kgo.TopicPartitioner
	kgo.TopicPartitionerOnNewBatch
}

type topicPartitioner struct{ stickyPartitioner }

func (p topicPartitioner) Partition(r *kgo.Record, partitions int) int {
	for _, header := range r.Headers {
		if header.Key == consumer.SequenceHeader {
			return p.stickyPartitioner.Partition(&kgo.Record{Key: header.Value}, partitions)
		}
	}
	return p.stickyPartitioner.Partition(r, partitions)
}
