// Package loss finds the records that Kafka deleted before one of Sluice's groups
// had read them, and keeps each loss on record until a person acknowledges it.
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

// Loss is a run of records that one group never read.
type Loss struct {
	ID        int64     `json:"id"`
	FoundAt   time.Time `json:"found_at" db:"found_at"`
	Group     string    `json:"group" db:"group_name"`
	Topic     string    `json:"topic"`
	Partition int32     `json:"partition"`
	From      int64     `json:"from_offset" db:"from_offset" doc:"The first offset that was lost."`
	To        int64     `json:"to_offset" db:"to_offset" doc:"The offset after the last one."`
	Records   int64     `json:"records" doc:"How many offsets that is. A transactional producer's markers are among them."`

	AcknowledgedAt *time.Time `json:"acknowledged_at,omitempty" db:"acknowledged_at"`
	AcknowledgedBy string     `json:"acknowledged_by,omitempty" db:"acknowledged_by"`
	Note           string     `json:"note,omitempty"`
}

const columns = `id, found_at, group_name, topic, partition, from_offset, to_offset, to_offset - from_offset AS records,
	acknowledged_at, acknowledged_by, note`

func (l Loss) String() string {
	return fmt.Sprintf("Kafka deleted %d records of %s/%d (offsets %d to %d) before group %s read them",
		l.Records, l.Topic, l.Partition, l.From, l.To-1, l.Group)
}

// Kafka reads the offsets of groups. Reads gives each group's topic.
type Kafka interface {
	GroupOffsets(ctx context.Context, reads map[string]string) ([]consumer.GroupOffset, error)
}

// Store keeps losses, and how far each watched group has read, in PostgreSQL.
type Store struct {
	DB    *sqlx.DB
	Kafka Kafka
}

func find(ctx context.Context, db sqlx.QueryerContext, query string, args ...any) ([]Loss, error) {
	losses := []Loss{}
	err := sqlx.SelectContext(ctx, db, &losses, query, args...)
	for i := range losses {
		l := &losses[i]
		l.FoundAt = l.FoundAt.UTC()
		if l.AcknowledgedAt != nil {
			*l.AcknowledgedAt = l.AcknowledgedAt.UTC()
		}
	}
	return losses, postgres.Classify(err)
}

// List returns up to limit losses with an id below before, newest first. Unless all is set, it leaves out the acknowledged.
func (s *Store) List(ctx context.Context, all bool, before int64, limit int) ([]Loss, error) {
	return find(ctx, s.DB, `SELECT `+columns+` FROM losses WHERE ($1 OR acknowledged_at IS NULL) AND id < $2 ORDER BY id DESC LIMIT $3`,
		all, before, limit)
}

// Open returns the losses that nobody has acknowledged, oldest first.
func (s *Store) Open(ctx context.Context) ([]Loss, error) {
	return find(ctx, s.DB, `SELECT `+columns+` FROM losses WHERE acknowledged_at IS NULL ORDER BY id`)
}

// Acknowledgement says that a person knows of some losses.
type Acknowledgement struct {
	IDs    []int64 `json:"ids,omitempty" maxItems:"1000"`
	All    bool    `json:"all,omitempty" doc:"Every loss that is open, in place of ids."`
	Retire bool    `json:"retire,omitempty" doc:"Also stop watching their groups, until a process starts that runs them."`
	Note   string  `json:"note,omitempty" maxLength:"4000" doc:"What was done about it, for the audit trail."`
}

// Acknowledge closes losses, and returns those that were open.
func (s *Store) Acknowledge(ctx context.Context, a Acknowledgement) (closed []Loss, err error) {
	a.Note = postgres.CleanText(a.Note, len(a.Note))
	err = postgres.InTx(ctx, s.DB, func(tx *sqlx.Tx) error {
		named, err := find(ctx, tx, `SELECT `+columns+` FROM losses WHERE id = ANY($1)`, a.IDs)
		if err != nil {
			return err
		}
		for _, id := range a.IDs {
			if !slices.ContainsFunc(named, func(l Loss) bool { return l.ID == id }) {
				return fault.NotFound(fmt.Sprint("no loss has the id ", id))
			}
		}
		closed, err = find(ctx, tx, `
			UPDATE losses SET acknowledged_at = now(), acknowledged_by = $3, note = $4
			WHERE acknowledged_at IS NULL AND ($1 OR id = ANY($2)) RETURNING `+columns,
			a.All, a.IDs, audit.ActorOf(ctx, audit.Anonymous), a.Note)
		if err != nil {
			return err
		}
		changed := closed
		if a.Retire {
			changed = slices.Concat(closed, named)
			if err := setPaused(ctx, tx, groupsOf(changed), true); err != nil {
				return err
			}
		}
		if len(changed) == 0 {
			return nil
		}
		return audit.Record(ctx, tx, audit.Change{Action: "loss.acknowledge", Subjects: subjects(changed), Detail: a})
	})
	return closed, err
}

func groupsOf(losses []Loss) (groups []string) {
	for _, l := range losses {
		groups = append(groups, l.Group)
	}
	return groups
}

func subjects(losses []Loss) (names []string) {
	for _, l := range losses {
		names = append(names, fmt.Sprint("loss:", l.ID))
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// Recover calls repair if the group has losses that it has not been called for, acknowledged or not.
func (s *Store) Recover(ctx context.Context, group string, repair func(context.Context) error) error {
	var ids []int64
	err := s.DB.SelectContext(ctx, &ids, `SELECT id FROM losses WHERE group_name = $1 AND NOT recovered`, group)
	if err != nil || len(ids) == 0 {
		return postgres.Classify(err)
	}
	if err := repair(ctx); err != nil {
		return err
	}
	_, err = s.DB.ExecContext(ctx, `UPDATE losses SET recovered = true WHERE id = ANY($1)`, ids)
	return postgres.Classify(err)
}
