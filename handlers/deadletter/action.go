package deadletter

import (
	"bytes"
	"context"
	"fmt"

	"github.com/ThreeDotsLabs/watermill/message"
	"github.com/jmoiron/sqlx"

	"sluice/handlers/audit"
	"sluice/middleware/consumer"
	"sluice/middleware/fault"
	"sluice/middleware/outbox"
	"sluice/middleware/postgres"
)

// MaxReplayBytes keeps a replay within any broker's default limit, so that it
// cannot block the outbox.
const MaxReplayBytes = consumer.MaxEmitBytes

// Action is what an operator does with a letter.
type Action string

// The actions.
const (
	Replay  Action = "replay"
	Discard Action = "discard"
)

// Result is the state that the action leaves a letter in.
func (a Action) Result() State {
	if a == Replay {
		return Replayed
	}
	return Discarded
}

// Do acts on one letter, with an edited payload if edit is not nil. Asking
// again for what has been done changes nothing.
func (s *Store) Do(ctx context.Context, action Action, id int64, edit []byte) (*Letter, error) {
	err := postgres.InTx(ctx, s.DB, func(tx *sqlx.Tx) error {
		letters, err := lock(ctx, tx, `id = $1`, id)
		if err != nil {
			return err
		}
		if len(letters) == 0 {
			return ErrNotFound
		}
		l := &letters[0]
		if edit != nil {
			_, edit = s.Cards.Scrub(nil, edit)
			edit = append([]byte{}, edit...) // an empty edit is still an edit
		}
		if l.State == action.Result() && (edit == nil || bytes.Equal(edit, l.Edited)) {
			return nil
		}
		if edit != nil {
			l.Edited = edit
			_, err := tx.ExecContext(ctx, `UPDATE dead_letters SET edited_payload = $2 WHERE id = $1`, id, edit)
			if err != nil {
				return postgres.Classify(err)
			}
		}
		if err := action.check(l); err != nil {
			return err
		}
		return s.apply(ctx, tx, action, letters)
	})
	if err != nil {
		return nil, err
	}
	return s.Get(ctx, id)
}

// Progress is the outcome of acting on the letters that match a filter.
type Progress struct {
	Done    int   `json:"done"`
	Skipped int   `json:"skipped" doc:"Letters that the action does not apply to; ask for one by id to see why."`
	After   int64 `json:"after,omitempty" doc:"If set, more may match: pass it on to go on."`
}

// pageSize is how many letters one transaction acts on.
const pageSize = 500

// DoAll acts on matching letters with an id above after, oldest first, until
// it has seen about limit. One that fails again meanwhile is not acted on twice.
func (s *Store) DoAll(ctx context.Context, action Action, f Filter, after int64, limit int) (Progress, error) {
	p := Progress{After: after}
	for more := true; more && (limit == 0 || p.Done+p.Skipped < limit); {
		err := postgres.InTx(ctx, s.DB, func(tx *sqlx.Tx) error {
			w := f.where()
			w.and("id > ?", p.After)
			var ids []int64
			if err := tx.SelectContext(ctx, &ids, pageSQL(w, "ASC", pageSize)+` ORDER BY id`, w.planned()...); err != nil {
				return postgres.Classify(err)
			}
			more = len(ids) > 0
			if !more {
				p.After = 0
				return nil
			}
			// The filter is tested again under the lock, in case another operator was first.
			w.and("id = ANY(?)", ids)
			letters, err := lock(ctx, tx, w.String(), w.planned()...)
			if err != nil {
				return err
			}
			var chosen []Letter
			for _, l := range letters {
				if l.State != action.Result() && action.check(&l) == nil {
					chosen = append(chosen, l)
				}
			}
			p = Progress{p.Done + len(chosen), p.Skipped + len(letters) - len(chosen), ids[len(ids)-1]}
			return s.apply(ctx, tx, action, chosen)
		})
		if err != nil {
			return Progress{}, err
		}
	}
	return p, nil
}

func lock(ctx context.Context, tx *sqlx.Tx, where string, args ...any) (letters []Letter, err error) {
	err = tx.SelectContext(ctx, &letters, `SELECT `+letterColumns+` FROM dead_letters WHERE `+where+` ORDER BY id FOR UPDATE`, args...)
	return letters, postgres.Classify(err)
}

// check returns a conflict if the action does not apply to the letter.
func (a Action) check(l *Letter) error {
	switch {
	case l.Erased:
		return fault.Conflict("this dead letter has been erased")
	case l.State == Replayed:
		return fault.Conflict("this dead letter has been replayed, and has not failed again")
	case a == Discard:
		return nil
	case l.Handler == consumer.UnknownHandler:
		return fault.Conflict("another program wrote this dead letter, so no handler would take it")
	case l.replayBytes() > MaxReplayBytes:
		const tooLarge = "this dead letter is larger than the %d bytes that a replay can be; replay it with a smaller payload"
		return fault.Conflict(fmt.Sprintf(tooLarge, MaxReplayBytes))
	}
	return nil
}

// apply changes the letters and queues their replays in one transaction, so a
// replay is neither lost nor doubled if Sluice dies halfway.
func (s *Store) apply(ctx context.Context, tx *sqlx.Tx, action Action, letters []Letter) error {
	ids := make([]int64, len(letters))
	var replays []*message.Message
	for i := range letters {
		ids[i] = letters[i].ID
		if action == Replay {
			replays = append(replays, letters[i].replay().Message(ctx))
		}
	}
	_, err := tx.ExecContext(ctx, `
		WITH changed AS (
			UPDATE dead_letters SET state = $2, replays = replays + ($2 = 'replayed')::int WHERE id = ANY($1)
			RETURNING id, replays, state, state = 'replayed' AND edited_payload IS NOT NULL
		)
		INSERT INTO dead_letter_events (letter_id, replay, kind, edited) SELECT * FROM changed ON CONFLICT DO NOTHING`,
		postgres.Replan, ids, action.Result())
	if err != nil {
		return postgres.Classify(err)
	}
	if len(letters) == 0 {
		return nil
	}
	change := action.change(letters)
	if action == Discard {
		change.Items, err = AsClosed(ctx, tx, ids)
	} else {
		err = audit.CheckRepaired(ctx, tx) // the letter may have been erased since the backup
	}
	if err != nil {
		return err
	}
	if err := audit.Record(ctx, tx, change); err != nil {
		return err
	}
	return outbox.Add(tx, s.ReplayTopic, replays...)
}

func (a Action) change(letters []Letter) audit.Change {
	subjects, edited := make([]string, len(letters)), 0
	for i, l := range letters {
		subjects[i] = fmt.Sprint("dead-letter:", l.ID)
		if a == Replay && l.Edited != nil {
			edited++
		}
	}
	return audit.Change{Action: "dead-letter." + string(a), Subjects: subjects, Detail: struct {
		Count  int   `json:"count"`
		Edited int   `json:"edited,omitzero"`
		First  int64 `json:"first_id"`
		Last   int64 `json:"last_id"`
	}{len(letters), edited, letters[0].ID, letters[len(letters)-1].ID}}
}

func (l *Letter) replay() consumer.DeadLetter {
	payload := l.Payload
	if l.Edited != nil {
		payload = l.Edited
	}
	return consumer.DeadLetter{Handler: l.Handler, FailedAt: l.FailedAt, Record: consumer.Record{
		Origin:  consumer.Origin{Topic: l.Topic, Partition: l.Partition, Offset: l.Offset, Timestamp: l.WrittenAt},
		Key:     l.Key,
		Payload: payload,
		Headers: consumer.HeaderMap(l.Headers),
		Replay:  l.Replays + 1,
	}}
}

func (l *Letter) replayBytes() int {
	const headerOverhead = 10
	n := len(l.Key) + len(l.replay().Payload)
	for _, h := range l.Headers {
		n += len(h.Name) + len(h.Value) + headerOverhead
	}
	return n
}
