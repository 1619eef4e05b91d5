package payment

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sluice/handlers/feedback"
	"sluice/handlers/order"
)

func addHeld(store *Store, prefix, code string, count int) {
	store.DB.MustExec(`
		INSERT INTO payments.charges (at, asks, order_id, customer, status, provider, amount, currency, reference, code, order_json)
		SELECT now(), 0, $1::text || n, 'a', 'held', 'sandbox', 5, 'USD', '', $2, '{}' FROM generate_series(1, $3) AS n`, prefix, code, count)
}

func TestManyHeldPaymentsAreReleasedByCode(t *testing.T) {
	t.Parallel()
	store := newStore(t)
	addHeld(store, "late", WaitedTooLong, 2*pageSize+1)
	addHeld(store, "unknown", OutcomeUnknown, 3)
	result, err := store.ResolveAll(t.Context(), BulkResolution{Resolution: Resolution{Decision: "charge"}, Codes: []string{WaitedTooLong}})
	require.NoError(t, err)
	assert.Equal(t, Resolved{Resolved: 2*pageSize + 1}, result)
	require.NoError(t, start(t, store, Sandbox, "").RetryPending(t.Context()))
	awaitCount(t, store, 2*pageSize+1, `payments.charges WHERE status = 'completed'`)
	awaitCount(t, store, 3, `payments.charges WHERE status = 'held'`)
}

func TestAVerdictThatWasThoughtLostIsChargedUnlessAPersonHasDecided(t *testing.T) {
	t.Parallel()
	store := newStore(t)
	s := start(t, store, Sandbox, "")
	addHeld(store, "o", VerdictLost, 2)
	_, err := store.Resolve(t.Context(), "o2", Resolution{Decision: "refused"})
	require.NoError(t, err)
	for id, want := range map[string]order.PaymentStatus{"o1": order.PaymentCompleted, "o2": order.PaymentRefused} {
		require.NoError(t, handle(dropEvents(t, store), s, confirmed(id)))
		c, err := store.Get(t.Context(), id)
		require.NoError(t, err)
		assert.Equal(t, want, c.Status)
	}
}

func TestAHeldPaymentOfAnOrderKnownToBeBadIsNotCharged(t *testing.T) {
	t.Parallel()
	store := newStore(t)
	addHeld(store, "o", WaitedTooLong, 4)
	given := feedback.New(store.DB, "decided")
	require.NoError(t, given.Outcome(t.Context(), "o1", order.Outcome{Result: order.Refunded}))
	require.NoError(t, given.Outcome(t.Context(), "o2", order.Outcome{Result: order.Refused}))
	_, err := given.Label(t.Context(), []feedback.Label{{ID: "o3", Fraud: true}})
	require.NoError(t, err)
	_, err = store.Resolve(t.Context(), "o1", Resolution{Decision: "charge"})
	assert.ErrorContains(t, err, "because it was refunded")

	all := BulkResolution{Resolution: Resolution{Decision: "charge"}, Codes: []string{WaitedTooLong}}
	result, err := store.ResolveAll(t.Context(), all)
	require.NoError(t, err)
	assert.Equal(t, Resolved{1, []Skipped{
		{"o1", "it was refunded"}, {"o2", "its payment was refused by the processor"}, {"o3", "it is labelled fraud"},
	}}, result)
	all.Decision = "refused"
	result, err = store.ResolveAll(t.Context(), all)
	require.NoError(t, err)
	assert.Equal(t, Resolved{Resolved: 3}, result)
}
