package sink

import (
	"context"
	"fmt"
	"time"

	"sluice/handlers/order"
	"sluice/middleware/postgres"
)

// Activity is what was scored in each step of a stretch of time, by the time of scoring. History is left out.
type Activity struct {
	Steps []Step `json:"steps" nullable:"false" doc:"Oldest first. A step without orders is there too."`
	// Rules is how often each rule fired in the whole stretch, most often first.
	Rules []RuleCount `json:"rules" nullable:"false"`
}

// Step is the orders scored from Start until the next step's.
type Step struct {
	Start     time.Time `json:"start"`
	Confirmed int64     `json:"confirmed"`
	Review    int64     `json:"review"`
	Declined  int64     `json:"declined"`
	// DeclinedAmount is in the rules' currency.
	DeclinedAmount order.Decimal `json:"declined_amount" db:"declined_amount"`
	// DeclinedUnconverted is the declined money that DeclinedAmount leaves out, as its currency had no rate.
	DeclinedUnconverted order.UnconvertedSums `json:"declined_unconverted,omitempty" db:"-"`
	// The time from created_at to the verdict, in milliseconds.
	MeanDelayMS int64 `json:"mean_delay_ms" db:"mean_delay_ms"`
	MaxDelayMS  int64 `json:"max_delay_ms" db:"max_delay_ms"`
}

// RuleCount is how often a rule fired.
type RuleCount struct {
	Rule string `json:"rule"`
	Hits int64  `json:"hits"`
}

// Activity reads counters, so its time does not depend on how many orders are stored.
// They are kept by 10 seconds for two hours, and by 10 minutes for 31 days; step must be a multiple of that.
func (s *Store) Activity(ctx context.Context, since time.Time, step time.Duration) (a Activity, err error) {
	kept := coarse
	if step%coarse.length != 0 {
		kept = fine
	}
	if step <= 0 || step%kept.length != 0 {
		return a, fmt.Errorf("a step of %s is not a multiple of %s", step, fine.length)
	}
	if err := s.AddUp(ctx); err != nil {
		return a, err
	}
	since, a.Rules = since.Truncate(step), []RuleCount{}
	err = s.db.SelectContext(ctx, &a.Steps, `
		SELECT steps.start, coalesce(sum(confirmed), 0) AS confirmed, coalesce(sum(review), 0) AS review,
			coalesce(sum(declined), 0) AS declined, coalesce(sum(declined_amount), 0) AS declined_amount,
			coalesce(round(sum(total_delay_ms) / sum(confirmed + review + declined)), 0) AS mean_delay_ms,
			coalesce(max(max_delay_ms), 0) AS max_delay_ms
		FROM generate_series($2::timestamptz, now(), make_interval(secs => $3)) AS steps (start)
		LEFT JOIN activity a ON seconds = $1 AND a.start >= $2 AND date_bin(make_interval(secs => $3), a.start, $2) = steps.start
		GROUP BY steps.start ORDER BY steps.start`, kept.seconds(), since, step.Seconds())
	if err == nil {
		err = s.db.SelectContext(ctx, &a.Rules, `
			SELECT rule, sum(hits) AS hits FROM rule_activity WHERE seconds = $1 AND start >= $2
			GROUP BY rule ORDER BY hits DESC, rule`, kept.seconds(), since)
	}
	if err == nil {
		err = s.addUnconverted(ctx, a.Steps, kept, step)
	}
	return a, postgres.Classify(err)
}

func (s *Store) addUnconverted(ctx context.Context, steps []Step, kept grain, step time.Duration) error {
	if len(steps) == 0 {
		return nil
	}
	var rows []struct {
		Start time.Time
		order.Unconverted
	}
	err := s.db.SelectContext(ctx, &rows, `
		SELECT start, currency, orders, amount FROM unconverted_activity WHERE seconds = $1 AND start >= $2`, kept.seconds(), steps[0].Start)
	for _, row := range rows {
		i := int(row.Start.Sub(steps[0].Start) / step)
		if i < len(steps) {
			steps[i].DeclinedUnconverted.Add(row.Unconverted)
		}
	}
	return err
}
