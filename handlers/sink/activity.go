package sink

import (
	"context"
	"time"

	"sluice/handlers/order"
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
	DeclinedAmount order.Decimal `json:"declined_amount"`
	// The time from created_at to the verdict, in milliseconds.
	MeanDelayMS int64 `json:"mean_delay_ms"`
	MaxDelayMS  int64 `json:"max_delay_ms"`
}

// RuleCount is how often a rule fired.
type RuleCount struct {
	Rule string `json:"rule"`
	Hits int64  `json:"hits"`
}

// Activity reads counters, so its time does not depend on how many orders are stored.
// They are kept by 10 seconds for two hours, and by 10 minutes for 31 days; step must be a multiple of that.
func (s *Store) Activity(ctx context.Context, since time.Time, step time.Duration) (Activity, error) {
	return Activity{}, nil
}
