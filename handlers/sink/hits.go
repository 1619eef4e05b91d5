package sink

import (
	"context"

	"github.com/go-json-experiment/json"

	"sluice/handlers/order"
	"sluice/middleware"
)

// hits is how often one rule of one version has fired. The rule "" counts all
// of the version's orders.
type hits struct {
	Version int64  `json:"version"`
	Rule    string `json:"rule"`
	Hits    int64  `json:"hits"`
}

// hitCounts is keyed by hits without a count.
type hitCounts map[hits]int64

func (c hitCounts) add(s *order.Scored) {
	c[hits{Version: s.RulesVersion}]++
	for _, reasons := range [...]order.Reasons{s.Reasons, s.Shadow} {
		for i := range reasons {
			c[hits{Version: s.RulesVersion, Rule: reasons[i].Rule}]++
		}
	}
}

func (c hitCounts) json() []byte {
	all := make([]hits, 0, len(c))
	for h, count := range c {
		h.Hits = count
		all = append(all, h)
	}
	data, _ := json.Marshal(all) // rules' names are valid text
	return data
}

// Hits returns how often each rule of a version has fired.
func (s *Store) Hits(ctx context.Context, version int64) (map[string]int64, error) {
	var all []hits
	err := s.db.SelectContext(ctx, &all, `SELECT rule, sum(hits) AS hits FROM rule_hits WHERE version = $1 GROUP BY rule`, version)
	byRule := make(map[string]int64, len(all))
	for _, h := range all {
		byRule[h.Rule] = h.Hits
	}
	return byRule, middleware.FromPostgres(err)
}

// OrdersByVersion returns how many orders each version of the rules has scored.
func (s *Store) OrdersByVersion(ctx context.Context) (map[int64]int64, error) {
	var all []hits
	err := s.db.SelectContext(ctx, &all, `SELECT version, sum(hits) AS hits FROM rule_hits WHERE rule = '' GROUP BY version`)
	byVersion := make(map[int64]int64, len(all))
	for _, h := range all {
		byVersion[h.Version] = h.Hits
	}
	return byVersion, middleware.FromPostgres(err)
}
