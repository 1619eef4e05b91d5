package rules

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestOutlineHasEachRulesWords(t *testing.T) {
	o, err := ReadOutline([]byte("rules:\n  - name: big\n    when: >\n      amount\n      > 5\n    points: 7\n" +
		"    reason: Large\nthresholds: {review: 5}\n"))
	require.NoError(t, err)
	assert.Equal(t, Outline{Rules: []Written{{Rule{Name: "big", Points: 7}, "amount > 5", "Large", 2}}, Review: new(int64(5))}, o)
}

func TestShadowChangesOneRuleAndNothingElse(t *testing.T) {
	for _, source := range []string{
		string(Builtin()),
		"rules:\n  - {name: é, when: amount > 1, points: 1} # why\n  - when: amount > 2\n    name: b\n    action: decline\n",
	} {
		before, err := ReadOutline([]byte(source))
		require.NoError(t, err)
		for _, rule := range before.Rules {
			shaded, err := WithShadow([]byte(source), rule.Name, true)
			require.NoError(t, err)
			set, err := Parse(shaded)
			require.NoError(t, err)
			for _, r := range set.Rules() {
				assert.Equal(t, r.Name == rule.Name, r.Shadow, r.Name)
			}
			bare := strings.NewReplacer("shadow: true, ", "", "shadow: true\n    ", "")
			assert.Equal(t, source, bare.Replace(string(shaded)))

			back, err := WithShadow(shaded, rule.Name, false)
			require.NoError(t, err)
			assert.Equal(t, strings.Replace(string(shaded), "shadow: true", "shadow: false", 1), string(back))
		}
	}
}

func TestShadowRefusesToReachOtherRulesThroughAnAlias(t *testing.T) {
	_, err := WithShadow([]byte("rules:\n  - &a {name: a, when: amount > 1, points: 1}\n  - {<<: *a, name: b}\n"), "a", true)
	assert.ErrorContains(t, err, "yourself")
}
