package sink

import (
	"context"

	"sluice/middleware/postgres"
)

// hits is how often one rule of one version has fired. The rule "" counts all
// of the version's orders.
type hits struct {
	Version int64  `json:"version"`
	Rule    string `json:"rule"`
	Hits    int64  `json:"hits"`
	Live    int64  `json:"live"` // those that were not history
}

// Hits returns how often each rule of a version has fired.
func (s *Store) Hits(ctx context.Context, version int64) (map[string]int64, error) {
	all, err := s.hitsWhere(ctx, `version = $1`, version)
	byRule := make(map[string]int64, len(all))
	for _, h := range all {
		byRule[h.Rule] = h.Hits
	}
	return byRule, err
}

// OrdersByVersion returns how many orders each version of the rules has scored.
func (s *Store) OrdersByVersion(ctx context.Context) (map[int64]int64, error) {
	all, err := s.hitsWhere(ctx, `rule = ''`)
	byVersion := make(map[int64]int64, len(all))
	for _, h := range all {
		byVersion[h.Version] = h.Hits
	}
	return byVersion, err
}

func (s *Store) hitsWhere(ctx context.Context, condition string, args ...any) (all []hits, err error) {
	if err := s.AddUp(ctx); err != nil {
		return nil, err
	}
	err = s.db.SelectContext(ctx, &all, `SELECT version, rule, hits FROM rule_hits WHERE `+condition, args...)
	return all, postgres.Classify(err)
}
