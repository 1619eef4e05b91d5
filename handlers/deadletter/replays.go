package deadletter

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/ThreeDotsLabs/watermill/message"

	"sluice/middleware/consumer"
	"sluice/middleware/fault"
	"sluice/middleware/groupcommit"
	"sluice/middleware/postgres"
)

// SkipFinishedReplays is a filter that passes on only the replays that still have to run. Kafka keeps them all,
// and delivers them again after a rewind, or when the group's offsets have expired.
func (s *Store) SkipFinishedReplays(handler string) message.HandlerMiddleware {
	opts := groupcommit.Options{Max: 1024, Timeout: time.Minute, Split: fault.NotOutage}
	checks, finishes := groupcommit.New(opts, s.checkFinished), groupcommit.New(opts, s.markFinished)
	return func(next message.HandlerFunc) message.HandlerFunc {
		return func(msg *message.Message) ([]*message.Message, error) {
			ctx, pending := msg.Context(), consumer.Pending(msg)
			skip, err := doWithRetries(ctx, checks, handler, pending)
			if err != nil {
				return nil, err
			}
			for i, d := range pending {
				d.Done = skip[i]
			}
			due := slices.Clone(consumer.Pending(msg))
			if len(due) == 0 {
				return nil, nil
			}
			_, failure := next(msg)
			finished := slices.DeleteFunc(due, func(d *consumer.Delivery) bool { return !d.Done })
			_, err = doWithRetries(ctx, finishes, handler, finished)
			return nil, cmp.Or(err, failure)
		}
	}
}

// doWithRetries calls the batcher until it succeeds or ctx ends, as a filter runs outside the retry middleware.
func doWithRetries[Out any](
	ctx context.Context, b *groupcommit.Batcher[consumer.DeadLetter, Out], handler string, batch []*consumer.Delivery,
) ([]Out, error) {
	replays := make([]consumer.DeadLetter, len(batch))
	for i, d := range batch {
		replays[i] = consumer.DeadLetter{Record: d.Record, Handler: handler}
	}
	for {
		outs, err := b.DoAll(ctx, replays)
		if err == nil {
			return outs, nil
		}
		select {
		case <-time.After(time.Second):
		case <-ctx.Done():
			return nil, err
		}
	}
}

const givenReplays = `unnest($1::text[], $2::text[], $3::int[], $4::bigint[], $5::timestamptz[], $6::int[])
	WITH ORDINALITY AS given (handler, topic, partition, "offset", written_at, replay, n)`

const sameLetter = `(l.handler, l.topic, l.partition, l."offset", l.written_at) =
	(given.handler, given.topic, given.partition, given."offset", given.written_at)`

func replayColumns(replays []consumer.DeadLetter) []any {
	var handlers, topics []string
	var partitions, offsets, numbers []int64
	var times []time.Time
	for _, l := range replays {
		handlers = append(handlers, l.Handler)
		topics = append(topics, l.Topic)
		partitions = append(partitions, int64(l.Partition))
		offsets = append(offsets, l.Offset)
		times = append(times, time.UnixMilli(l.Timestamp.UnixMilli()))
		numbers = append(numbers, int64(l.Replay))
	}
	return []any{postgres.Replan, handlers, topics, partitions, offsets, times, numbers}
}

// checkFinished finds the replays that are erased, finished, followed by another, or have failed (their letter is
// open or discarded). One that a restored database does not know of still has to run.
func (s *Store) checkFinished(ctx context.Context, calls []groupcommit.Call[consumer.DeadLetter, bool]) error {
	var finished []int
	err := s.DB.SelectContext(ctx, &finished, `
		SELECT n - 1 FROM `+givenReplays+` JOIN dead_letters l ON `+sameLetter+`
		WHERE l.erased OR replay <= l.finished_replay OR replay < l.replays OR replay = l.replays AND l.state <> 'replayed'`,
		replayColumns(groupcommit.Inputs(calls))...)
	for _, i := range finished {
		calls[i].Out = true
	}
	return postgres.Classify(err)
}

func (s *Store) markFinished(ctx context.Context, calls []groupcommit.Call[consumer.DeadLetter, struct{}]) error {
	_, err := s.DB.ExecContext(ctx, `
		UPDATE dead_letters SET finished_replay = greatest(finished_replay, finished.replay)
		FROM (SELECT l.id, replay FROM `+givenReplays+` JOIN dead_letters l ON `+sameLetter+` ORDER BY l.id FOR UPDATE OF l) AS finished
		WHERE dead_letters.id = finished.id`, replayColumns(groupcommit.Inputs(calls))...)
	return postgres.Classify(err)
}
