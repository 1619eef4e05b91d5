package deadletter

import (
	"bytes"
	"cmp"
	"context"
	"strconv"

	"github.com/go-json-experiment/json"
	"github.com/jmoiron/sqlx"

	"sluice/handlers/order"
	"sluice/middleware/postgres"
)

// rewriteBatch is small, as a letter may have megabytes.
const rewriteBatch = 50

// Rewrite takes the card numbers out of the next letters by id. It returns the last id, or "" at the end.
// Without a key it does nothing, since a letter whose number is only removed cannot be replayed.
func Rewrite(ctx context.Context, tx *sqlx.Tx, cards order.CardKey, after string) (last string, changed int, err error) {
	if len(cards) == 0 {
		return "", 0, nil
	}
	var letters []Letter
	err = tx.SelectContext(ctx, &letters, `SELECT `+letterColumns+` FROM dead_letters WHERE id > $1::text::bigint ORDER BY id LIMIT $2`,
		postgres.Replan, cmp.Or(after, "0"), rewriteBatch)
	if err != nil {
		return "", 0, err
	}
	for _, l := range letters {
		last = strconv.FormatInt(l.ID, 10)
		oldError := l.Error
		if !l.scrub(cards) {
			continue
		}
		headers, err := json.Marshal(l.Headers)
		if err != nil {
			return "", 0, err
		}
		_, err = tx.ExecContext(ctx, `
			WITH history AS (UPDATE dead_letter_events SET error = $6 WHERE letter_id = $1 AND error = $8)
			UPDATE dead_letters SET key = $2, payload = $3, edited_payload = $4, headers = $5, error = $6, cause = $7
			WHERE id = $1 AND NOT erased`,
			l.ID, l.Key, l.Payload, l.Edited, headers, l.Error, causeOf(l.Error), oldError)
		if err != nil {
			return "", 0, err
		}
		changed++
	}
	return last, changed, nil
}

// scrub takes card numbers out of the letter, and reports whether there were any.
func (l *Letter) scrub(cards order.CardKey) bool {
	before, failure := *l, []byte(l.Error)
	texts := []*[]byte{&failure}
	for i := range l.Headers {
		texts = append(texts, &l.Headers[i].Value)
	}
	l.Key, l.Payload = cards.Scrub(l.Key, l.Payload, texts...)
	l.Key, l.Edited = cards.Scrub(l.Key, l.Edited, texts...)
	l.Error = string(failure)
	return !bytes.Equal(before.Key, l.Key) || !bytes.Equal(before.Payload, l.Payload) || !bytes.Equal(before.Edited, l.Edited)
}
