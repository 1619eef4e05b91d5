package simulator

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/go-json-experiment/json"

	"sluice/app/api"
	"sluice/app/client"
	"sluice/handlers/order"
)

const (
	verdictWait = 10 * time.Second
	maxTries    = 8
	firstPause  = 100 * time.Millisecond
)

// deliver sends a batch until each order has a verdict. Every order has an id,
// so sending it again is safe, and is also the way to wait for longer.
func deliver(ctx context.Context, c client.Client, batch []Sample, counts *tally) error {
	for try := 1; ; try++ {
		lines := make([][]byte, len(batch))
		for i := range batch {
			lines[i] = batch[i].JSON()
		}
		reply, err := c.PostBatch(ctx, lines, client.Batch{Wait: verdictWait})
		if err == nil {
			batch, err = countVerdicts(batch, reply, counts)
			if err != nil || len(batch) == 0 {
				return err
			}
			err = fmt.Errorf("%d orders have no verdict; see GET /ready", len(batch))
		} else if problem, ok := errors.AsType[*api.Problem](err); !ok || problem.Status != http.StatusServiceUnavailable {
			return err
		}
		if try == maxTries {
			return fmt.Errorf("gave up after %d tries: %w", try, err)
		}
		if err := sleep(ctx, firstPause<<(try-1)); err != nil {
			return err
		}
	}
}

// countVerdicts adds a reply's verdicts to the counts, and returns the orders to send again.
func countVerdicts(batch []Sample, reply api.BatchReply, counts *tally) (again []Sample, err error) {
	if len(reply.Results) != len(batch) {
		return nil, fmt.Errorf("got %d results for %d orders", len(reply.Results), len(batch))
	}
	for i, result := range reply.Results {
		sample := &batch[i]
		var scored order.Scored
		switch {
		case result.DeadLetter != nil:
			return nil, fmt.Errorf("order %s became dead letter %d: %s", sample.Order.ID, result.DeadLetter.ID, result.DeadLetter.Error)
		case result.Status == http.StatusAccepted || result.Status == http.StatusServiceUnavailable:
			again = append(again, *sample)
		case result.Error != nil:
			return nil, fmt.Errorf("order %s was refused: %w", sample.Order.ID, result.Error)
		case json.Unmarshal(result.Order, &scored) != nil || scored.Verdict == "":
			return nil, fmt.Errorf("order %s was answered with status %d and no verdict", sample.Order.ID, result.Status)
		default:
			counts.add(sample, &scored)
		}
	}
	return again, nil
}
