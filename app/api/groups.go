package api

import (
	"context"
	"net/http"
	"time"

	"sluice/app/internal/apikey"
	"sluice/app/internal/kafka"
)

// GroupsTimeout is the time limit for listing consumer groups, or for a seek.
const GroupsTimeout = 20 * time.Second

type seekRequest struct {
	Name string `path:"name"`
	Body kafka.Seek
}

func (r *router) groupRoutes() {
	route(r, operation(apikey.Analyst, "list-groups", http.MethodGet, "/groups", "List the cluster's consumer groups, with members and lag"),
		func(ctx context.Context, _ *struct{}) (page Page[kafka.Group], err error) {
			ctx, cancel := context.WithTimeout(ctx, GroupsTimeout)
			defer cancel()
			page.Items, err = r.Groups.List(ctx)
			return page, err
		})
	route(r, operation(apikey.Admin, "seek-group", http.MethodPost, "/groups/{name}/seek", "Move a stopped consumer group"),
		func(ctx context.Context, in *seekRequest) (kafka.Moves, error) {
			ctx, cancel := context.WithTimeout(ctx, GroupsTimeout)
			defer cancel()
			return r.Groups.Seek(ctx, in.Name, in.Body)
		})
}
