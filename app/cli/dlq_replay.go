package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"

	"github.com/schollz/progressbar/v3"

	"sluice/app/api"
	"sluice/app/internal/format"
	"sluice/handlers/deadletter"
)

// letterSelection holds the flags that select dead letters: by id, or all that match a filter.
type letterSelection struct {
	IDs []int64 `arg:"" optional:"" name:"id"`
	letterFilter
	All    bool `help:"Take every open dead letter."`
	DryRun bool `help:"Only say what would be done."`
	remote
}

type dlqDiscardCommand struct{ letterSelection }

func (c *dlqDiscardCommand) Run(ctx context.Context) error {
	return c.act(ctx, deadletter.Discard, nil)
}

type dlqReplayCommand struct {
	letterSelection
	Payload string `help:"Send this file's bytes instead (- is standard input). The original is kept." placeholder:"FILE"`
}

func (c *dlqReplayCommand) Run(ctx context.Context) (err error) {
	var edit api.Edit
	switch {
	case c.Payload == "":
	case len(c.IDs) != 1:
		return errors.New("--payload needs exactly one id")
	case c.Payload == "-":
		edit.Payload, err = io.ReadAll(os.Stdin)
	default:
		edit.Payload, err = os.ReadFile(c.Payload)
	}
	if err != nil {
		return err
	}
	return c.act(ctx, deadletter.Replay, edit)
}

func (c *letterSelection) act(ctx context.Context, action deadletter.Action, body any) error {
	many := c.All || c.letterFilter != (letterFilter{})
	switch {
	case many == (len(c.IDs) > 0):
		return fmt.Errorf("say what to %s: either ids, or a filter such as --error, or --all", action)
	case many:
		return c.actOnMatching(ctx, action)
	}
	var failures []error
	for _, id := range c.IDs {
		l, outcome, err := c.actOnOne(ctx, action, id, body)
		if err != nil {
			failures = append(failures, fmt.Errorf("dead letter %d: %w", id, err))
			continue
		}
		err = c.print(l, func(w io.Writer) error { return columns(w, []any{fmt.Sprintf("Dead letter %d %s.", id, outcome)}) })
		if err != nil {
			return err
		}
	}
	return errors.Join(failures...)
}

// actOnOne returns the letter as it now is, and what happened to it in words.
// It reads the letter first, because the server answers a repeated action as it answered the first.
func (c *letterSelection) actOnOne(ctx context.Context, action deadletter.Action, id int64, body any) (deadletter.Letter, string, error) {
	path := fmt.Sprint("/dead-letters/", id)
	var before, after deadletter.Letter
	if err := c.client().Call(ctx, http.MethodGet, path, nil, &before); err != nil {
		return before, "", err
	}
	result := action.Result()
	if c.DryRun {
		if before.State == deadletter.Replayed || before.State == result {
			return before, fmt.Sprintf("has been %s, and would stay as it is", before.State), nil
		}
		return before, fmt.Sprint("would be ", result), nil
	}
	if err := c.client().Call(ctx, http.MethodPost, path+"/"+string(action), body, &after); err != nil {
		return before, "", err
	}
	if before.State == result && after.Replays == before.Replays {
		return after, fmt.Sprintf("was already %s. Nothing was changed", result), nil
	}
	if action == deadletter.Replay {
		return after, "is replayed. It opens again if it fails again", nil
	}
	return after, "is discarded", nil
}

func (c *letterSelection) actOnMatching(ctx context.Context, action deadletter.Action) error {
	path, request := "/dead-letters/"+string(action), api.Bulk{Filter: c.filter(), DryRun: true}
	var total api.BulkReply
	if err := c.client().Call(ctx, http.MethodPost, path, request, &total); err != nil {
		return err
	}
	if c.DryRun {
		return c.print(total, func(w io.Writer) error {
			return columns(w, []any{fmt.Sprintf("Would %s %s. Nothing was changed.", action, format.Count(total.Matched, "dead letter"))})
		})
	}
	bar := progressbar.NewOptions64(max(1, total.Matched), progressbar.OptionSetWriter(os.Stderr), progressbar.OptionShowCount(),
		progressbar.OptionClearOnFinish(), progressbar.OptionSetVisibility(isTerminal(os.Stderr)))
	request.DryRun, request.Limit = false, 500
	for more := true; more; more = request.After != 0 {
		var page api.BulkReply
		if err := c.client().Call(ctx, http.MethodPost, path, request, &page); err != nil {
			return fmt.Errorf("stopped after %d of %d; run the same command again for the rest: %w", total.Done, total.Matched, err)
		}
		total.Done += page.Done
		total.Skipped += page.Skipped
		request.After = page.After
		_ = bar.Add(page.Done + page.Skipped) // only a display
	}
	_ = bar.Finish()
	return c.print(total, func(w io.Writer) error {
		text := fmt.Sprintf("%s %sed.", format.Count(total.Done, "dead letter"), action)
		if total.Skipped > 0 {
			text += fmt.Sprintf(" %d left unchanged; %s one by its id to see why.", total.Skipped, action)
		}
		return columns(w, []any{text})
	})
}
