package middleware

// Span is the offsets in [From, To) of one partition.
type Span struct {
	Partition int32
	From, To  int64
}

// Len is at least the number of records in the span: offsets have gaps.
func (s Span) Len() int64 { return max(0, s.To-s.From) }
