package rules

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var testEdit = Edit{
	Drop: []string{"drop"}, ZeroPoints: []string{"zero"},
	Add:    []NewRule{{Name: "new", When: "amount >= 5", Points: -3, Reason: "small, and odd", Comment: "fitted"}},
	Review: 10, Decline: 20, RulesComment: "New\nrules.", ThresholdsComment: "New thresholds.",
}

const (
	addedRule     = `  - {name: new, when: amount >= 5, points: -3, reason: "small, and odd"} # fitted` + "\n"
	newThresholds = "\n# New thresholds.\nthresholds: {review: 10, decline: 20}\n"
)

func TestAnEditKeepsTheTextThatItDoesNotChange(t *testing.T) {
	const features = `# Our shop.
features:
  a: &a {by: ip, window: 1h, agg: count} # per address
  b: {<<: *a, window: 1d}
  c: {expr: a ?? 0}
`
	edited, err := testEdit.Apply([]byte(features + `# Old rules.
rules:
# Goes with its rule.
- {name: drop, when: a > 1, points: 5}
# Stays.
- name: zero
  when: >
    b > 1
  action: review
  points: 70 # too many
thresholds:
  review: 50
`))
	require.NoError(t, err)
	assert.Equal(t, features+`
# New
# rules.
rules:
  # Stays.
  - name: zero
    when: >
      b > 1
    action: review
    points: 0 # too many
`+addedRule+newThresholds, string(edited))
}

func TestAnEditRewritesWhatCannotBeCopied(t *testing.T) {
	const rules = "# New\n# rules.\nrules:\n"
	for source, want := range map[string]string{
		"{}": rules + addedRule + newThresholds,
		`{"currency": "EUR", "rules": [{"name": "keep", "when": "ip == '::1'", "action": "allow"}]}`: "currency: EUR\n\n" + rules +
			`  - {name: keep, when: "ip == '::1'", action: allow}` + "\n" + addedRule + newThresholds,
		"---\ncurrency: EUR\n...\n": "currency: EUR\n\n" + rules + addedRule + newThresholds,
		"rules:\n- &r {name: drop, when: &w amount > 1, points: 1}\n- {<<: *r, name: zero, action: review}\nfeatures: {f: {expr: *w}}": rules +
			"  - {name: zero, action: review, when: amount > 1, points: 0}\n" + addedRule +
			"\nfeatures:\n  f: {expr: amount > 1}\n" + newThresholds,
	} {
		edited, err := testEdit.Apply([]byte(source))
		require.NoError(t, err, source)
		assert.Equal(t, want, string(edited))
	}
}
