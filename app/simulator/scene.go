package simulator

import (
	"fmt"
	"time"
)

// Scene returns one shopper's visit or one whole attack that starts at now, after any history that it needs.
// It is for a caller that schedules orders itself instead of calling Next. A card tester's tries are pause apart.
func (g *Generator) Scene(kind Kind, now time.Time, pause time.Duration) []Sample {
	var samples []Sample
	now = now.UTC().Truncate(time.Microsecond)
	switch kind {
	case CardTesting:
		samples = g.cardTesting()
	case AccountTakeover:
		samples = []Sample{g.takeover(now)}
	default:
		samples = []Sample{g.ordinary(now)}
	}
	for i := range samples {
		samples[i].Order.CreatedAt = now.Add(time.Duration(i) * pause)
	}
	samples, g.ready = append(g.ready, samples...), nil
	for i := range samples {
		g.orders++
		samples[i].Order.ID = fmt.Sprintf("%s-%06d", g.config.Run, g.orders)
	}
	return samples
}
