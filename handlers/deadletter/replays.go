package deadletter

import (
	"context"
	"time"

	"github.com/ThreeDotsLabs/watermill/message"

	"sluice/middleware"
	"sluice/middleware/batch"
)

// RunOnce passes on only the replays that are still due. Kafka keeps them all, and delivers
// them again after a rewind, or when the group's offsets have expired.
func (s *Store) RunOnce(handler string) message.HandlerMiddleware {
	opts := batch.Options{Max: 1024, Timeout: time.Minute, Split: middleware.NotOutage}
	checks, finishes := batch.New(opts, s.checkOver), batch.New(opts, s.markFinished)
	return func(next message.HandlerFunc) message.HandlerFunc {
		return func(msg *message.Message) ([]*message.Message, error) {
			ctx, replay := msg.Context(), middleware.Letter{Record: middleware.RecordOf(msg), Handler: handler}
			over, err := untilAnswered(ctx, checks, replay)
			if err != nil || over {
				return nil, err
			}
			if _, err := next(msg); err != nil {
				return nil, err
			}
			_, err = untilAnswered(ctx, finishes, replay)
			return nil, err
		}
	}
}

// untilAnswered waits out an outage, as RunOnce stands outside the retry middleware.
func untilAnswered[Out any](ctx context.Context, b *batch.Batcher[middleware.Letter, Out], replay middleware.Letter) (Out, error) {
	for {
		out, err := b.Do(ctx, replay)
		if err == nil {
			return out, nil
		}
		select {
		case <-time.After(time.Second):
		case <-ctx.Done():
			return out, err
		}
	}
}

const givenReplays = `unnest($1::text[], $2::text[], $3::int[], $4::bigint[], $5::timestamptz[], $6::int[])
	WITH ORDINALITY AS given (handler, topic, partition, "offset", written_at, replay, n)`

const sameLetter = `(l.handler, l.topic, l.partition, l."offset", l.written_at) =
	(given.handler, given.topic, given.partition, given."offset", given.written_at)`

func replayColumns(replays []middleware.Letter) []any {
	var handlers, topics []string
	var partitions, offsets, numbers []int64
	var times []time.Time
	for _, l := range replays {
		handlers, topics, times = append(handlers, l.Handler), append(topics, l.Topic), append(times, time.UnixMilli(l.Timestamp.UnixMilli()))
		partitions, offsets, numbers = append(partitions, int64(l.Partition)), append(offsets, l.Offset), append(numbers, int64(l.Replay))
	}
	return []any{middleware.Replan, handlers, topics, partitions, offsets, times, numbers}
}

// checkOver finds the replays that are erased, finished, followed by another, or have failed: their letter is open or discarded.
// One that a restored database does not know of is due.
func (s *Store) checkOver(ctx context.Context, calls []batch.Call[middleware.Letter, bool]) error {
	var over []int
	err := s.DB.SelectContext(ctx, &over, `
		SELECT n - 1 FROM `+givenReplays+` JOIN dead_letters l ON `+sameLetter+`
		WHERE l.erased OR replay <= l.finished_replay OR replay < l.replays OR replay = l.replays AND l.state <> 'replayed'`,
		replayColumns(batch.Inputs(calls))...)
	for _, i := range over {
		calls[i].Out = true
	}
	return middleware.FromPostgres(err)
}

func (s *Store) markFinished(ctx context.Context, calls []batch.Call[middleware.Letter, struct{}]) error {
	_, err := s.DB.ExecContext(ctx, `
		UPDATE dead_letters SET finished_replay = greatest(finished_replay, finished.replay)
		FROM (SELECT l.id, replay FROM `+givenReplays+` JOIN dead_letters l ON `+sameLetter+` ORDER BY l.id FOR UPDATE OF l) AS finished
		WHERE dead_letters.id = finished.id`, replayColumns(batch.Inputs(calls))...)
	return middleware.FromPostgres(err)
}
