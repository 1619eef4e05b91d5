package e2e

import (
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	json "github.com/go-json-experiment/json/v1"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
)

// refuse has PostgreSQL raise an error for one product, as a faulty trigger would.
func (s *system) refuse(product string) {
	s.exec(`CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE 'refused by a trigger'; END $$;
		CREATE TRIGGER refuse BEFORE INSERT ON orders FOR EACH ROW WHEN (NEW.product = '` + product + `') EXECUTE FUNCTION refuse()`)
}

func (s *system) stopRefusing() { s.exec(`DROP FUNCTION refuse CASCADE`) }

func TestBadRecordsStepAsideWithTheirExactBytes(t *testing.T) {
	s, n := running(t)
	noise := make([]byte, 1_000_000) // its dead letter is over the usual limit of a record
	_, _ = rand.Read(noise)
	bad := []*kgo.Record{
		record("k", "just text"),
		{Key: []byte("k")},
		record("k", `{"customer":"a\u0000b","price":1}`),
		{Key: []byte("k"), Value: []byte("\x00\xff\x1b[2J"), Headers: []kgo.RecordHeader{
			{Key: "trace", Value: []byte{0, 0xff}}, {Key: "dead_letter_handler", Value: []byte("forged")},
		}},
		{Key: []byte("k"), Value: noise},
	}
	good := record("k", `{"customer":"a","price":1,"status":"declined","score":99}`)
	good.Timestamp = time.Now().Add(-time.Minute).Truncate(time.Millisecond)
	require.NoError(t, s.kafka(kgo.ProducerBatchMaxBytes(1_048_000)).ProduceSync(t.Context(), append(bad, good)...).FirstErr())
	n.settle(1, len(bad))

	stored := get[pageJSON[orderJSON]](n, "/orders").Items[0]
	assert.Equal(t, "confirmed", stored.Status)
	assert.True(t, good.Timestamp.Equal(stored.CreatedAt))
	letters := n.letters("")
	for i, r := range bad {
		l := letters[len(bad)-1-i]
		assert.True(t, string(r.Value) == string(l.Payload), "payload %d", i)
		assert.Equal(t, []any{s.name("orders"), int(r.Partition), int(r.Offset), "score", 1, "k"},
			[]any{l.Topic, l.Partition, l.Offset, l.Handler, l.Attempts, string(l.Key)})
	}
	assert.Contains(t, letters[2].Error, "customer must not contain a NUL")
	assert.Equal(t, []struct{ Name, Value []byte }{{[]byte("trace"), []byte{0, 0xff}}}, letters[1].Headers)
	assert.Len(t, s.records("dead-letters"), len(bad))

	id := fmt.Sprint(letters[1].ID)
	assert.Contains(t, n.cli("dlq", "show", id), `\x00\xff\x1b[2J`)
	assert.Equal(t, "\x00\xff\x1b[2J", n.cli("dlq", "show", id, "--raw"))
	assert.Equal(t, 1+len(bad), strings.Count(n.cli("dlq", "list"), "\n"))
	assert.Regexp(t, `\n3 +score .* the order must be a JSON object\n`, n.cli("dlq", "list", "--by-cause"))
	assert.Contains(t, expect[problemJSON](n, 409, n.post(fmt.Sprintf("/dead-letters/%d/replay", letters[0].ID), "")).Detail, "larger than")
}

func TestALetterTooLargeForItsTopicIsStillKept(t *testing.T) {
	s, n := running(t)
	huge := strings.Repeat("x", 9<<20) // small on the wire
	client := s.kafka(kgo.ProducerBatchMaxBytes(10<<20), kgo.ProducerBatchCompression(kgo.ZstdCompression()))
	require.NoError(t, client.ProduceSync(t.Context(), record("k", huge), record("k", alice)).FirstErr())
	n.settle(1, 1)
	assert.True(t, huge == string(n.letters("")[0].Payload))
}

func TestAnOrderThatKeepsFailingIsNotLeftCountedAndCanBeReplayed(t *testing.T) {
	s, n := running(t)
	s.refuse("cursed")
	reply := expect[batchJSON](n, 200, n.post("/orders/batch",
		lines(20, `{"customer":"c%d","price":1,"ip":"203.0.113.7"}`)+
			`{"id":"x","customer":"x","price":1,"ip":"203.0.113.7","product":"cursed"}`, wait))
	assert.Equal(t, http.StatusAccepted, reply.Results[20].Status)
	n.settle(20, 1)
	letter := n.letters("")[0]
	assert.Equal(t, 5, letter.Attempts)
	missing := expect[problemJSON](n, 404, n.do(http.MethodGet, "/orders/x", ""))
	assert.Contains(t, missing.Detail, "refused by a trigger")
	assert.Equal(t, letter.ID, missing.DeadLetter.ID)
	assert.Equal(t, json.Number("21"), n.score(`"customer":"y","price":1,"ip":"203.0.113.7"`).Features["ip_orders"])

	// It fails again, twice, without growing.
	path := fmt.Sprint("/dead-letters/", letter.ID)
	for range 2 {
		expect[letterJSON](n, 200, n.post(path+"/replay", ""))
		n.settle(21, 1)
	}
	var history []string
	for _, event := range get[letterJSON](n, path).History {
		history = append(history, event.Kind)
	}
	assert.Equal(t, []string{"failed", "replayed", "failed", "replayed", "failed"}, history)
	failures := s.records("dead-letters")
	assert.Len(t, failures[2].Headers, len(failures[0].Headers))
	assert.Equal(t, failures[0].Value, failures[2].Value)

	s.stopRefusing()
	assert.Contains(t, n.cli("dlq", "replay", fmt.Sprint(letter.ID)), "is replayed.")
	assert.Contains(t, n.cli("dlq", "replay", fmt.Sprint(letter.ID)), "was already replayed. Nothing was changed.")
	assert.Equal(t, json.Number("22"), get[orderJSON](n, "/orders/x", wait).Features["ip_orders"])
	assert.Equal(t, 3, get[letterJSON](n, path).Replays)
	assert.Len(t, s.records("orders"), 22, "a replay never goes back on the orders topic")
	expect[problemJSON](n, 409, n.post(path+"/discard", ""))
}

func TestAnEditedReplayKeepsTheOriginalItsIDAndItsTime(t *testing.T) {
	s, n := running(t)
	r := record("k", `{"customer":"a","price":"free"}`)
	r.Timestamp = time.Now().Add(-time.Hour).Truncate(time.Millisecond)
	s.produce(r)
	n.settle(0, 1)
	letter := n.letters("")[0]
	edit := base64.StdEncoding.EncodeToString([]byte(`{"customer":"a","price":0,"card":"4242424242424242"}`))
	expect[letterJSON](n, 200, n.post(fmt.Sprintf("/dead-letters/%d/replay", letter.ID), `{"payload_base64":"`+edit+`"}`))

	assert.True(t, r.Timestamp.Equal(get[orderJSON](n, "/orders/"+letter.OrderID, wait).CreatedAt))
	assert.Equal(t, r.Value, n.letters("state=replayed")[0].Payload)
	assert.NotContains(t, string(s.records("replays")[0].Value), "4242424242424242")
}

func TestLettersAreFilteredAndDiscardedInBulk(t *testing.T) {
	s, n := running(t)
	foreign := record("", "not a letter")
	foreign.Topic = s.name("dead-letters")
	s.produce(record("", "a"), record("", "b"), record("", `{"price":1}`), foreign)
	n.settle(0, 4)
	assert.Len(t, n.letters("error=CUSTOMER"), 1)
	assert.Len(t, n.letters("handler=score&topic="+s.name("orders")+"&since=2020-01-01T00:00:00Z"), 3)
	assert.Empty(t, n.letters("until=2020-01-01T00:00:00Z"))
	page := get[pageJSON[letterJSON]](n, "/dead-letters?limit=3")
	assert.Len(t, n.letters("cursor="+page.NextCursor), 1)

	_, code := run(t, n.program, "dlq", "discard")
	assert.Equal(t, 1, code, "it takes --all to mean all")
	assert.Contains(t, n.cli("dlq", "discard", "--error=JSON object", "--dry-run"), "Would discard 2")
	n.settle(0, 4)
	assert.Contains(t, n.cli("dlq", "discard", "--error=JSON object", "--since=1h"), "2 dead letters discarded")
	discarded := n.letters("state=discarded")
	require.Len(t, discarded, 2)
	id := fmt.Sprint(discarded[0].ID)
	assert.Contains(t, n.cli("dlq", "discard", id), "was already discarded.")
	assert.Contains(t, n.cli("dlq", "discard", id, "--dry-run"), "would stay as it is")
	assert.Contains(t, n.cli("dlq", "replay", id, "--dry-run"), "would be replayed")
	out, err := n.program.Command("dlq", "discard", "999999", id).CombinedOutput()
	assert.Error(t, err)
	assert.Regexp(t, `(?s)was already discarded.*dead letter 999999`, string(out), "an unknown id does not stop the rest")
	assert.Contains(t, n.cli("dlq", "replay", "--all"), "1 dead letter replayed. 1 left unchanged")
}

func TestABulkReplaySurvivesAKillAndEachTakesEffectOnce(t *testing.T) {
	s, n := running(t)
	const count = 3000
	s.exec(`ALTER TABLE orders ADD CONSTRAINT closed CHECK (product <> 'held')`)
	n.post("/orders/batch", lines(count, `{"customer":"c%d","price":1,"ip":"203.0.113.7","product":"held"}`))
	n.settle(0, count)
	s.exec(`ALTER TABLE orders DROP CONSTRAINT closed`)

	// A lock on a letter halfway down stops the replay there, for the kill.
	halfway := s.db.MustBegin()
	halfway.MustExec(`SELECT FROM dead_letters WHERE id = (SELECT id FROM dead_letters ORDER BY id OFFSET $1 LIMIT 1) FOR UPDATE`, count/2)
	replay := n.program.Command("dlq", "replay", "--all")
	require.NoError(t, replay.Start())
	eventually(t, "some are replayed", func() bool { return get[statsJSON](n, "/stats").DeadLetters <= count-1000 })
	require.NoError(t, n.Kill())
	require.Error(t, replay.Wait())
	require.NoError(t, halfway.Rollback())

	n = s.serve()
	n.cli("dlq", "replay", "--all")
	n.settle(count, 0)
	assert.Equal(t, upTo(count), query[int](s, `SELECT (features->>'ip_orders')::int FROM orders ORDER BY 1`))
	assert.Equal(t, []int{1}, query[int](s, `SELECT DISTINCT replays FROM dead_letters`))
	eventually(t, "the outbox is empty", func() bool { return query[int](s, `SELECT count(*) FROM outbox`)[0] == 0 })
}
