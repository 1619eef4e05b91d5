package backtest

import (
	"fmt"
	"strings"
)

// Caveats says in sentences what the figures leave out, for every form of report.
func (e *Evaluation) Caveats() (sentences []string) {
	if e.All.Unknown > 0 && e.All.Fraud > 0 {
		sentences = append(sentences, "A range is where a figure lies, whatever the unknown orders turn out to be. "+
			"The average precision and its gains cover only the known orders.")
	}
	if len(e.All.Unconverted) > 0 {
		sentences = append(sentences, "* The amounts leave out money that the rules have no rate for: "+e.All.Unconverted.String()+".")
	}
	var skipped []string
	for _, rule := range e.Rules {
		if len(rule.SkippedSignals) > 0 {
			skipped = append(skipped, fmt.Sprintf("%s (%s)", rule.Name, strings.Join(rule.SkippedSignals, ", ")))
		}
	}
	if len(skipped) > 0 {
		sentences = append(sentences,
			"Skipped, since a backtest calls no signals and takes their values as absent: "+strings.Join(skipped, ", ")+".")
	}
	if e.Against != nil && len(e.Against.SkippedRules) > 0 {
		sentences = append(sentences, "Skipped among the other rules, since they read signals: "+strings.Join(e.Against.SkippedRules, ", ")+".")
	}
	return sentences
}

// Footnote is the mark for amounts that leave out some money. Caveats explains it.
func (t Tally) Footnote() string {
	if len(t.Unconverted) == 0 {
		return ""
	}
	return "*"
}

// Skipped reports whether the rule has no hits to show because it reads a signal.
func (r RuleEffect) Skipped() bool { return len(r.SkippedSignals) > 0 && r.Hits.Orders == 0 }
