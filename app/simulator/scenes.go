package simulator

import (
	"fmt"
	"time"
)

// Scene returns one shopper's visit or one whole attack that starts at now, after
// any history that it needs. It is for a caller that keeps its own timetable, and
// so never calls Next. A card tester's tries are a pause apart.
func (g *Generator) Scene(kind Kind, now time.Time, pause time.Duration) []Sample {
	var acts []Sample
	now = now.UTC().Truncate(time.Microsecond)
	switch kind {
	case CardTesting:
		acts = g.cardTesting()
	case AccountTakeover:
		acts = []Sample{g.takeover(now)}
	default:
		acts = []Sample{g.ordinary(now)}
	}
	for i := range acts {
		acts[i].Order.CreatedAt = now.Add(time.Duration(i) * pause)
	}
	acts, g.ready = append(g.ready, acts...), nil
	for i := range acts {
		g.orders++
		acts[i].Order.ID = fmt.Sprintf("%s-%06d", g.config.Run, g.orders)
	}
	return acts
}
