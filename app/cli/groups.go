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
	"sluice/app/internal/config"
	"sluice/app/internal/kafka"
	"sluice/app/internal/server"
)

type groupsCommand struct {
	List groupsListCommand `cmd:"" default:"withargs" help:"Show the members, partitions and lag of every group."`
	Seek groupsSeekCommand `cmd:"" help:"Move a stopped group to the start, the end, an offset or a time."`
}

// kafkaFlags are the flags of a command that connects to Kafka directly if it
// is given the brokers, and otherwise calls a running Sluice.
type kafkaFlags struct {
	Kafka config.KafkaServers `embed:"" prefix:"kafka-"`
	Group string              `help:"Sluice's scoring group. Its other groups' names start with it." default:"order-processors"`
	remote
}

// connect calls direct if the flags name the brokers, and throughSluice otherwise.
func (c kafkaFlags) connect(
	ctx context.Context, parsed *kong.Context, direct func(context.Context, kafka.Groups) error, throughSluice func() error,
) error {
	if len(c.Kafka.Brokers) == 0 || hasURLFlag(parsed) {
		return throughSluice()
	}
	ctx, cancel := context.WithTimeout(ctx, api.GroupsTimeout)
	defer cancel()
	return server.WithGroups(c.Kafka, config.Topics{Group: c.Group}, func(g kafka.Groups) error { return direct(ctx, g) })
}

// hasURLFlag reports whether --url is on the command line. It then wins over
// environment variables that name servers, which may belong to another installation.
func hasURLFlag(parsed *kong.Context) bool {
	return slices.ContainsFunc(parsed.Path, func(p *kong.Path) bool { return p.Flag != nil && p.Flag.Name == "url" && !p.Resolved })
}

type groupsListCommand struct{ kafkaFlags }

func (c *groupsListCommand) Run(ctx context.Context, parsed *kong.Context) error {
	var page api.Page[kafka.Group]
	err := c.connect(ctx, parsed, func(ctx context.Context, g kafka.Groups) (err error) {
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
	To        string  `required:"" help:"start, end, an offset, a time (2026-03-01T12:00:00Z), a day or an age (2h)." placeholder:"POSITION"`
	Topic     string  `help:"Only this topic. A group that has no offsets yet needs one."`
	Partition []int32 `help:"Only these partitions." placeholder:"N"`
	AllowSkip bool    `help:"Let one of Sluice's own groups move forward. The accepted orders that it passes are never scored."`
	DryRun    bool    `help:"Only say what would be done."`
	kafkaFlags
}

func (c *groupsSeekCommand) Run(ctx context.Context, parsed *kong.Context) error {
	seek := kafka.Seek{To: c.To, Topic: c.Topic, Partitions: c.Partition, AllowSkip: c.AllowSkip, DryRun: c.DryRun}
	// An offset wins, since "0" is also a duration.
	_, err := strconv.ParseInt(c.To, 10, 64)
	isOffset := err == nil
	var when timeFlag
	if !isOffset && when.UnmarshalText([]byte(c.To)) == nil {
		seek.To = when.String()
	}
	var moves kafka.Moves
	err = c.connect(ctx, parsed, func(ctx context.Context, g kafka.Groups) (err error) {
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
