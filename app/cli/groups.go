package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strconv"

	"github.com/alecthomas/kong"

	"sluice/app/api"
	"sluice/app/internal/kafka"
	"sluice/app/internal/server"
)

type groupsCommand struct {
	List groupsListCommand `cmd:"" default:"withargs" help:"Show the members, partitions and lag of every group."`
	Seek groupsSeekCommand `cmd:"" help:"Move a stopped group to the start, the end, an offset or a time."`
}

// cluster holds the flags of a command that goes straight to Kafka if it is
// told the brokers, and else through a running Sluice.
type cluster struct {
	Kafka server.KafkaServers `embed:"" prefix:"kafka-"`
	Group string              `help:"Sluice's scoring group. Its other groups' names start with it." default:"order-processors"`
	remote
}

// reach calls one of the two.
func (c cluster) reach(ctx context.Context, line *kong.Context, direct func(context.Context, kafka.Groups) error, throughSluice func() error) error {
	if len(c.Kafka.Brokers) == 0 || urlTyped(line) {
		return throughSluice()
	}
	ctx, cancel := context.WithTimeout(ctx, api.GroupsTimeout)
	defer cancel()
	return server.WithGroups(c.Kafka, server.Topics{Group: c.Group}, func(g kafka.Groups) error { return direct(ctx, g) })
}

// urlTyped lets --url win over variables that name servers, which may be other ones.
func urlTyped(line *kong.Context) bool {
	return slices.ContainsFunc(line.Path, func(p *kong.Path) bool { return p.Flag != nil && p.Flag.Name == "url" && !p.Resolved })
}

type groupsListCommand struct{ cluster }

func (c *groupsListCommand) Run(ctx context.Context, line *kong.Context) error {
	var page api.Page[kafka.Group]
	err := c.reach(ctx, line, func(ctx context.Context, g kafka.Groups) (err error) {
		page.Items, err = g.List(ctx)
		return err
	}, func() error { return c.client().Call(ctx, http.MethodGet, "/groups", nil, &page) })
	if err != nil {
		return err
	}
	return c.print(page, func(w io.Writer) (err error) {
		if len(page.Items) == 0 {
			return columns(w, []any{"There are no consumer groups."})
		}
		for _, group := range page.Items {
			err = errors.Join(err, showGroup(w, group))
		}
		return err
	})
}

func showGroup(w io.Writer, g kafka.Group) error {
	whose := ""
	if g.Own {
		whose = ", Sluice's"
	}
	heading := [][]any{{fmt.Sprintf("%s (%s%s): %s, members %d, lag %d", g.Name, g.Type, whose, g.State, len(g.Members), g.Lag)}}
	for _, m := range g.Members {
		if m.Foreign {
			heading = append(heading, []any{fmt.Sprintf("  FOREIGN MEMBER %s: it is not Sluice, and takes Sluice's records", m)})
		} else if len(m.Assigned) == 0 {
			heading = append(heading, []any{fmt.Sprintf("  %s has no partitions", m)})
		}
	}
	rows := [][]any{{"", "TOPIC", "PARTITION", "NEXT", "END", "LAG", "MEMBER"}}
	for _, p := range g.Partitions {
		holder := "-"
		for _, m := range g.Members {
			if slices.Contains(m.Assigned[p.Topic], p.Partition) {
				holder = m.String()
			}
		}
		rows = append(rows, []any{"", p.Topic, p.Partition, p.Next, p.End, p.Lag, holder})
	}
	if len(g.Partitions) == 0 {
		rows = nil
	}
	return columns(w, slices.Concat(heading, rows, [][]any{{}})...)
}

type groupsSeekCommand struct {
	Name      string  `arg:"" name:"group"`
	To        string  `required:"" help:"start, end, an offset, or a time, a day or a while ago: 2026-03-01T12:00:00Z, 2026-03-01, 2h." placeholder:"WHERE"`
	Topic     string  `help:"Only this topic. A group that has no offsets yet needs one."`
	Partition []int32 `help:"Only these partitions." placeholder:"N"`
	AllowSkip bool    `help:"Let one of Sluice's own groups move forward. The accepted orders that it passes are never scored."`
	DryRun    bool    `help:"Only say what would be done."`
	cluster
}

func (c *groupsSeekCommand) Run(ctx context.Context, line *kong.Context) error {
	seek := kafka.Seek{To: c.To, Topic: c.Topic, Partitions: c.Partition, AllowSkip: c.AllowSkip, DryRun: c.DryRun}
	// "0" would also read as no time ago.
	var when moment
	if _, notOffset := strconv.ParseInt(c.To, 10, 64); notOffset != nil && when.UnmarshalText([]byte(c.To)) == nil {
		seek.To = when.String()
	}
	var moves kafka.Moves
	err := c.reach(ctx, line, func(ctx context.Context, g kafka.Groups) (err error) {
		moves, err = g.Seek(ctx, c.Name, seek)
		return err
	}, func() error {
		return c.client().Call(ctx, http.MethodPost, "/groups/"+url.PathEscape(c.Name)+"/seek", seek, &moves)
	})
	if err == nil {
		err = c.print(moves, func(w io.Writer) error { return showMoves(w, moves) })
	}
	if err == nil && moves.Refusal != "" {
		return fmt.Errorf("the seek would be refused: %w", moves.Refusal)
	}
	return err
}

func showMoves(w io.Writer, m kafka.Moves) error {
	rows := [][]any{{"TOPIC", "PARTITION", "FROM", "TO", "CHANGE"}}
	for _, move := range m.Moves {
		rows = append(rows, []any{move.Topic, move.Partition, move.From, move.To, fmt.Sprintf("%+d", move.To-move.From)})
	}
	outcome := "Nothing was changed."
	if m.Done {
		outcome = "Group " + m.Group + " is moved."
	}
	return columns(w, append(rows, []any{outcome})...)
}
