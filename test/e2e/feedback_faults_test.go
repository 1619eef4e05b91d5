package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	json "github.com/go-json-experiment/json/v1"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sluice/handlers/feedback"
	"sluice/handlers/order"
)

func TestAnUnmatchedLabelDelaysNoOtherFeedback(t *testing.T) {
	_, n := running(t)
	n.applyRules(feedbackRules)
	n.score(`"id":"x","customer":"a","merchant":"m","price":1`)
	n.tell("/labels", `{"labels":[{"reference":"ch_unknown","fraud":true}]}`)
	n.tell("/orders/x/label", `{"fraud":true}`)
	assert.Equal(t, json.Number("1"), n.score(`"id":"y","customer":"b","merchant":"m","price":1`).Features["frauds"])

	n.tell("/orders/y/outcome", `{"result":"authorized","reference":"ch_unknown"}`)
	assert.Equal(t, json.Number("2"), n.score(`"customer":"c","merchant":"m","price":1`).Features["frauds"])
}

func TestManyLabelsForOneOrderQueueOneUpdate(t *testing.T) {
	t.Parallel()
	s := newSystem(t, addresses{})
	require.NoError(t, s.serve().Kill()) // it has migrated the database
	store, labels := feedback.New(s.db, ""), make([]feedback.Label, feedback.MaxLabels)
	for i := range labels {
		labels[i] = []feedback.Label{{ID: "x", Fraud: true}, {Reference: "ch_1"}}[i%2]
	}
	_, err := store.Label(t.Context(), labels)
	require.NoError(t, err)
	assert.Equal(t, []int{2}, query[int](s, `SELECT count(*) FROM window_updates`))
	for _, id := range []string{"x", "y", "z"} {
		require.NoError(t, store.Outcome(t.Context(), id, order.Outcome{Result: order.Authorized, Reference: "ch_1"}))
	}

	tx := s.db.MustBegin()
	defer func() { _ = tx.Rollback() }()
	ids, taken, err := feedback.TakeUpdates(t.Context(), tx, 1000)
	require.NoError(t, err)
	assert.Equal(t, []string{"x", "y", "z"}, ids)
	assert.Equal(t, 5, taken)

	given, err := store.OfAll(t.Context(), ids)
	require.NoError(t, err)
	assert.Equal(t, []int{10_000, 5000, 5000}, []int{len(given[0].Labels), len(given[1].Labels), len(given[2].Labels)})
	assert.False(t, given[0].Label().Fraud, "the one given last")
	assert.Same(t, &given[1].Labels[0], &given[2].Labels[0], "orders with one reference share its labels")
}

func TestARefundedRefusedOrFraudulentOrderCannotBeApproved(t *testing.T) {
	s, n := running(t)
	const approve = `{"decision":"approve"}`
	for id, c := range map[string]struct{ told, reason string }{
		"refunded":  {`outcome {"result":"refunded"}`, "was refunded"},
		"late":      {`outcome {"result":"refunded"};outcome {"result":"authorized"}`, "was refunded"},
		"refused":   {`outcome {"result":"refused"}`, "refused by the processor"},
		"fraud":     {`label {"fraud":true}`, "labelled fraud"},
		"disputed":  {`outcome {"result":"authorized","reference":"ch_1"}`, "labelled fraud"},
		"retried":   {`outcome {"result":"refused"};outcome {"result":"authorized"}`, ""},
		"corrected": {`label {"fraud":true};label {"fraud":false}`, ""},
	} {
		n.score(`"id":%q,"customer":"a","price":1000`, id)
		n.tell("/labels", `{"labels":[{"reference":"ch_1","fraud":true}]}`)
		for told := range strings.SplitSeq(c.told, ";") {
			path, body, _ := strings.Cut(told, " ")
			n.tell("/orders/"+id+"/"+path, body)
		}
		review := "/orders/" + id + "/review"
		if c.reason == "" {
			n.tell(review, approve)
			continue
		}
		assert.Contains(t, expect[problemJSON](n, http.StatusConflict, n.post(review, approve)).Detail, c.reason, id)
		out, code := run(t, n.program, "review", "approve", id)
		assert.Equal(t, 1, code)
		assert.Contains(t, out, c.reason)
		assert.Contains(t, n.tell(review, `{"decision":"decline"}`), `"status":"declined"`)
	}

	// Feedback waits for a decision that is under way, so neither can miss the other.
	for i, told := range [][2]string{{"label", `{"fraud":true}`}, {"outcome", `{"result":"refunded"}`}} {
		id := fmt.Sprint("raced", i)
		n.score(`"id":%q,"customer":"a","price":1000`, id)
		deciding := s.db.MustBegin()
		deciding.MustExec(`SELECT FROM orders WHERE id = $1 FOR UPDATE`, id)
		answered := make(chan response, 1)
		go func() {
			r, _ := n.try(http.MethodPost, "/orders/"+id+"/"+told[0], told[1])
			answered <- r
		}()
		eventually(t, "the feedback waits or is stored", func() bool {
			const waiting = `SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'transactionid'`
			return len(answered) > 0 || query[int](s, waiting)[0] > 0
		})
		assert.Empty(t, answered)
		require.NoError(t, deciding.Rollback())
		assert.Equal(t, http.StatusOK, (<-answered).status)
	}
}

func TestALateAuthorizationDoesNotUndoARefund(t *testing.T) {
	_, n := running(t)
	n.applyRules("features:\n  refunds: {by: merchant, window: 1d, agg: count, where: outcome == \"refunded\"}\n")
	n.score(`"id":"x","customer":"a","merchant":"m","price":1`)
	n.tell("/orders/x/outcome", `{"result":"refunded","reference":"re_1"}`)
	assert.Contains(t, n.tell("/orders/x/outcome", `{"result":"authorized","reference":"ch_1"}`), `"result":"refunded"`)
	assert.Equal(t, json.Number("1"), n.score(`"customer":"b","merchant":"m","price":1`).Features["refunds"])
	assert.Contains(t, n.tell("/labels", `{"labels":[{"reference":"ch_1","fraud":true}]}`), `"unmatched":0`, "its reference counts")
}
