package api

import (
	"context"
	"net/http"

	"sluice/app/internal/apikey"
	"sluice/handlers/scoring/rules"
	"sluice/handlers/scoring/state"
)

// RulesRequest carries a rules file.
type RulesRequest struct {
	Source string `json:"source" doc:"The YAML."`
}

// RollbackRequest is the optional body of POST /rules/rollback.
type RollbackRequest struct {
	To int64 `json:"to,omitzero" required:"false" minimum:"1" doc:"The version that was live before, unless given."`
}

type versionRequest struct {
	Version int64 `path:"version" minimum:"1"`
}

func (r *router) ruleRoutes() {
	r.backtestRoutes()
	route(r, operation(apikey.Analyst, "list-rules", http.MethodGet, "/rules", "List the rules' versions, newest first"),
		func(ctx context.Context, _ *struct{}) (page Page[state.Version], err error) {
			page.Items, err = r.Rules.Versions(ctx)
			return page, err
		})
	route(r, operation(apikey.Analyst, "get-live-rules", http.MethodGet, "/rules/live", "Read the live rules, and how often each has fired"),
		func(ctx context.Context, _ *struct{}) (state.Version, error) { return r.Rules.Version(ctx, 0) })
	route(r, operation(apikey.Analyst, "get-rules", http.MethodGet, "/rules/{version}", "Read one version, and how often each rule has fired"),
		func(ctx context.Context, in *versionRequest) (state.Version, error) {
			return r.Rules.Version(ctx, in.Version)
		})
	route(r, operation(apikey.Analyst, "check-rules", http.MethodPost, "/rules/check", "Find the mistakes in a rules file"),
		func(_ context.Context, in *body[RulesRequest]) (rules.Summary, error) {
			set, err := rules.Parse([]byte(in.Body.Source))
			if err != nil {
				return rules.Summary{}, err
			}
			return set.Summary(), nil
		})
	route(r, operation(apikey.Analyst, "apply-rules", http.MethodPost, "/rules", "Fill a rules file's windows, then make it live"),
		func(ctx context.Context, in *body[RulesRequest]) (state.Version, error) {
			return r.Rules.Apply(ctx, []byte(in.Body.Source))
		})
	route(r, operation(apikey.Analyst, "roll-back-rules", http.MethodPost, "/rules/rollback", "Make an earlier version live again"),
		func(ctx context.Context, in *body[*RollbackRequest]) (state.Version, error) {
			if in.Body == nil {
				in.Body = &RollbackRequest{}
			}
			return r.Rules.Rollback(ctx, in.Body.To)
		})
}
