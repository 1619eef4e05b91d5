package importer

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

func load(t *testing.T, opts Options) []Row {
	rows, err := Load(t.Context(), opts)
	require.NoError(t, err)
	return slices.Collect(rows.All())
}

func ids(rows []Row) (all []string) {
	for _, row := range rows {
		all = append(all, row.ID)
	}
	return all
}

func TestRowsBecomeOrders(t *testing.T) {
	for _, c := range []struct {
		text   string
		fields map[string]string
		live   bool
		want   string
		label  Label
	}{{
		text:   "ID;Buyer;Total;Created At;Age;Chargeback\n7;17850.0;1.234,50 €;13.04.2019;31;yes\n",
		fields: map[string]string{"customer": "buyer", "price": "Total", "attributes.age": "Age", "fraud": "Chargeback"},
		want: `{"id":"7","customer":"17850","currency":"EUR","price":1234.5,"attributes":{"age":31},` +
			`"created_at":"2019-04-13T00:00:00Z","history":true}`,
		label: Fraud,
	}, {
		text:   `{"id":7,"buyer":{"email":"a@example.com"},"price":1.250,"attributes":{"zip":"10115","vip":true}}`,
		fields: map[string]string{"customer": "buyer.email"},
		live:   true,
		want:   `{"id":"7","customer":"a@example.com","price":1.25,"attributes":{"vip":true,"zip":"10115"}}`,
	}, {
		text: `{"id":"7","customer":"a","price":1,"history":true,"fraud":0}`, live: true,
		want: `{"id":"7","customer":"a","price":1,"history":true}`, label: Genuine,
	}} {
		opts := files(t, c.text)
		opts.Map, opts.Live = c.fields, c.live
		rows := load(t, opts)
		require.Equal(t, c.want, string(rows[0].JSON))
		require.Equal(t, c.label, rows[0].Label)
	}
}

func TestMistakesStopTheImportBeforeItSends(t *testing.T) {
	const good = "customer,price,cost\na,1,1\n"
	for want, change := range map[string]func(*Options){
		`"prise" is not a field; the fields are: card, `:           func(o *Options) { o.Map = map[string]string{"prise": "cost"} },
		`no column "ship"; its columns are: customer, price, cost`: func(o *Options) { o.Map = map[string]string{"country": "ship"} },
		"--map customer=COLUMN":                                    func(o *Options) { *o = files(t, good, "who,price\na,1\n") },
		`2 columns named "price"`:                                  func(o *Options) { *o = files(t, "customer,price,price\na,1,2\n") },
		"--dates dmy": func(o *Options) {
			*o = files(t, good, "customer,price,created_at\na,1,3/4/2019\n")
		},
		"--timezone must be": func(o *Options) { o.Timezone = "Berlin" },
	} {
		s, opts := newServer(t), files(t, good)
		change(&opts)
		_, err := Run(t.Context(), s.Client, opts)
		require.ErrorContains(t, err, want)
		require.Zero(t, s.calls)
	}
}

func TestOldestFirstAcrossFiles(t *testing.T) {
	const header = "id,customer,price,created_at\n"
	rows := load(t, files(t,
		"id,customer,price\nundated,a,1\n",
		header+"d,a,1,2019-01-03\nc,a,1,2019-01-02\nb,a,1,2019-01-02\n",
		header+"a,a,1,2019-01-02\ne,a,1,1960-01-01\n"))
	require.Equal(t, []string{"e", "c", "b", "a", "d", "undated"}, ids(rows))
}

func TestDerivedIDsSurviveResaving(t *testing.T) {
	type sale struct{ customer, price, day int }
	sales := rapid.SliceOf(rapid.Custom(func(t *rapid.T) sale {
		small := rapid.IntRange(1, 2)
		return sale{small.Draw(t, "customer"), small.Draw(t, "price"), small.Draw(t, "day")}
	}))
	rapid.Check(t, func(rt *rapid.T) {
		all := sales.Draw(rt, "sales")
		first, second := "customer,price,created_at\n", "CREATED_AT;note;Price;Customer\r\n"
		for i, s := range rapid.Permutation(all).Draw(rt, "order") {
			first += fmt.Sprintf("%d,%d.5,2019-01-2%d\n", all[i].customer, all[i].price, all[i].day)
			second += fmt.Sprintf("2%d.01.2019 00:00;%d;%d,50;%d.0\r\n", s.day, i, s.price, s.customer)
		}
		before := load(t, files(t, first))
		after := load(t, files(t, second))
		require.ElementsMatch(rt, ids(before), ids(after))
		require.Len(rt, slices.Compact(slices.Sorted(slices.Values(ids(before)))), len(all))
	})
}

func TestDerivedIDNeverChanges(t *testing.T) {
	rows := load(t, files(t, "customer,price,created_at,attributes.x\na,1.5,2019-01-01,y\n"))
	require.Equal(t, "5c5b7d51-311a-8c3d-8309-aa8fba1a96ad", rows[0].ID)
}

func TestDerivedIDSeesOnlyTheEndOfACard(t *testing.T) {
	for _, column := range []string{"card", "attributes.pan"} {
		text := "customer,price," + column + "\na,1,%s\n"
		rows := load(t, files(t, fmt.Sprintf(text, "4111 1111 1111 1111"), fmt.Sprintf(text, "4000000000061111"),
			fmt.Sprintf(text, "4242424242424242")))
		require.Equal(t, rows[0].ID, rows[1].ID)
		require.NotEqual(t, rows[0].ID, rows[2].ID)
	}
}

func TestReportText(t *testing.T) {
	opts := files(t, "customer,price,currency,created_at,fraud,\x1b[2Jnote\n"+
		"a,$1,,2019-01-01,0,\n"+
		"a,1 €,USD,2019-01-01,,\n"+
		"a,4111 1111 1111 1111,,,,\n"+
		strings.Repeat(",1,,2019-01-01,,\n", 10))
	report, err := Run(t.Context(), newServer(t).Client, opts)
	require.NoError(t, err)
	require.Len(t, report.Refusals[0].Files[0].Lines, 10)
	var b strings.Builder
	require.NoError(t, report.WriteText(&b))
	require.Equal(t, `Read 13 rows: 1 stored, 0 already there, 12 refused.
Stored 1 label.
f: ignored columns: \x1b[2Jnote
f: prices marked $ are taken in the base currency, as the sign has several meanings

10 rows: customer is required
  f, lines 5, 6, 7, 8, 9, 10, 11, 12 and 2 more

1 row: created_at is empty, and the order would be dated today
  f, line 4

1 row: price is marked with another currency than the row's
  f, line 3

1 row: price must be a number such as 1234.50
  f, line 4

A row with several faults is listed under each.
This list is shortened; --json has every cause and line.
`, strings.ReplaceAll(b.String(), opts.Files[0], "f"))
}
