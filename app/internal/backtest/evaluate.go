package backtest

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"sluice/handlers/order"
	"sluice/handlers/scoring/rules"
)

const (
	examplesPerChange   = 5
	histogramEntryBytes = 64
)

// evaluator adds trials up.
type evaluator struct {
	Evaluation
	scores     histogram
	ruleScores []histogram // of each rule's hits
	ruleNamed  map[string]int
	// ruleScoreCount is the size of all ruleScores together.
	ruleScoreCount int64
}

// Evaluate replays the orders and measures the rules. If each is not nil, it sees every trial.
func (p Plan) Evaluate(ctx context.Context, each func(*Trial) error) (*Evaluation, error) {
	e := &evaluator{
		Evaluation: Evaluation{Currency: p.Rules.Currency, Rules: []RuleEffect{}},
		scores:     histogram{},
		ruleNamed:  map[string]int{},
	}
	for _, rule := range p.Rules.Rules() {
		i := e.addRule(rule)
		e.Rules[i].SkippedSignals = p.Rules.SignalsOf(rule.Name)
	}
	if p.Against != nil {
		e.Against = &Comparison{Changes: []VerdictChange{}}
		for _, rule := range p.Against.Rules() {
			if len(p.Against.SignalsOf(rule.Name)) > 0 {
				e.Against.SkippedRules = append(e.Against.SkippedRules, rule.Name)
			}
		}
	}
	err := p.Replay(ctx, func(t *Trial) error {
		e.add(t)
		if p.MemoryLimit > 0 && e.ruleScoreCount*histogramEntryBytes > p.MemoryLimit {
			return fmt.Errorf("so many rules with so many different scores %w", ErrMemoryLimit)
		}
		if each == nil {
			return nil
		}
		return each(t)
	})
	if err != nil {
		return nil, err
	}
	e.finish()
	return &e.Evaluation, nil
}

func (e *evaluator) addRule(rule rules.Rule) int {
	e.ruleNamed[rule.Name] = len(e.Rules)
	e.Rules = append(e.Rules, RuleEffect{Rule: rule})
	e.ruleScores = append(e.ruleScores, histogram{})
	return len(e.Rules) - 1
}

func (e *evaluator) add(t *Trial) {
	e.Last = t.CreatedAt
	if e.All.Orders == 0 {
		e.First = t.CreatedAt
	}
	e.All.add(t)
	e.scores.add(t)
	addVerdict(t, t.Verdict, &e.Declined, &e.Review, &e.Flagged)
	for _, reasons := range [...]order.Reasons{t.Reasons, t.Shadow} {
		for i := range reasons {
			e.addHit(t, &reasons[i])
		}
	}
	if e.Against != nil {
		e.Against.add(t)
	}
}

func addVerdict(t *Trial, verdict order.Status, declined, review, flagged *Catch) {
	switch verdict {
	case order.Declined:
		declined.add(t)
	case order.Review:
		review.add(t)
	default:
		return
	}
	flagged.add(t)
}

func (e *evaluator) addHit(t *Trial, reason *order.Reason) {
	i, known := e.ruleNamed[reason.Rule]
	if !known { // no-rate, or a feature that failed
		i = e.addRule(rules.Rule{Name: reason.Rule, Action: reason.Action})
	}
	rule := &e.Rules[i]
	rule.Hits.add(t)
	if reason.Points != 0 {
		before := len(e.ruleScores[i])
		e.ruleScores[i].add(t)
		e.ruleScoreCount += int64(len(e.ruleScores[i]) - before)
	}
	if t.Truth == Genuine && t.Verdict == order.Declined {
		addAmount(&rule.GenuineDeclined, t)
	}
	if t.Against != "" && t.Against != t.Verdict {
		rule.Changed++
	}
}

func (c *Comparison) add(t *Trial) {
	addVerdict(t, t.Against, &c.Declined, &c.Review, &c.Flagged)
	if t.Against == t.Verdict {
		return
	}
	i := slices.IndexFunc(c.Changes, func(v VerdictChange) bool { return v.From == t.Against && v.To == t.Verdict })
	if i < 0 {
		i = len(c.Changes)
		c.Changes = append(c.Changes, VerdictChange{From: t.Against, To: t.Verdict})
	}
	change := &c.Changes[i]
	change.add(t)
	if len(change.Examples) < examplesPerChange {
		change.Examples = append(change.Examples, t.ID)
	}
}

func (e *evaluator) finish() {
	catches := []*Catch{&e.Declined, &e.Review, &e.Flagged}
	if c := e.Against; c != nil {
		catches = append(catches, &c.Declined, &c.Review, &c.Flagged)
		slices.SortStableFunc(c.Changes, func(a, b VerdictChange) int { return cmp.Compare(b.Orders, a.Orders) })
	}
	for i := range e.Rules {
		catches = append(catches, &e.Rules[i].Hits)
	}
	for _, c := range catches {
		c.rate(e.All.Counts)
	}
	curve := e.scores.curve()
	e.Curve, e.Distribution = thin(curve), e.scores.bands()
	if e.All.Fraud == 0 || e.All.Genuine == 0 {
		return
	}
	e.AveragePrecision = new(averagePrecision(curve))
	for i := range e.Rules {
		rule, sign := &e.Rules[i], int64(-1)
		if rule.Shadow {
			sign = 1
		}
		if rule.Points != 0 {
			switched := averagePrecision(e.scores.moved(e.ruleScores[i], sign*rule.Points).curve())
			rule.AveragePrecisionGain = new(float64(sign)*switched - float64(sign)**e.AveragePrecision)
		}
	}
}
