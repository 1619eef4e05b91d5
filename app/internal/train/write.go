package train

import (
	"fmt"
	"strings"
	"time"

	"sluice/handlers/scoring/rules"
)

// write sets Source to the rules file with the scorecard in place of its points.
// Shadow rules and actions are policy, so they stay.
func (t *Trained) write(source []byte, set *rules.Set) error {
	edit := rules.Edit{
		Review:  t.Thresholds.Review,
		Decline: t.Thresholds.Decline,
		RulesComment: fmt.Sprintf("Points fitted by sluice train to %d frauds and %d genuine orders, %s to %s.\n"+
			"An ordinary order scores 0, and %d points double the odds of fraud.",
			t.Fraud, t.Genuine, t.First.Format(time.DateOnly), t.Last.Format(time.DateOnly), pointsPerDoubling),
		ThresholdsComment: fmt.Sprintf("By score, these send %.2f%% of the training orders to review and decline %.2f%%.",
			100*t.Thresholds.ReviewRate, 100*t.Thresholds.DeclineRate),
	}
	names := map[string]bool{}
	for _, rule := range set.Rules() {
		switch {
		case rule.Shadow || rule.Points == 0:
			names[rule.Name] = true
		case rule.Action != "":
			names[rule.Name] = true
			edit.ZeroPoints = append(edit.ZeroPoints, rule.Name)
			t.Replaced = append(t.Replaced, rule.Name)
		default:
			edit.Drop = append(edit.Drop, rule.Name)
			t.Replaced = append(t.Replaced, rule.Name)
		}
	}
	for _, bin := range t.Bins {
		edit.Add = append(edit.Add, rules.NewRule{
			Name: unusedName(bin.Feature, names), When: bin.When, Points: bin.Points, Reason: bin.reason,
			Comment: fmt.Sprintf("%d of %d were frauds", bin.Frauds, bin.Orders),
		})
	}
	edited, err := edit.Apply(source)
	if err != nil {
		return DataError("the scorecard does not fit into this rules file: " + err.Error())
	}
	t.Source = string(edited)
	return nil
}

// unusedName makes a rule's name from a feature's, and adds it to taken.
func unusedName(feature string, taken map[string]bool) string {
	for n := 1; ; n++ {
		name := fmt.Sprintf("%.56s-%d", strings.ReplaceAll(feature, "_", "-"), n)
		if !taken[name] {
			taken[name] = true
			return name
		}
	}
}
