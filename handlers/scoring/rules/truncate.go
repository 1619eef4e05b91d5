package rules

import (
	"strings"

	"sluice/handlers/order"
)

const (
	// maxExplanationBytes keeps a verdict, with its order, far below Kafka's limit on a record.
	maxExplanationBytes = 256 << 10
	// maxValueBytes is how much of a text an explanation repeats. The order itself has all of it.
	maxValueBytes = 256
)

// truncateExplanation limits the size of a decision's features and reasons. The verdict,
// the score and each rule's name, points and action always stay.
func truncateExplanation(d *order.Decision) {
	// No byte of text takes more than six in JSON, and no number more than 64.
	const worstEscape, perMember = 6, 80
	worst := 0
	cut := func(values order.Values) {
		for i := range values {
			v := &values[i]
			if len(v.Value.Text) > maxValueBytes {
				v.Value.Text = strings.ToValidUTF8(v.Value.Text[:maxValueBytes], "") + "…"
			}
			worst += worstEscape*(len(v.Name)+len(v.Value.Text)) + perMember
		}
	}
	cut(d.Features)
	for _, reasons := range [...]order.Reasons{d.Reasons, d.Shadow} {
		for _, r := range reasons {
			cut(r.Values)
			worst += worstEscape*(len(r.Rule)+len(r.Reason)) + perMember
		}
	}
	if worst > maxExplanationBytes {
		dropDetails(d)
	}
}

// dropDetails removes the text and values of the reasons that do not fit into maxExplanationBytes.
func dropDetails(d *order.Decision) {
	room := maxExplanationBytes - len(d.Features.AppendJSON(nil))
	for _, reasons := range [...]order.Reasons{d.Reasons, d.Shadow} {
		for i := range reasons {
			if room > 0 {
				room -= len(reasons[i : i+1].AppendJSON(nil))
			}
			if room <= 0 {
				reasons[i].Reason, reasons[i].Values = "…", nil
			}
		}
	}
}
