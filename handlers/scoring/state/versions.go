package state

import (
	"context"
	"database/sql"
	"errors"
	"time"

	"sluice/handlers/scoring/rules"
	"sluice/middleware/fault"
	"sluice/middleware/postgres"
)

// ErrNoVersion means that no rules have the version.
const ErrNoVersion = fault.NotFound("there is no such version of the rules")

// Version is one stored rules file.
type Version struct {
	Version   int64       `json:"version"`
	Live      bool        `json:"live"`
	CreatedAt time.Time   `json:"created_at" db:"created_at"`
	Source    string      `json:"source,omitempty" doc:"Only when one version is asked for."`
	Orders    int64       `json:"orders" doc:"How many orders it has scored."`
	Rules     []RuleCount `json:"rules,omitempty" db:"-" doc:"Only when one version is asked for."`
}

// RuleCount is a rule, and how often it has fired.
type RuleCount struct {
	rules.Rule
	Hits int64 `json:"hits"`
}

const versionColumns = `version, created_at, version = (SELECT rules_version FROM scoring_state) AS live`

// Versions lists the rules' versions, newest first.
func (d *Deployer) Versions(ctx context.Context) (all []Version, err error) {
	if err := d.Epochs.Rulebook.db.SelectContext(ctx, &all, `SELECT `+versionColumns+` FROM rule_versions ORDER BY version DESC`); err != nil {
		return nil, postgres.Classify(err)
	}
	for i := range all {
		all[i].CreatedAt = all[i].CreatedAt.UTC()
	}
	orders, err := d.Epochs.Orders.OrdersByVersion(ctx)
	for i := range all {
		all[i].Orders = orders[all[i].Version]
	}
	return all, err
}

// Version returns one version, or the live one for zero, with its rules' hits.
func (d *Deployer) Version(ctx context.Context, number int64) (v Version, err error) {
	err = d.Epochs.Rulebook.db.GetContext(ctx, &v, `
		SELECT `+versionColumns+`, source FROM rule_versions
		WHERE version = coalesce(nullif($1::bigint, 0), (SELECT rules_version FROM scoring_state))`, number)
	if errors.Is(err, sql.ErrNoRows) {
		return v, ErrNoVersion
	}
	if err != nil {
		return v, postgres.Classify(err)
	}
	set, err := rules.Parse([]byte(v.Source))
	if err != nil {
		return v, err
	}
	hits, err := d.Epochs.Orders.Hits(ctx, v.Version)
	v.Orders, v.CreatedAt = hits[""], v.CreatedAt.UTC()
	for _, rule := range set.Rules() {
		v.Rules = append(v.Rules, RuleCount{rule, hits[rule.Name]})
	}
	return v, err
}
