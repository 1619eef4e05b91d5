package audit

import (
	"fmt"
	"maps"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func at(second int) time.Time { return time.Unix(int64(second), 0) }

// run is a campaign made up by a test.
type run struct {
	Log
	Evidence
}

// store adds an order that was accepted, stored and announced. It has a customer of its own.
func (r *run) store(sent, scored int, count int64) *Row {
	name := fmt.Sprint("o", len(r.Rows))
	row := &Row{ID: name, Product: name, Customer: name, IP: "10.0.0.1", Price: 7, Verdict: Verdict{
		Verdict: "confirmed", ScoredAt: at(scored), Features: Features{IPOrders: count, CustomerOrders: 1, CustomerSpent: 7},
	}}
	r.Rows = append(r.Rows, row)
	r.Orders = append(r.Orders, &Order{
		Product: name, Customer: name, IP: row.IP, Price: 7, SentAt: at(sent), Replies: []Reply{{name, new(row.Verdict)}},
	})
	r.Events = append(r.Events, Event{"e" + name, Announced{name, row.Verdict}})
	r.Stats.Orders, r.Stats.ByStatus = len(r.Rows), map[string]int{"confirmed": len(r.Rows)}
	return row
}

// buy is store for an order of Alice's, which saw the given totals.
func (r *run) buy(orders, spent int64) *Order {
	n := len(r.Rows)
	row, order := r.store(n, n+1, 0), r.Orders[n]
	row.Customer, row.IP, row.Features = "alice", "", Features{CustomerOrders: orders, CustomerSpent: spent}
	order.Customer, order.IP, order.Replies[0].Verdict, r.Events[n].Order.Verdict = "alice", "", nil, row.Verdict
	return order
}

func (r *run) plantedBug(customer string) {
	letter := Letter{1, int64(len(r.Letters)), []byte("\x00bad")}
	r.Poison, r.Letters = append(r.Poison, &Poison{letter, customer}), append(r.Letters, letter)
	r.Stats.DeadLetters++
}

func (r *run) assertFinds(t *testing.T, want ...Kind) {
	t.Helper()
	findings := Judge(r.Log, r.Evidence).Findings
	assert.ElementsMatch(t, want, slices.Collect(maps.Keys(findings)), "%v", findings)
}

func TestEachBrokenPromiseIsFound(t *testing.T) {
	for name, c := range map[string]struct {
		change func(*run)
		want   []Kind
	}{
		"nothing wrong":         {func(*run) {}, nil},
		"an event repeated":     {func(r *run) { r.Events = append(r.Events, r.Events[0]) }, nil},
		"unanswered and stored": {func(r *run) { r.Orders[0].Replies = nil }, nil},
		"unanswered and absent": {func(r *run) { r.Orders = append(r.Orders, &Order{Product: "x"}) }, nil},

		"accepted and absent": {func(r *run) { r.Orders = append(r.Orders, &Order{Product: "x", Replies: []Reply{{ID: "x"}}}) }, []Kind{Lost}},
		"under two ids":       {func(r *run) { r.store(1, 4, 3).Product, r.Orders = "o0", r.Orders[:2] }, []Kind{StoredTwice}},
		"a row never sent":    {func(r *run) { r.Orders = r.Orders[:1] }, []Kind{WrongRow}},
		"another price":       {func(r *run) { r.Orders[0].Price++ }, []Kind{WrongRow}},
		"another id":          {func(r *run) { r.Orders[0].Replies[0].ID = "x" }, []Kind{WrongRow}},
		"a refused retry":     {func(r *run) { r.Orders[0].Refusal = "422" }, []Kind{Refused}},

		"a reply's verdict":     {func(r *run) { r.Orders[0].Replies[0].Verdict.Verdict = "review" }, []Kind{Conflict}},
		"an event's features":   {func(r *run) { r.Events[0].Order.Features.IPOrders++ }, []Kind{Conflict}},
		"a second event id":     {func(r *run) { r.Events = append(r.Events, Event{"x", r.Events[0].Order}) }, []Kind{Conflict}},
		"an event with no row":  {func(r *run) { r.Events = append(r.Events, Event{"x", Announced{ID: "x"}}) }, []Kind{Conflict}},
		"a row with no event":   {func(r *run) { r.Events = r.Events[:1] }, []Kind{Unannounced}},
		"the total in /stats":   {func(r *run) { r.Stats.Orders++ }, []Kind{WrongStats}},
		"a status in /stats":    {func(r *run) { r.Stats.ByStatus["review"]++ }, []Kind{WrongStats}},
		"a letter not planted":  {func(r *run) { r.Poison = nil }, []Kind{WrongLetter}},
		"a letter missing":      {func(r *run) { r.Letters = nil }, []Kind{WrongLetter, WrongStats}},
		"a letter twice":        {func(r *run) { r.Letters = append(r.Letters, r.Letters[0]) }, []Kind{WrongLetter, WrongStats}},
		"a letter's bytes":      {func(r *run) { r.Letters[0].Payload = []byte("?bad") }, []Kind{WrongLetter}},
		"a probe that is early": {func(r *run) { r.Orders[0].Probe = true }, []Kind{WrongProbe}},
	} {
		t.Run(name, func(t *testing.T) {
			var r run
			r.store(1, 2, 1)
			r.store(1, 3, 2)
			r.plantedBug("")
			c.change(&r)
			r.assertFinds(t, c.want...)
		})
	}
}

func TestOnlyOrdersInFlightAcrossARebuildExcuseACount(t *testing.T) {
	// Each order is when it was sent, when it was scored, and its count. The rebuild is at 10.
	for name, c := range map[string]struct {
		orders [][3]int
		want   []Kind
	}{
		"scored out of turn":            {[][3]int{{1, 3, 1}, {1, 2, 2}, {11, 12, 3}}, nil},
		"one in flight skips, repeats":  {[][3]int{{1, 2, 2}, {1, 11, 2}, {12, 13, 3}}, nil},
		"a skip with none in flight":    {[][3]int{{1, 2, 2}, {11, 12, 2}}, []Kind{Overcounted}},
		"two skips with one in flight":  {[][3]int{{1, 2, 3}, {1, 11, 2}}, []Kind{Overcounted}},
		"a skip before it was sent":     {[][3]int{{1, 2, 2}, {3, 11, 2}}, []Kind{Overcounted}},
		"a higher count dates the skip": {[][3]int{{1, 5, 2}, {1, 2, 3}, {3, 11, 3}}, []Kind{Overcounted}},
		"a skip after the last rebuild": {[][3]int{{1, 2, 1}, {1, 11, 3}}, []Kind{Overcounted}},
		"a repeat between rebuilds":     {[][3]int{{1, 2, 1}, {1, 3, 1}, {1, 11, 3}}, []Kind{Uncounted}},
		"a rebuild that missed a row":   {[][3]int{{1, 2, 1}, {1, 11, 1}}, []Kind{Uncounted}},
	} {
		t.Run(name, func(t *testing.T) {
			var r run
			for _, o := range c.orders {
				r.store(o[0], o[1], int64(o[2])).Generation = int64(o[1] / 10)
			}
			r.assertFinds(t, c.want...)
		})
	}
}

func TestACustomersWindowIsExact(t *testing.T) {
	for name, c := range map[string]struct {
		second func(*run)
		want   []Kind
	}{
		"both counted":            {func(r *run) { r.buy(2, 14) }, nil},
		"the first left out":      {func(r *run) { r.buy(1, 7) }, []Kind{Uncounted}},
		"one too many":            {func(r *run) { r.buy(3, 21) }, []Kind{Overcounted}},
		"too little spent":        {func(r *run) { r.buy(2, 7) }, []Kind{Uncounted}},
		"beside a dead letter":    {func(r *run) { r.plantedBug("alice"); r.buy(3, 21) }, nil},
		"a dead letter that held": {func(r *run) { r.plantedBug("alice"); r.buy(3, 21).Probe = true }, []Kind{WrongProbe}},
	} {
		t.Run(name, func(t *testing.T) {
			var r run
			r.buy(1, 7)
			c.second(&r)
			r.assertFinds(t, c.want...)
		})
	}
}

func TestTheAuditorSharesNoCodeWithTheProduct(t *testing.T) {
	out, err := exec.Command("go", "list", "-deps", ".").Output()
	require.NoError(t, err)
	shared := slices.DeleteFunc(strings.Fields(string(out)), func(path string) bool {
		return !strings.HasPrefix(path, "sluice/") && !strings.Contains(path, "sarama") && !strings.Contains(path, "watermill")
	})
	assert.Equal(t, []string{"sluice/test/campaign/audit"}, shared)
}
