package consumer

// NoOffset stands for an offset that Kafka does not know.
const NoOffset = -1

// GroupOffset is a consumer group's place in one partition.
type GroupOffset struct {
	Group, Topic string
	Partition    int32
	TopicID      string
	// Start is the oldest offset that the partition still holds.
	Start int64
	// Committed may be below Start, or NoOffset.
	Committed int64
	// Skipped is the deleted records that a seek moved the group past. Its From may be NoOffset.
	Skipped OffsetRange
	// Running says that the group has members of Sluice's, which may hold deleted records in memory.
	Running bool
}

// OffsetRange is the offsets in [From, To) of one partition.
type OffsetRange struct {
	Partition int32
	From, To  int64
}

// Len is at least the number of records in the range: offsets have gaps.
func (r OffsetRange) Len() int64 { return max(0, r.To-r.From) }
