package feedback

import (
	"context"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/jmoiron/sqlx"

	"sluice/handlers/audit"
	"sluice/handlers/order"
	"sluice/middleware/postgres"
)

// StoredLabel is a label's row, as its audit event carries it.
type StoredLabel struct {
	OrderID   string    `json:"order_id,omitzero"`
	Reference string    `json:"reference,omitzero"`
	Fraud     bool      `json:"fraud"`
	KnownAt   time.Time `json:"known_at"`
	GivenAt   time.Time `json:"given_at"`
}

// StoredOutcome is an outcome's row, as its audit event carries it.
type StoredOutcome struct {
	OrderID   string          `json:"order_id"`
	Result    order.Result    `json:"result"`
	Reference audit.Encrypted `json:"reference,omitzero"`
	Code      audit.Encrypted `json:"code,omitzero"`
	At        time.Time       `json:"at"`
}

// RestoreLabels stores lost labels under their own times, so that newer ones still win. The windows must be rebuilt afterwards.
func RestoreLabels(ctx context.Context, tx *sqlx.Tx, labels []StoredLabel) error {
	encoded, err := json.Marshal(labels)
	if err != nil {
		return err
	}
	_, err = tx.ExecContext(ctx, `
		INSERT INTO labels (order_id, reference, fraud, known_at, given_at)
		SELECT order_id, reference, fraud, known_at, given_at FROM json_populate_recordset(NULL::labels, $1)`, encoded)
	return postgres.Classify(err)
}

// RestoreOutcome is like RestoreLabels. It reports whether the reference and the code could be decrypted.
func RestoreOutcome(ctx context.Context, tx *sqlx.Tx, cipher audit.Cipher, o StoredOutcome) (whole bool, err error) {
	reference, hasReference := cipher.Decrypt(o.Reference)
	code, hasCode := cipher.Decrypt(o.Code)
	_, err = tx.ExecContext(ctx, `
		INSERT INTO outcomes (order_id, result, reference, code, at) VALUES ($1, $2, nullif($3, ''), nullif($4, ''), $5)`,
		o.OrderID, o.Result, reference, code, o.At)
	return hasReference && hasCode, postgres.Classify(err)
}
