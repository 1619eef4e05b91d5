package backtest

import (
	"fmt"
	"time"

	"sluice/handlers/order"
	"sluice/handlers/scoring/rules"
)

// Evaluation is the result of a backtest. A precision or recall covers the known orders, and its range the unknown ones too.
type Evaluation struct {
	Currency string    `json:"currency" doc:"Of every amount."`
	First    time.Time `json:"first,omitzero" required:"false" doc:"The oldest order's time."`
	Last     time.Time `json:"last,omitzero" required:"false"`
	All      Tally     `json:"all"`
	Declined Catch     `json:"declined"`
	Review   Catch     `json:"review"`
	Flagged  Catch     `json:"flagged" doc:"Declined or sent to review."`

	AveragePrecision *float64     `json:"average_precision" doc:"Of the score, over known orders. Null without both kinds."`
	Rules            []RuleEffect `json:"rules" nullable:"false"`
	Curve            []CurvePoint `json:"curve" nullable:"false" doc:"Precision and recall at up to 200 thresholds, highest first."`
	Distribution     []ScoreBand  `json:"distribution" nullable:"false" doc:"Up to 40 bands of one width, lowest first."`
	Against          *Comparison  `json:"against,omitempty"`
}

// Counts is some orders, by what they turned out to be.
type Counts struct {
	Orders  int64 `json:"orders"`
	Fraud   int64 `json:"fraud"`
	Genuine int64 `json:"genuine"`
	Unknown int64 `json:"unknown" doc:"Without a label, and stopped or not yet genuine by silence."`
}

// Tally is Counts with their money.
type Tally struct {
	Counts
	FraudAmount   order.Decimal `json:"fraud_amount"`
	GenuineAmount order.Decimal `json:"genuine_amount"`
	UnknownAmount order.Decimal `json:"unknown_amount"`

	Unconverted order.UnconvertedSums `json:"unconverted,omitempty" doc:"Money with no rate, which these amounts leave out."`
}

// Catch is the orders that a rule or a verdict picked.
type Catch struct {
	Tally
	Precision *float64 `json:"precision" doc:"The frauds' share of its known orders."`
	Recall    *float64 `json:"recall" doc:"Its share of all known frauds."`

	PrecisionRange *Range `json:"precision_range,omitempty" doc:"Where the precision lies, whatever the unknown orders turn out to be."`
	RecallRange    *Range `json:"recall_range,omitempty" doc:"The same for the recall."`
}

// Range is the least and the most that a share can be.
type Range struct {
	Low  float64 `json:"low"`
	High float64 `json:"high"`
}

// String gives percentages, or one if nothing is unknown.
func (r Range) String() string {
	low, high := fmt.Sprintf("%.1f%%", 100*r.Low), fmt.Sprintf("%.1f%%", 100*r.High)
	if low == high {
		return low
	}
	return low + " to " + high
}

// RuleEffect is what one rule did.
type RuleEffect struct {
	rules.Rule
	Hits            Catch         `json:"hits"`
	GenuineDeclined order.Decimal `json:"genuine_declined" doc:"The money in its genuine hits that ended declined."`
	// AveragePrecisionGain shows a rule that only repeats others, which its precision does not.
	AveragePrecisionGain *float64 `json:"average_precision_gain" doc:"What its points add to the average precision, or would out of shadow."`
	Changed              int64    `json:"changed" doc:"Its hits that the other rules give another verdict."`

	SkippedSignals []string `json:"skipped_signals,omitempty" doc:"The signals that it reads, which a backtest takes as absent."`
}

// Comparison is what would change if the rules replaced others.
type Comparison struct {
	Version  int64           `json:"version,omitempty" doc:"Of the other rules, if they are the live ones."`
	Declined Catch           `json:"declined" doc:"By the other rules."`
	Review   Catch           `json:"review"`
	Flagged  Catch           `json:"flagged"`
	Changes  []VerdictChange `json:"changes" nullable:"false"`

	SkippedRules []string `json:"skipped_rules,omitempty" doc:"Those of the other rules that read a signal."`
}

// VerdictChange is the orders that would move from one verdict to another.
type VerdictChange struct {
	From order.Status `json:"from"`
	To   order.Status `json:"to"`
	Tally
	Examples []string `json:"examples" doc:"The first few ids."`
}

func (c *Counts) add(truth Truth) {
	c.Orders++
	switch truth {
	case Fraud:
		c.Fraud++
	case Genuine:
		c.Genuine++
	default:
		c.Unknown++
	}
}

func (c Counts) plus(o Counts, times int64) Counts {
	return Counts{c.Orders + times*o.Orders, c.Fraud + times*o.Fraud, c.Genuine + times*o.Genuine, c.Unknown + times*o.Unknown}
}

func (t *Tally) add(trial *Trial) {
	if trial.Unconverted != nil {
		t.Unconverted.Add(*trial.Unconverted)
	}
	t.Counts.add(trial.Truth)
	switch trial.Truth {
	case Fraud:
		addAmount(&t.FraudAmount, trial)
	case Genuine:
		addAmount(&t.GenuineAmount, trial)
	default:
		addAmount(&t.UnknownAmount, trial)
	}
}

func addAmount(sum *order.Decimal, t *Trial) {
	if t.Amount != nil {
		sum.Decimal = sum.Add(t.Amount.Decimal)
	}
}

// rate leaves precision open where no fraud is known at all, as in a file without labels.
func (c *Catch) rate(all Counts) {
	if all.Fraud > 0 {
		c.Precision, c.Recall = ratio(c.Fraud, c.Fraud+c.Genuine), ratio(c.Fraud, all.Fraud)
		c.PrecisionRange, c.RecallRange = c.precisionRange(), c.recallRange(all)
	}
}

// precisionRange takes the unknown orders first as all genuine, then as all frauds.
func (c Counts) precisionRange() *Range {
	if c.Orders == 0 {
		return nil
	}
	return &Range{*ratio(c.Fraud, c.Orders), *ratio(c.Fraud+c.Unknown, c.Orders)}
}

// recallRange takes as frauds first the unknown orders that were missed, then those that were picked. All must have a fraud.
func (c Counts) recallRange(all Counts) *Range {
	return &Range{*ratio(c.Fraud, all.Fraud+all.Unknown-c.Unknown), *ratio(c.Fraud+c.Unknown, all.Fraud+c.Unknown)}
}

func ratio(part, whole int64) *float64 {
	if whole == 0 {
		return nil
	}
	return new(float64(part) / float64(whole))
}
