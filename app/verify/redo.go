package verify

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/jmoiron/sqlx"

	"sluice/app/internal/apikey"
	"sluice/app/internal/loss"
	"sluice/handlers/audit"
	"sluice/handlers/deadletter"
	"sluice/handlers/feedback"
	"sluice/handlers/notify"
	"sluice/handlers/scoring/lists"
)

// The actions whose effect is checked, and not only their events.
const (
	revokeKey   = "key.revoke"
	eraseOrder  = "order.erase"
	eraseLetter = "dead-letter.erase"
)

// redos has, by action, the function that applies a lost change again. Each returns a note on what stays lost, if anything.
var redos = map[string]func(*run, context.Context, *sqlx.Tx, audit.Message) (lost string, err error){
	revokeKey:             (*run).redoRevocation,
	eraseOrder:            (*run).redoRemoval,
	"order.expire":        (*run).redoRemoval,
	eraseLetter:           (*run).redoLetters,
	"dead-letter.expire":  (*run).redoLetters,
	"dead-letter.discard": (*run).redoLetters,
	"order.label":         (*run).redoLabels,
	"order.outcome":       (*run).redoOutcomes,
	"lists.add":           (*run).redoLists,
	"lists.remove":        (*run).redoLists,
	"loss.acknowledge":    (*run).redoAcknowledgement,
	"webhook.remove":      (*run).redoWebhookRemoval,
}

// redoneFirst reports whether a change is redone before anything else is stored.
// Letters that an event names by id must be found before the repair gives out new ids.
func redoneFirst(m audit.Message) bool {
	aboutLetters := strings.HasPrefix(m.Action, "dead-letter.") && (!m.Tracked || m.Action != "dead-letter.discard")
	return m.Action == revokeKey || aboutLetters && redos[m.Action] != nil
}

// undone reports whether a revocation or an erasure is no longer in effect, even if the database has its event.
func (r *run) undone(ctx context.Context, m audit.Message) (bool, error) {
	switch m.Action {
	case revokeKey:
		return r.Keys.IsLive(ctx, keyOf(m).ID)
	case eraseOrder:
		return r.noteErasure(ctx, m)
	case eraseLetter:
		letters, err := audit.ItemsOf[deadletter.Closed](m)
		if err != nil {
			return false, err
		}
		erased, err := r.Letters.AllErased(ctx, letters)
		return !erased, err
	}
	return false, nil
}

// keyOf returns a key with no id for an event that names none.
func keyOf(m audit.Message) (key apikey.Key) {
	_ = json.Unmarshal(m.Detail, &key)
	return key
}

func (r *run) redoRevocation(ctx context.Context, _ *sqlx.Tx, m audit.Message) (string, error) {
	return "", r.Keys.RestoreRevocation(ctx, keyOf(m))
}

func (r *run) redoWebhookRemoval(ctx context.Context, tx *sqlx.Tx, m audit.Message) (string, error) {
	for _, id := range numbersIn(m) {
		if err := notify.RestoreRemoval(ctx, tx, id, m.At); err != nil {
			return "", err
		}
	}
	return "", nil
}

func (r *run) redoAcknowledgement(ctx context.Context, tx *sqlx.Tx, m audit.Message) (string, error) {
	return "", loss.RestoreAcknowledgement(ctx, tx, numbersIn(m), m.Event)
}

// numbersIn returns the ids in subjects such as webhook:7.
func numbersIn(m audit.Message) (ids []int64) {
	for _, subject := range m.Subjects {
		_, text, _ := strings.Cut(subject, ":")
		id, err := strconv.ParseInt(text, 10, 64)
		if err == nil {
			ids = append(ids, id)
		}
	}
	return ids
}

func (r *run) redoLetters(ctx context.Context, tx *sqlx.Tx, m audit.Message) (lost string, err error) {
	letters, err := audit.ItemsOf[deadletter.Closed](m)
	if !m.Tracked {
		letters, lost, err = untrackedLetters(ctx, tx, m)
	}
	if err != nil {
		return "", err
	}
	if m.Action == "dead-letter.discard" {
		return lost, deadletter.RestoreDiscard(ctx, tx, letters, m.At)
	}
	return lost, deadletter.RestoreErasure(ctx, tx, letters)
}

func (r *run) redoLabels(ctx context.Context, tx *sqlx.Tx, m audit.Message) (lost string, err error) {
	labels, err := audit.ItemsOf[feedback.StoredLabel](m)
	if !m.Tracked {
		labels, lost, err = untrackedLabels(m)
	}
	if err != nil {
		return "", err
	}
	return lost, feedback.RestoreLabels(ctx, tx, labels)
}

func (r *run) redoOutcomes(ctx context.Context, tx *sqlx.Tx, m audit.Message) (lost string, err error) {
	outcomes, err := audit.ItemsOf[feedback.StoredOutcome](m)
	if err != nil {
		return "", err
	}
	for _, o := range outcomes {
		whole, err := feedback.RestoreOutcome(ctx, tx, r.cipher, o)
		if err != nil {
			return "", err
		}
		if !whole {
			lost = "its reference and code are lost, as this database has no key to them; send the outcome again"
		}
	}
	return lost, nil
}

func (r *run) redoLists(ctx context.Context, tx *sqlx.Tx, m audit.Message) (lost string, err error) {
	entries, err := audit.ItemsOf[lists.ChangedEntry](m)
	if !m.Tracked {
		entries, lost, err = r.untrackedEntries(m)
	}
	if err != nil {
		return "", err
	}
	unreadable, err := lists.Restore(ctx, tx, r.cipher, entries)
	if unreadable > 0 {
		lost = fmt.Sprintf("the notes of %d entries are lost, as this database has no key to them", unreadable)
	}
	return lost, err
}

// cannotRedo says what to do about a lost change that the audit topic cannot bring back.
func (r *run) cannotRedo(ctx context.Context, _ *sqlx.Tx, m audit.Message) (lost string, err error) {
	switch m.Action {
	case "order.review", "dead-letter.replay", "payment.resolve":
		return "", nil // other topics bring these back
	case "webhook.retry":
		return "", nil // the failed deliveries are listed again
	case "loss.record":
		return fmt.Sprintf("Kafka deleted these records unread, and sluice losses may not list them: %s", m.Detail), nil
	case "key.create":
		return r.unlessEnded(ctx, m, revokeKey, "the key is lost; create another")
	case "webhook.add":
		return r.unlessEnded(ctx, m, "webhook.remove", fmt.Sprintf("the endpoint %s is lost; add it again", m.Detail))
	case "rules.apply", "rules.rollback":
		return "this change of rules is lost; check that the live rules are those you want", nil
	case "wallet.deposit", "wallet.transfer":
		return fmt.Sprintf("it is lost, and a repair moves no money; send it again: %s", m.Detail), nil
	case "payment.provider":
		return "this choice is lost; the provider that Sluice starts with applies from that start on", nil
	}
	return "it cannot be brought back; do it again", nil
}

// unlessEnded returns the advice, unless the key or webhook was also revoked or removed since the backup.
func (r *run) unlessEnded(ctx context.Context, m audit.Message, ending, advice string) (string, error) {
	ended, err := r.scratch.texts(ctx, `SELECT id FROM verify_changes WHERE action = $1 AND subject = $2`, ending, subjectOf(m))
	if len(ended) > 0 {
		return "", err
	}
	return advice, err
}
