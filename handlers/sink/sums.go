package sink

import (
	"context"
	"slices"
	"time"

	"github.com/go-json-experiment/json"

	"sluice/handlers/order"
	"sluice/middleware/postgres"
)

// sums is what one batch adds to the counters. All but Rules leave out history.
type sums struct {
	Confirmed      int64         `json:"confirmed"`
	Review         int64         `json:"review"`
	Declined       int64         `json:"declined"`
	DeclinedAmount order.Decimal `json:"declined_amount"`
	TotalDelayMS   int64         `json:"total_delay_ms"`
	MaxDelayMS     int64         `json:"max_delay_ms"`
	Rules          []hits        `json:"rules"`

	// Unconverted is the declined money that has no rate.
	Unconverted order.UnconvertedSums `json:"unconverted,omitempty"`
}

func (s *sums) add(r *Row) {
	s.hit(r, "")
	for _, reasons := range [...]order.Reasons{r.Reasons, r.Shadow} {
		for i := range reasons {
			s.hit(r, reasons[i].Rule)
		}
	}
	if r.History {
		return
	}
	delay := max(0, r.ScoredAt.UnixMilli()-r.CreatedAt.UnixMilli())
	s.TotalDelayMS, s.MaxDelayMS = s.TotalDelayMS+delay, max(s.MaxDelayMS, delay)
	switch r.Verdict {
	case order.Review:
		s.Review++
	case order.Declined:
		s.Declined++
		s.DeclinedAmount.Decimal = s.DeclinedAmount.Add(r.BaseAmount.Number.Decimal)
		if r.BaseAmount.Kind == order.Absent {
			s.Unconverted.Add(order.Unconverted{Currency: r.Currency, Orders: 1, Amount: r.Amount()})
		}
	default:
		s.Confirmed++
	}
}

func (s *sums) hit(r *Row, rule string) {
	i := slices.IndexFunc(s.Rules, func(h hits) bool { return h.Rule == rule && h.Version == r.RulesVersion })
	if i < 0 {
		i = len(s.Rules)
		s.Rules = append(s.Rules, hits{Version: r.RulesVersion, Rule: rule})
	}
	s.Rules[i].Hits++
	if !r.History {
		s.Rules[i].Live++
	}
}

func (s *sums) json() []byte {
	data, _ := json.Marshal(s) // rules' names are valid text
	return data
}

// grain is how finely activity is kept, and for how long.
type grain struct{ length, keep time.Duration }

var (
	fine   = grain{10 * time.Second, 2 * time.Hour}
	coarse = grain{10 * time.Minute, 31 * 24 * time.Hour}
)

func (g grain) seconds() int { return int(g.length.Seconds()) }

// addUpLock keeps two processes from deadlocking over the counters' rows.
const addUpLock = 0x511ce0a1

const addUpSQL = `
WITH grains AS (
	SELECT * FROM unnest($2::int[], $3::int[]) AS grains (seconds, keep)
), taken AS (
	DELETE FROM batch_sums WHERE (SELECT pg_advisory_xact_lock($1)) IS NOT NULL RETURNING *
), batches AS (
	SELECT scored_at, s.* FROM taken, json_to_record(sums) AS s (
		confirmed bigint, review bigint, declined bigint, declined_amount numeric, total_delay_ms bigint, max_delay_ms bigint,
		rules json, unconverted json)
), fired AS (
	SELECT scored_at, r.* FROM batches, json_to_recordset(rules) AS r (version bigint, rule text, hits bigint, live bigint)
), new_hits AS (
	INSERT INTO rule_hits AS old SELECT version, rule, sum(hits) FROM fired GROUP BY 1, 2
	ON CONFLICT (version, rule) DO UPDATE SET hits = old.hits + excluded.hits
), new_rule_activity AS (
	INSERT INTO rule_activity AS old
	SELECT seconds, date_bin(make_interval(secs => seconds), scored_at, 'epoch'), rule, sum(live) FROM fired, grains
	WHERE live > 0 AND rule <> '' GROUP BY 1, 2, 3
	ON CONFLICT (seconds, start, rule) DO UPDATE SET hits = old.hits + excluded.hits
), new_activity AS (
	INSERT INTO activity AS old
	SELECT seconds, date_bin(make_interval(secs => seconds), scored_at, 'epoch'),
		sum(confirmed), sum(review), sum(declined), sum(declined_amount), sum(total_delay_ms), max(max_delay_ms)
	FROM batches, grains WHERE confirmed + review + declined > 0 GROUP BY 1, 2
	ON CONFLICT (seconds, start) DO UPDATE SET
		confirmed = old.confirmed + excluded.confirmed, review = old.review + excluded.review, declined = old.declined + excluded.declined,
		declined_amount = old.declined_amount + excluded.declined_amount, total_delay_ms = old.total_delay_ms + excluded.total_delay_ms,
		max_delay_ms = greatest(old.max_delay_ms, excluded.max_delay_ms)
), new_unconverted AS (
	INSERT INTO unconverted_activity AS old
	SELECT seconds, date_bin(make_interval(secs => seconds), scored_at, 'epoch'), currency, sum(orders), sum(amount)
	FROM batches, json_to_recordset(unconverted) AS u (currency text, orders bigint, amount numeric), grains GROUP BY 1, 2, 3
	ON CONFLICT (seconds, start, currency) DO UPDATE SET orders = old.orders + excluded.orders, amount = old.amount + excluded.amount
), old_unconverted AS (
	DELETE FROM unconverted_activity a USING grains g
	WHERE EXISTS (SELECT FROM taken) AND a.seconds = g.seconds AND start < now() - make_interval(secs => keep)
), old_rule_activity AS (
	DELETE FROM rule_activity a USING grains g
	WHERE EXISTS (SELECT FROM taken) AND a.seconds = g.seconds AND start < now() - make_interval(secs => keep)
)
DELETE FROM activity a USING grains g
WHERE EXISTS (SELECT FROM taken) AND a.seconds = g.seconds AND start < now() - make_interval(secs => keep)`

// AddUp moves the sums of the stored batches into the counters. Whoever reads
// a counter calls it first, so that none is behind.
func (s *Store) AddUp(ctx context.Context) error {
	_, err := s.db.ExecContext(ctx, addUpSQL, addUpLock,
		[]int{fine.seconds(), coarse.seconds()}, []int{int(fine.keep.Seconds()), int(coarse.keep.Seconds())})
	return postgres.Classify(err)
}
