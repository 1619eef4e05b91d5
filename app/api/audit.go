package api

import (
	"context"
	"net/http"

	"sluice/app/internal/apikey"
	"sluice/handlers/audit"
	"sluice/handlers/sink"
)

type auditRequest struct {
	Paging
	audit.Filter
}

func (r *router) auditRoutes() {
	route(r, operation(apikey.Analyst, "list-audit", http.MethodGet, "/audit", "Read the audit trail, newest first"), r.listAudit)
}

func (r *router) listAudit(ctx context.Context, in *auditRequest) (page Page[audit.Event], err error) {
	before := &sink.Place{}
	if in.Cursor != "" {
		before, err = decodeCursor(in.Cursor)
		if err != nil {
			return page, errCursor
		}
	}
	all, err := r.Trail.List(ctx, in.Filter, before.CreatedAt, before.ID, in.Limit+1)
	return pageOf(in.Paging, all, func(e audit.Event) string { return encodeCursor(e.At, e.ID) }), err
}
