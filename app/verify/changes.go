package verify

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/jmoiron/sqlx"

	"sluice/handlers/audit"
	"sluice/middleware/consumer"
	"sluice/middleware/postgres"
)

// changesPerTx is how many lost changes one transaction redoes.
const changesPerTx = 100

// change is a message of the audit topic, and whether the database lacks it.
type change struct {
	audit.Message
	missing bool
}

// readChanges reads the audit topic, and looks each change up. None can be in flight, as a change is
// committed before its message is sent. passed is what the audit group had committed before this call.
func (v *Verifier) readChanges(
	ctx context.Context, spans, passed []consumer.OffsetRange, visit func(partition int32, c []change) error,
) error {
	return v.Kafka.Read(ctx, v.Audit.Topic, spans, func(records []consumer.Record) error {
		messages, origins := []audit.Message{}, []consumer.Origin{}
		for _, record := range records {
			m, ok := audit.ReadMessage(record.Payload)
			if ok {
				messages, origins = append(messages, m), append(origins, record.Origin)
			}
		}
		missing, err := v.Trail.Missing(ctx, messages)
		if err != nil {
			return err
		}
		byPartition := map[int32][]change{}
		for i, at := range origins {
			due := messages[i].Tracked || int(at.Partition) < len(passed) && at.Offset < passed[at.Partition].To
			byPartition[at.Partition] = append(byPartition[at.Partition], change{messages[i], missing[i] && due})
		}
		for partition, changes := range byPartition {
			if err := visit(partition, changes); err != nil {
				return err
			}
		}
		return nil
	})
}

// auditSpans returns all of the audit topic, and the part that the trail has stored.
func (v *Verifier) auditSpans(ctx context.Context) (all, passed []consumer.OffsetRange, err error) {
	passed, all, err = v.Kafka.Split(ctx, v.Audit.Group, v.Audit.Topic)
	for i := range passed {
		all[i].From = passed[i].From
	}
	return all, passed, err
}

// findChanges lists the changes that the database lacks, and all orders that were ever erased. It comes
// first, so that a repair stores nothing that was erased.
func (r *run) findChanges(ctx context.Context) error {
	all, passed, err := r.auditSpans(ctx)
	if err != nil {
		return err
	}
	err = r.readChanges(ctx, all, passed, func(_ int32, changes []change) error {
		var lost []audit.Message
		for _, c := range changes {
			undone, err := r.undone(ctx, c.Message)
			if err != nil {
				return fmt.Errorf("audit event %s: %w", c.ID, err)
			}
			if c.missing || undone {
				lost = append(lost, c.Message)
			}
		}
		return r.saveLostChanges(ctx, lost)
	})
	if err != nil {
		return err
	}
	return r.restoreChanges(ctx, true)
}

// saveLostChanges puts changes in a temporary table, without the copies that a restored outbox has sent again.
func (r *run) saveLostChanges(ctx context.Context, lost []audit.Message) error {
	if len(lost) == 0 {
		return nil
	}
	var ids, actions, subjects []string
	var times []time.Time
	var early []bool
	var encoded [][]byte
	for _, m := range lost {
		message, err := json.Marshal(m)
		if err != nil {
			return err
		}
		ids, actions, subjects = append(ids, m.ID), append(actions, m.Action), append(subjects, subjectOf(m))
		times, early, encoded = append(times, m.At), append(early, redoneFirst(m)), append(encoded, message)
	}
	return r.scratch.exec(ctx, `
		INSERT INTO verify_changes (early, at, id, action, subject, message)
		SELECT * FROM unnest($1::boolean[], $2::timestamptz[], $3::text[], $4::text[], $5::text[], $6::bytea[]) ON CONFLICT DO NOTHING`,
		early, times, ids, actions, subjects, encoded)
}

func subjectOf(m audit.Message) string {
	if len(m.Subjects) == 0 {
		return m.Action
	}
	return m.Subjects[0]
}

// checkChanges runs after the steps that restore the orders, letters and payments to which the changes refer.
func (r *run) checkChanges(ctx context.Context) error { return r.restoreChanges(ctx, false) }

// restoreChanges reports lost changes, oldest first, and redoes them in a repair. early picks those for which redoneFirst holds.
func (r *run) restoreChanges(ctx context.Context, early bool) error {
	for last := (audit.Message{}); ; {
		page, err := r.scratch.texts(ctx, `
			SELECT convert_from(message, 'UTF8') FROM verify_changes WHERE early = $1 AND (at, id) > ($2, $3) ORDER BY at, id LIMIT $4`,
			early, last.At, last.ID, changesPerTx)
		if err != nil || len(page) == 0 {
			return err
		}
		messages := make([]audit.Message, len(page))
		for i, encoded := range page {
			if err := json.Unmarshal([]byte(encoded), &messages[i]); err != nil {
				return err
			}
			r.reportChange(messages[i])
		}
		if r.Repair {
			if err := r.redoAll(ctx, messages); err != nil {
				return err
			}
		}
		last = messages[len(messages)-1]
	}
}

func (r *run) reportChange(m audit.Message) {
	switch {
	case m.Unlisted && len(m.Subjects) == 0: // the rest of a bulk call
	case redos[m.Action] != nil:
		r.addRepairable(MissingChange, subjectOf(m), "%s is not in force", describe(m))
	default:
		r.addRepairable(MissingAuditEvent, subjectOf(m), "%s is not in the audit trail", describe(m))
	}
}

func describe(m audit.Message) string {
	return fmt.Sprintf("%s by %s at %s", m.Action, m.Actor, m.At.UTC().Format(time.RFC3339))
}

// redoAll marks the changes as made in the transaction that makes them, so a repair that is cut short makes none twice.
func (r *run) redoAll(ctx context.Context, messages []audit.Message) (err error) {
	if _, err := r.hold(ctx); err != nil { // the windows are rebuilt when the hold ends
		return err
	}
	r.cipher, err = audit.LoadCipher(ctx, r.DB)
	if err != nil {
		return err
	}
	return postgres.InTx(ctx, r.DB, func(tx *sqlx.Tx) error {
		notes := make([]string, len(messages))
		for i, m := range messages {
			redo := redos[m.Action]
			if redo == nil {
				redo = (*run).cannotRedo
			}
			lost, err := redo(r, ctx, tx, m)
			if err != nil {
				return fmt.Errorf("audit event %s: %w", m.ID, err)
			}
			if lost != "" {
				named := strings.Join(m.Subjects[:min(len(m.Subjects), 3)], ", ")
				notes[i] = strings.TrimSpace(describe(m)+" "+named) + ": " + lost
			}
		}
		return audit.Restored(ctx, tx, messages, notes)
	})
}

// noteLostChanges adds the notes on what could not be redone. They stay stored until a repair gets this far.
func (r *run) noteLostChanges(ctx context.Context) error {
	if !r.Repair {
		return nil
	}
	notes, total, err := r.Trail.TakeNotes(ctx, r.Limit)
	r.Notes = append(r.Notes, notes...)
	if total > len(notes) {
		r.note("%d more changes could not be brought back whole; the audit trail lists all that was done since the backup", total-len(notes))
	}
	return err
}
