package loss

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/jmoiron/sqlx"

	"sluice/handlers/audit"
	"sluice/middleware/consumer"
	"sluice/middleware/fault"
	"sluice/middleware/postgres"
)

// Check records the losses of the stopped groups, and saves how far each group has read.
// A running group is left to CheckPartition: it may still have the deleted records in memory, and finish them.
func (s *Store) Check(ctx context.Context) error {
	offsets, err := s.offsets(ctx)
	if err != nil {
		return err
	}
	return s.record(ctx, offsets)
}

// CheckPartition is for a consumer that is about to start at a partition's oldest record, and holds none of its records.
func (s *Store) CheckPartition(ctx context.Context, group, topic string, partition int32) error {
	offsets, err := s.Kafka.GroupOffsets(ctx, map[string]string{group: topic})
	if err != nil {
		return err
	}
	i := slices.IndexFunc(offsets, func(o consumer.GroupOffset) bool { return o.Partition == partition })
	if i < 0 {
		return fault.Outage(fault.Kafka, fmt.Errorf("topic %s has no partition %d", topic, partition))
	}
	offsets[i].Running = false
	return s.record(ctx, offsets[i:i+1])
}

// commitWait is long enough for a running group to commit the records that it has finished.
const commitWait = time.Second

// Find returns the open losses, and those that no process has recorded yet, which have no id. It changes nothing.
func (s *Store) Find(ctx context.Context) ([]Loss, error) {
	suspected, err := s.unrecorded(ctx)
	if err != nil {
		return nil, err
	}
	if len(suspected) > 0 {
		time.Sleep(commitWait)
		again, err := s.unrecorded(ctx)
		if err != nil {
			return nil, err
		}
		suspected = slices.DeleteFunc(again, func(l Loss) bool { return !slices.ContainsFunc(suspected, l.hasSameStart) })
	}
	open, err := s.Open(ctx)
	unlisted := slices.DeleteFunc(suspected, func(l Loss) bool { return slices.ContainsFunc(open, l.hasSameStart) })
	return append(open, unlisted...), err
}

func (l Loss) hasSameStart(other Loss) bool {
	return l.Group == other.Group && l.Partition == other.Partition && l.From == other.From
}

// unrecorded returns the losses that are not stored yet. It includes the running groups, whose members may be dead or stuck.
func (s *Store) unrecorded(ctx context.Context) ([]Loss, error) {
	offsets, err := s.offsets(ctx)
	if err != nil {
		return nil, err
	}
	for i := range offsets {
		offsets[i].Running = false
	}
	found, err := compare(ctx, s.DB, offsets, "")
	return found.losses, err
}

func (s *Store) offsets(ctx context.Context) ([]consumer.GroupOffset, error) {
	groups, err := watchedGroups(ctx, s.DB, "")
	if err != nil {
		return nil, err
	}
	reads := make(map[string]string, len(groups))
	for name, g := range groups {
		reads[name] = g.Topic
	}
	return s.Kafka.GroupOffsets(ctx, reads)
}

// record stores each loss in the transaction that moves the saved offset past it, and so only once.
func (s *Store) record(ctx context.Context, offsets []consumer.GroupOffset) error {
	found, err := compare(ctx, s.DB, offsets, "")
	if err != nil || len(found.moved) == 0 {
		return err
	}
	if len(found.losses) == 0 {
		return saveOffsets(ctx, s.DB, found.moved)
	}
	return postgres.InTx(ctx, s.DB, func(tx *sqlx.Tx) error {
		found, err := compare(ctx, tx, offsets, "FOR UPDATE")
		if err != nil {
			return err
		}
		for _, l := range found.losses {
			if err := insert(ctx, tx, l); err != nil {
				return err
			}
		}
		return saveOffsets(ctx, tx, found.moved)
	})
}

func insert(ctx context.Context, tx *sqlx.Tx, l Loss) error {
	stored, err := find(ctx, tx, `
		INSERT INTO losses (group_name, topic, partition, from_offset, to_offset) VALUES ($1, $2, $3, $4, $5) RETURNING `+columns,
		l.Group, l.Topic, l.Partition, l.From, l.To)
	if err != nil {
		return err
	}
	return audit.Record(ctx, tx, audit.Change{Actor: "sluice", Action: "loss.record", Subjects: subjects(stored), Detail: stored[0]})
}
