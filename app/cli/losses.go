package cli

import (
	"context"
	"errors"
	"io"
	"net/http"
	"strconv"

	"sluice/app/api"
	"sluice/app/internal/loss"
)

type lossesCommand struct {
	List        lossesListCommand        `cmd:"" default:"withargs" help:"List the losses that nobody has acknowledged, newest first."`
	Acknowledge lossesAcknowledgeCommand `cmd:"" help:"Say that losses are known, which ends their report in /ready and verify."`
}

type lossesListCommand struct {
	All bool `help:"Also those that are acknowledged."`
	paging
	remote
}

func (c *lossesListCommand) Run(ctx context.Context) error {
	return listing[loss.Loss]{
		path: "/losses", query: map[string]string{"all": strconv.FormatBool(c.All)},
		empty:  "There are no losses to acknowledge.",
		header: []any{"ID", "FOUND", "GROUP", "TOPIC", "PARTITION", "FIRST", "LAST", "RECORDS", "ACKNOWLEDGED BY"},
		row: func(l loss.Loss) []any {
			return []any{l.ID, l.FoundAt, l.Group, l.Topic, l.Partition, l.From, l.To - 1, l.Records, l.AcknowledgedBy}
		},
	}.show(ctx, c.remote, c.paging)
}

type lossesAcknowledgeCommand struct {
	IDs    []int64 `arg:"" optional:"" name:"id"`
	All    bool    `help:"Take every loss that is open."`
	Retire bool    `help:"Also stop watching their groups, until a process starts that runs them."`
	Note   string  `help:"What was done about it." placeholder:"TEXT"`
	remote
}

func (c *lossesAcknowledgeCommand) Run(ctx context.Context) error {
	if c.All == (len(c.IDs) > 0) {
		return errors.New("name the losses by id, or else add --all")
	}
	var closed api.Page[loss.Loss]
	request := loss.Acknowledgement{IDs: c.IDs, All: c.All, Retire: c.Retire, Note: c.Note}
	if err := c.client().Call(ctx, http.MethodPost, "/losses/acknowledge", request, &closed); err != nil {
		return err
	}
	return c.print(closed, func(w io.Writer) error {
		return printLine(w, "Acknowledged %d of the losses.", len(closed.Items))
	})
}
