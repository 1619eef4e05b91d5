package api

import (
	"context"
	"net/http"
	"strconv"

	"sluice/app/internal/apikey"
	"sluice/handlers/deadletter"
)

// Edit is the optional body of a replay.
type Edit struct {
	Payload []byte `json:"payload_base64,omitzero" required:"false" doc:"Sent instead of the original, which is kept."`
}

// Bulk asks for an action on every dead letter that matches.
type Bulk struct {
	deadletter.Filter
	DryRun bool  `json:"dry_run,omitempty" doc:"Only count them."`
	Limit  int   `json:"limit,omitempty" minimum:"0" doc:"Stop after about this many, to show progress."`
	After  int64 `json:"after,omitempty" minimum:"0" doc:"From the previous reply."`
}

// BulkReply answers a Bulk.
type BulkReply struct {
	deadletter.Progress
	Matched int64 `json:"matched,omitempty" doc:"In a dry run: how many match."`
}

type letterRequest struct {
	ID int64 `path:"id"`
}

func (r *router) deadLetterRoutes() {
	route(r, operation(apikey.Analyst, "list-dead-letters", http.MethodGet, "/dead-letters", "List dead letters, newest first"), r.listLetters)
	route(r, operation(apikey.Analyst, "dead-letter-causes", http.MethodGet, "/dead-letters/causes",
		"Group dead letters by cause, largest first"),
		func(ctx context.Context, f *deadletter.Filter) (page Page[deadletter.Cause], err error) {
			page.Items, err = r.Letters.Causes(ctx, *f)
			return page, err
		})
	route(r, operation(apikey.Analyst, "get-dead-letter", http.MethodGet, "/dead-letters/{id}", "Read a dead letter and its history"),
		func(ctx context.Context, in *letterRequest) (*deadletter.Letter, error) {
			return r.Letters.Get(ctx, in.ID)
		})

	replay := operation(apikey.Admin, "replay-dead-letter", http.MethodPost, "/dead-letters/{id}/replay",
		"Send a dead letter to its handler again")
	replay.MaxBodyBytes = 2 * deadletter.MaxReplayBytes
	route(r, replay, r.replayLetter)
	route(r, operation(apikey.Admin, "discard-dead-letter", http.MethodPost, "/dead-letters/{id}/discard",
		"Close a dead letter without a replay"),
		func(ctx context.Context, in *letterRequest) (*deadletter.Letter, error) {
			return r.Letters.Do(ctx, deadletter.Discard, in.ID, nil)
		})

	route(r, operation(apikey.Admin, "replay-dead-letters", http.MethodPost, "/dead-letters/replay", "Replay all that match"),
		r.bulk(deadletter.Replay))
	route(r, operation(apikey.Admin, "discard-dead-letters", http.MethodPost, "/dead-letters/discard", "Discard all that match"),
		r.bulk(deadletter.Discard))
}

type listLettersRequest struct {
	Paging
	deadletter.Filter
}

func (r *router) listLetters(ctx context.Context, in *listLettersRequest) (page Page[deadletter.Letter], err error) {
	var before int64
	if in.Cursor != "" {
		before, err = strconv.ParseInt(in.Cursor, 10, 64)
		if err != nil {
			return page, errCursor
		}
	}
	var more bool
	page.Items, more, err = r.Letters.List(ctx, in.Filter, before, in.Limit)
	if more {
		page.NextCursor = strconv.FormatInt(page.Items[len(page.Items)-1].ID, 10)
	}
	return page, err
}

type replayRequest struct {
	ID   int64 `path:"id"`
	Body *Edit
}

func (r *router) replayLetter(ctx context.Context, in *replayRequest) (*deadletter.Letter, error) {
	if in.Body == nil {
		in.Body = &Edit{}
	}
	return r.Letters.Do(ctx, deadletter.Replay, in.ID, in.Body.Payload)
}

func (r *router) bulk(action deadletter.Action) func(context.Context, *body[Bulk]) (BulkReply, error) {
	return func(ctx context.Context, in *body[Bulk]) (reply BulkReply, err error) {
		if in.Body.DryRun {
			reply.Matched, err = r.Letters.Count(ctx, in.Body.Filter)
		} else {
			reply.Progress, err = r.Letters.DoAll(ctx, action, in.Body.Filter, in.Body.After, in.Body.Limit)
		}
		return reply, err
	}
}
