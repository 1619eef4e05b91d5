package e2e

import (
	"bytes"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
)

// scrape returns the value of each series, once those that are measured in the background have come.
func (n *node) scrape() (series map[string]float64) {
	n.t.Helper()
	eventually(n.t, "the first readings are in", func() bool {
		body := n.do(http.MethodGet, "/metrics", "").body
		series = map[string]float64{}
		for line := range strings.Lines(string(body)) {
			if cut := strings.LastIndex(line, " "); line[0] != '#' {
				series[line[:cut]], _ = strconv.ParseFloat(strings.TrimSpace(line[cut:]), 64)
			}
		}
		return !slices.ContainsFunc([]string{
			"server_up", "reviews_open", "orders_received", "group_lag", "topic_retention",
		}, func(name string) bool {
			return !bytes.Contains(body, []byte("\nsluice_"+name))
		})
	})
	return series
}

func TestTheAPIReportsWhatWaitsWhenNoWorkerIsLeft(t *testing.T) {
	s, n := running(t)
	n.score(`"id":"old","customer":"a","price":2000`)
	n.score(`"id":"new","customer":"a","price":2000`)
	n.score(`"id":"history","customer":"a","price":2000,"history":true`)
	s.produce(record("a", "not an order"))
	n.settle(3, 1)
	for name := range n.scrape() {
		assert.NotRegexp(t, `^sluice_group_lag.*orders\.decided`, name, "payments and webhooks are off, and so not behind")
	}
	require.NoError(t, n.Stop())

	s.exec(`UPDATE orders SET scored_at = now() - interval '1 hour' * CASE id WHEN 'old' THEN 5 ELSE 9 END WHERE id <> 'new'`)
	stale := record("a", `{"customer":"a","price":1}`)
	stale.Timestamp = time.Now().Add(-3 * time.Hour)
	s.produce(stale, record("b", `{"customer":"b","price":1}`))
	_, err := kadm.NewClient(s.kafka()).AlterTopicConfigs(t.Context(),
		[]kadm.AlterConfig{{Name: "retention.ms", Value: new("36000000")}}, s.name("orders"))
	require.NoError(t, err)

	series := s.serve("--roles=api").scrape()
	scoring := fmt.Sprintf(`{group=%q,topic=%q}`, s.name("order-processors"), s.name("orders"))
	assert.Subset(t, series, map[string]float64{
		"sluice_dead_letters_open": 1, "sluice_reviews_open": 2, "sluice_orders_received_total": 6, "sluice_group_lag" + scoring: 2,
		`sluice_topic_retention_seconds{topic="` + s.name("orders") + `"}`: 36000, `sluice_server_up{server="redis"}`: 1,
	})
	assert.InDelta(t, 5*3600, series["sluice_review_oldest_seconds"], 600)
	assert.InDelta(t, 3*3600, series["sluice_group_oldest_unread_seconds"+scoring], 600)
}

func TestCallersCannotAddSeriesOrPutTheirWordsInThem(t *testing.T) {
	_, n := running(t)
	call := func(word string) []string {
		n.score(`"id":%q,"customer":%[1]q,"product":%[1]q,"merchant":%[1]q,"price":1`, word)
		n.post("/orders", `{"`+word+`":1}`)
		n.post("/orders", `{"customer":"a","price":1}`, "Authorization: Bearer "+word)
		for _, path := range []string{
			"/" + word, "/orders/" + word, "/wallets/" + word, "/orders?customer=" + word, "//" + word, "/orders/../" + word,
		} {
			n.do(http.MethodGet, path, "")
			n.do(strings.ToUpper(word), path, "")
		}
		n.do(http.MethodConnect, "/orders/"+word, "")
		n.scrape() // which counts itself only afterwards
		return slices.DeleteFunc(slices.Collect(maps.Keys(n.scrape())), func(name string) bool {
			return strings.Contains(name, "sluice_payments_open")
		})
	}
	first := call("hushone")
	assert.ElementsMatch(t, first, call("hushtwo"))
	assert.NotContains(t, strings.ToLower(strings.Join(first, "\n")), "hush")
}
