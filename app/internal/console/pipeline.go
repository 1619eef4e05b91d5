package console

import (
	"fmt"
	"slices"

	"sluice/app/internal/kafka"
	"sluice/app/internal/monitor"
)

type pipelinePage struct {
	*pageRequest
	monitor.Pipeline
	Diagram *diagram
}

func loadPipeline(v *pageRequest) any {
	p := get[monitor.Pipeline](v, "/pipeline", nil)
	return pipelinePage{v, p, draw(p)}
}

// Owner returns the member that reads a partition, or nil.
func (pipelinePage) Owner(g kafka.Group, p kafka.Partition) *kafka.Member {
	owns := func(m kafka.Member) bool { return slices.Contains(m.Assigned[p.Topic], p.Partition) }
	if i := slices.IndexFunc(g.Members, owns); i >= 0 {
		return &g.Members[i]
	}
	return nil
}

// Sizes of the diagram, in its own units.
const (
	nodeWidth, nodeHeight = 156, 54
	columnStep, rowStep   = 192, 70
)

// diagram has topics and handlers in turn from left to right, each beside the first that feeds it.
type diagram struct {
	Width, Height int
	Nodes         []*node
	Edges         []edge
	free          map[int]int // by column
}

// node is a topic or a handler.
type node struct {
	X, Y    int
	Topic   *monitor.Topic
	Handler *monitor.Handler
	feeds   []*node
	fed     bool
	placed  bool
}

type edge struct {
	Path string
	Busy bool
}

func draw(p monitor.Pipeline) *diagram {
	d, topics := &diagram{free: map[int]int{}}, map[string]*node{}
	for i, t := range p.Topics {
		topics[t.Name] = &node{Topic: &p.Topics[i]}
		d.Nodes = append(d.Nodes, topics[t.Name])
	}
	for i, h := range p.Handlers {
		n := &node{Handler: &p.Handlers[i], fed: true}
		topics[h.Topic].feeds = append(topics[h.Topic].feeds, n)
		for _, name := range h.Emits {
			n.feeds, topics[name].fed = append(n.feeds, topics[name]), true
		}
		d.Nodes = append(d.Nodes, n)
	}
	// First from the topics that no handler writes; what is then left is in a loop.
	for _, fed := range []bool{false, true} {
		for _, n := range d.Nodes {
			if n.fed == fed && !n.placed {
				d.place(n, 0, d.Height)
			}
		}
	}
	d.Height -= rowStep - nodeHeight
	for _, from := range d.Nodes {
		for _, to := range from.feeds {
			x1, y1, x2, y2 := from.X+nodeWidth, from.Y+nodeHeight/2, to.X, to.Y+nodeHeight/2
			bend := (columnStep - nodeWidth) * 2 / 3
			path := fmt.Sprintf("M%d %dC%d %d %d %d %d %d", x1, y1, x1+bend, y1, x2-bend, y2, x2, y2)
			d.Edges = append(d.Edges, edge{path, from.busy() && to.busy()})
		}
	}
	return d
}

// place puts a node in its column's first free row from y down, and all that it feeds to its right.
func (d *diagram) place(n *node, x, y int) {
	n.X, n.Y, n.placed = x, max(y, d.free[x]), true
	d.free[x], d.Width, d.Height = n.Y+rowStep, max(d.Width, x+nodeWidth), max(d.Height, n.Y+rowStep)
	for _, next := range n.feeds {
		if !next.placed {
			d.place(next, x+columnStep, n.Y)
		}
	}
}

func (n *node) busy() bool {
	var rate *float64
	if n.Topic != nil {
		rate = n.Topic.Rate
	} else {
		rate = n.Handler.Rate
	}
	return rate != nil && *rate > 0
}
