package verify

import (
	"context"
	"fmt"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/jmoiron/sqlx"

	"sluice/handlers/audit"
	"sluice/handlers/deadletter"
	"sluice/handlers/feedback"
	"sluice/handlers/scoring/lists"
)

// The first release's audit events are untracked: they have no items, and the topic keeps them for ever.
// These functions restore what their subjects and counts tell, and return a note on the rest.

func untrackedLabels(m audit.Message) (labels []feedback.StoredLabel, lost string, err error) {
	var counts struct {
		Fraud int `json:"fraud"`
	}
	if err := json.Unmarshal(m.Detail, &counts); err != nil {
		return nil, "", err
	}
	for i, subject := range m.Subjects { // frauds first
		label := feedback.StoredLabel{Fraud: i < counts.Fraud, KnownAt: m.At, GivenAt: m.At}
		kind, name, _ := strings.Cut(subject, ":")
		if kind == "order" {
			label.OrderID = name
		} else {
			label.Reference = name
		}
		labels = append(labels, label)
	}
	return labels, "any known_at is lost, and the labels count from that time" + unnamed(m), nil
}

// untrackedEntries brings back no allowed entry: it may have been meant to expire.
func (r *run) untrackedEntries(m audit.Message) (entries []lists.ChangedEntry, lost string, err error) {
	var counts struct {
		Allow int `json:"allow"`
		Block int `json:"block"`
	}
	if err := json.Unmarshal(m.Detail, &counts); err != nil {
		return nil, "", err
	}
	if counts.Allow > 0 {
		return nil, fmt.Sprintf("its %d allowed and %d blocked entries are lost; add them again", counts.Allow, counts.Block), nil
	}
	list := lists.List("")
	if counts.Block > 0 {
		list, lost = lists.Block, "any note and expiry are lost, and the blocks are back without them"
	}
	for _, subject := range m.Subjects {
		field, value, _ := strings.Cut(subject, ":")
		key := lists.Key{Field: field, Value: value}.Respell(lists.Block, r.Cards)
		entries = append(entries, lists.ChangedEntry{Key: key, List: list, ChangedAt: m.At})
	}
	return entries, strings.TrimPrefix(lost+unnamed(m), "; "), nil
}

func unnamed(m audit.Message) string {
	if m.More == 0 {
		return ""
	}
	return fmt.Sprintf("; the %d that the event does not name are lost, so send them again", m.More)
}

func untrackedLetters(ctx context.Context, tx *sqlx.Tx, m audit.Message) (letters []deadletter.Closed, lost string, err error) {
	letters, err = deadletter.AsClosedAt(ctx, tx, numbersIn(m), m.At)
	if len(m.Subjects) == 0 || len(letters) < len(m.Subjects)+m.More {
		lost = "the event does not tell all its dead letters, so some may be back as they were; do it again"
	}
	return letters, lost, err
}
