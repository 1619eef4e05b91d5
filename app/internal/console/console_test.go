package console

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sluice/app/internal/monitor"
	"sluice/handlers/order"
)

func TestSigningInLeadsOnlyToThisSite(t *testing.T) {
	for _, next := range []string{
		"", "https://other.example", "//other.example", `/\other.example`, "/\t/other.example", "javascript:0", "console",
	} {
		assert.Equal(t, "/", localPath(next), next)
	}
	assert.Equal(t, "/console/orders/a%2Fb?x=1", localPath("/console/orders/a%2Fb?x=1"))
}

func TestAnyPipelineIsDrawnWithoutOverlap(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 500 {
		var p monitor.Pipeline
		for i := range 1 + random.IntN(6) {
			p.Topics = append(p.Topics, monitor.Topic{Name: fmt.Sprint(i)})
		}
		topic, edges := func() string { return fmt.Sprint(random.IntN(len(p.Topics))) }, 0
		for range random.IntN(8) {
			emits := []string{topic(), topic()}[:random.IntN(3)] // loops included
			p.Handlers = append(p.Handlers, monitor.Handler{Registration: monitor.Registration{Topic: topic(), Emits: emits}})
			edges += 1 + len(emits)
		}
		d, places := draw(p), map[[2]int]bool{}
		for _, n := range d.Nodes {
			places[[2]int{n.X, n.Y}] = true
			require.True(t, n.X+nodeWidth <= d.Width && n.Y+nodeHeight <= d.Height)
		}
		require.Len(t, places, len(p.Topics)+len(p.Handlers))
		require.Len(t, d.Edges, edges)
	}
}

func TestAnAttackIsOneCatch(t *testing.T) {
	var stopped []*order.Scored
	for i, ip := range []string{"attacker", "attacker", "lone", "attacker"} {
		stopped = append(stopped, &order.Scored{Order: order.Order{Customer: fmt.Sprint("c", i), IP: ip, CreatedAt: time.Unix(int64(i), 0)}})
	}
	var got []string
	for _, c := range groupCatches(stopped, time.Time{}) {
		got = append(got, fmt.Sprint(c.Field, " ", c.Value, " ", c.Orders, " ", c.Latest.Customer))
	}
	assert.Equal(t, []string{"ip attacker 3 c3", "customer c2 1 c2"}, got)
}
