package windows

import (
	"context"

	"github.com/redis/go-redis/v9"
)

// logOp is what one batch does with one log.
type logOp struct {
	shape   *shape
	key     logKey
	name    blob // the key with its prefix
	entries blob
	// lastSubject is the place in the batch of the last order that has the entity.
	lastSubject int

	expirySeconds int64 // zero leaves the expiry as it is
	appended      *redis.IntCmd

	logRead
	// log is set from the batch's first order with the entity to its last.
	log *log
	// late is set if the log has been completed from PostgreSQL, for the event times in missing.
	late    bool
	missing span
}

// blob is an argument that go-redis can be given without an allocation.
type blob []byte

func (b *blob) MarshalBinary() ([]byte, error) { return *b, nil }

// plan groups the entries of many orders by log, so a busy entity costs one command.
// It keeps its memory for the next batch: made anew, that would be most of a worker's garbage.
type plan struct {
	ops   []logOp
	byKey map[logKey]int32
	hours []int64 // of event time, that the orders are in
	bytes []byte  // holds the ops' names and first entries

	commands []redis.IntCmd
	args     []any
}

const noOp = -1

func (p *plan) reset() {
	clear(p.ops)
	clear(p.byKey)
	clear(p.commands)
	p.ops, p.hours, p.bytes, p.commands, p.args = p.ops[:0], p.hours[:0], p.bytes[:0], p.commands[:0], p.args[:0]
}

// add appends an order's entries to its log of one shape. It returns that log's op, or noOp if there is nothing to append.
func (p *plan) add(s *shape, k kind, subject *Subject, arrival int64) int32 {
	if k == revised && !s.detailed() {
		return noOp
	}
	key, ok := s.key(subject.Facts)
	if !ok {
		return noOp
	}
	start := len(p.bytes)
	p.bytes = s.appendEntries(p.bytes, k, subject, arrival)
	entries := p.bytes[start:len(p.bytes):len(p.bytes)]
	if len(entries) == 0 {
		return noOp
	}
	if i, seen := p.byKey[key]; seen {
		p.ops[i].entries = append(p.ops[i].entries, entries...)
		p.bytes = p.bytes[:start]
		return i
	}
	if p.byKey == nil {
		p.byKey = map[logKey]int32{}
	}
	p.byKey[key] = int32(len(p.ops))
	p.ops = append(p.ops, logOp{shape: s, key: key, entries: entries})
	return int32(len(p.ops) - 1)
}

func (p *plan) noteHour(subject *Subject) {
	hour := hourOf(subject.time())
	if len(p.hours) == 0 || p.hours[len(p.hours)-1] != hour {
		p.hours = append(p.hours, hour)
	}
}

// queueAppend queues the op's append, and its expiry if it has one.
func (p *plan) queueAppend(ctx context.Context, pipe redis.Pipeliner, keyspace Keyspace, op *logOp) {
	start := len(p.bytes)
	p.bytes = append(append(p.bytes, keyspace.Prefix...), op.key[:]...)
	op.name = p.bytes[start:]
	op.appended = p.queue(ctx, pipe, "append", &op.name, &op.entries)
	if op.expirySeconds != 0 {
		p.queue(ctx, pipe, "expire", &op.name, &op.expirySeconds)
	}
}

// queue may outgrow its slices. What was queued before then stays valid in the old ones.
func (p *plan) queue(ctx context.Context, pipe redis.Pipeliner, command, key, value any) *redis.IntCmd {
	p.args = append(p.args, command, key, value)
	p.commands = append(p.commands, *redis.NewIntCmd(ctx, p.args[len(p.args)-3:]...))
	queued := &p.commands[len(p.commands)-1]
	_ = pipe.Process(ctx, queued) // only queues
	return queued
}
