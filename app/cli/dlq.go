package cli

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"time"

	"sluice/app/api"
	"sluice/handlers/deadletter"
)

type dlqCommand struct {
	List    dlqListCommand    `cmd:"" help:"List dead letters, newest first, or their causes."`
	Show    dlqShowCommand    `cmd:"" help:"Show one dead letter with its history."`
	Replay  dlqReplayCommand  `cmd:"" help:"Send dead letters to their handler again."`
	Discard dlqDiscardCommand `cmd:"" help:"Close dead letters without a replay."`
}

type letterFilter struct {
	State   string   `help:"open (the default), replayed, discarded or all."`
	Handler string   `help:"Only this handler's."`
	Topic   string   `help:"Only those from this topic."`
	Error   string   `help:"Only those whose error holds this text." placeholder:"TEXT"`
	Since   timeFlag `help:"Failed since a time, a day or a duration ago: 2026-03-01T12:00:00Z, 2026-03-01, 2h." placeholder:"TIME"`
	Until   timeFlag `help:"Failed before then." placeholder:"TIME"`
}

func (f letterFilter) filter() deadletter.Filter {
	return deadletter.Filter{State: f.State, Handler: f.Handler, Topic: f.Topic, Error: f.Error, Since: f.Since.at, Until: f.Until.at}
}

func (f letterFilter) query() url.Values {
	return queryOf(map[string]string{
		"state": f.State, "handler": f.Handler, "topic": f.Topic, "error": f.Error,
		"since": f.Since.String(), "until": f.Until.String(),
	})
}

type dlqListCommand struct {
	letterFilter
	ByCause bool `help:"Group them by cause."`
	paging
	remote
}

func (c *dlqListCommand) Run(ctx context.Context) error {
	if c.ByCause {
		return c.listCauses(ctx)
	}
	all, err := fetchPages[deadletter.Letter](ctx, c.remote, "/dead-letters", c.query(), c.paging)
	if err != nil {
		return err
	}
	return c.print(all, func(w io.Writer) error {
		rows := [][]any{{"ID", "STATE", "FAILED", "HANDLER", "FROM", "ERROR"}}
		for _, l := range all.Items {
			rows = append(rows, []any{l.ID, l.State, l.FailedAt, l.Handler, origin(l), shorten(l.Error, 100)})
		}
		if all.NextCursor != "" {
			defer fmt.Fprintf(os.Stderr, "There are more: add --cursor %s, or group them with --by-cause.\n", all.NextCursor)
		}
		return letterTable(w, rows)
	})
}

func (c *dlqListCommand) listCauses(ctx context.Context) error {
	var page api.Page[deadletter.Cause]
	if err := c.client().Call(ctx, http.MethodGet, "/dead-letters/causes?"+c.query().Encode(), nil, &page); err != nil {
		return err
	}
	return c.print(page, func(w io.Writer) error { return causeTable(w, page.Items) })
}

func causeTable(w io.Writer, causes []deadletter.Cause) error {
	rows := [][]any{{"COUNT", "HANDLER", "FIRST", "LAST", "EXAMPLE", "CAUSE"}}
	for _, c := range causes {
		rows = append(rows, []any{c.Count, c.Handler, c.First, c.Last, c.Example, shorten(c.Cause, 160)})
	}
	return letterTable(w, rows)
}

func letterTable(w io.Writer, rows [][]any) error {
	if len(rows) == 1 {
		rows = [][]any{{"No dead letters match."}}
	}
	return columns(w, rows...)
}

func origin(l deadletter.Letter) string {
	return fmt.Sprintf("%s/%d@%d", l.Topic, l.Partition, l.Offset)
}

type dlqShowCommand struct {
	ID  int64 `arg:""`
	Raw bool  `help:"Write only the original payload's exact bytes, to a file or a pipe."`
	remote
}

func (c *dlqShowCommand) Run(ctx context.Context) error {
	var l deadletter.Letter
	if err := c.client().Call(ctx, http.MethodGet, fmt.Sprint("/dead-letters/", c.ID), nil, &l); err != nil {
		return err
	}
	if c.Raw && isTerminal(os.Stdout) {
		l.Payload = []byte(printableLines(string(l.Payload)) + "\n")
	}
	if c.Raw {
		_, err := os.Stdout.Write(l.Payload)
		return err
	}
	return c.print(l, func(w io.Writer) error { return showLetter(w, l) })
}

func showLetter(w io.Writer, l deadletter.Letter) error {
	rows := [][]any{{"Dead letter", l.ID}, {"State", l.State}, {"Handler", l.Handler}, {"From", origin(l)}}
	if l.WrittenAt.UnixMilli() > 0 { // a message from RabbitMQ has no time
		rows = append(rows, []any{"Written", l.WrittenAt})
	}
	if id := l.AboutOrder(); id != "" {
		rows = append(rows, []any{"Order", id})
	}
	rows = append(rows, []any{"Attempts", l.Attempts}, []any{"Key", string(l.Key)})
	for _, h := range l.Headers {
		rows = append(rows, []any{"Header", string(h.Name) + ": " + string(h.Value)})
	}
	for _, e := range l.History {
		what := e.Kind
		if e.Edited {
			what += " with an edited payload"
		}
		rows = append(rows, []any{"History", e.At.UTC().Format(time.RFC3339) + " " + what + " " + shorten(e.Error, 100)})
	}
	if err := columns(w, rows...); err != nil {
		return err
	}
	text := fmt.Sprintf("\nError:\n%s\n\nPayload (%d bytes):\n%s\n", l.Error, len(l.Payload), l.Payload)
	if l.Edited != nil {
		text += fmt.Sprintf("\nEdited payload (%d bytes):\n%s\n", len(l.Edited), l.Edited)
	}
	_, err := io.WriteString(w, printableLines(text))
	return err
}
