package audit

import (
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestEachWrongChargeOrWebhookIsFound(t *testing.T) {
	for name, c := range map[string]struct {
		change func(*Evidence)
		want   []Kind
	}{
		"nothing wrong":      {func(*Evidence) {}, nil},
		"a webhook repeated": {func(e *Evidence) { e.Webhooks = append(e.Webhooks, e.Webhooks[0]) }, nil},
		"never charged":      {func(e *Evidence) { e.Charges, e.Webhooks = nil, e.Webhooks[:1] }, []Kind{Uncharged}},
		"charged twice":      {func(e *Evidence) { e.Charges = append(e.Charges, e.Charges[0]) }, []Kind{ChargedTwice}},
		"another amount":     {func(e *Evidence) { e.Charges[0].Amount = "70" }, []Kind{WrongCharge}},
		"declined, charged":  {func(e *Evidence) { e.Rows[0].Verdict.Verdict = "declined" }, []Kind{WrongCharge, WrongWebhook}},
		"refused, told paid": {func(e *Evidence) { e.Charges[0].Refused = true }, []Kind{Undelivered, WrongWebhook}},
		"never taken":        {func(e *Evidence) { e.Webhooks[1].Taken = false }, []Kind{Undelivered}},
		"a bad signature":    {func(e *Evidence) { e.Webhooks[1].Forged = "no match" }, []Kind{WrongWebhook}},
		"one id for two":     {func(e *Evidence) { e.Webhooks[1].ID = "1" }, []Kind{WrongWebhook}},
		"two ids for one": {func(e *Evidence) {
			e.Webhooks = append(e.Webhooks, Webhook{ID: "x", Type: "order.scored", OrderID: "o0"})
		}, []Kind{WrongWebhook}},
	} {
		var r run
		r.store(1, 2, 1)
		r.Charges = []Charge{{OrderID: "o0", Amount: "7"}}
		r.Webhooks = []Webhook{
			{ID: "1", Type: "order.scored", OrderID: "o0", Taken: true},
			{ID: "2", Type: "payment.completed", OrderID: "o0", Taken: true, Body: [32]byte{2}},
		}
		c.change(&r.Evidence)
		report := Report{Findings: map[Kind][]string{}}
		report.JudgeSideEffects(r.Evidence)
		assert.ElementsMatch(t, c.want, slices.Collect(maps.Keys(report.Findings)), name)
	}
}
