package e2e

import (
	"cmp"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sluice/handlers/order"
)

// sampleValue is a valid value of the entity, in its canonical spelling.
func sampleValue(f *order.FieldSpec) string {
	special := map[string]string{"email": "ann@example.com", "ip": "203.0.113.7"}
	return f.Canonical(cmp.Or(special[f.Name], fmt.Sprint(f.Name, "-555010", f.Index)))
}

// The test follows the table of fields, so it covers a new entity too.
func TestEachEntityIsImportedCountedSearchedShownListedAndErased(t *testing.T) {
	t.Parallel()
	rules := "features:\n"
	var values []string
	for _, f := range order.EntityFields {
		rules += fmt.Sprintf("  by_%s: {by: %[1]s, window: 1h, agg: count}\n", f.Name)
		values = append(values, sampleValue(f))
	}
	rules += "rules:\n  - {name: huge, when: amount > 1000, action: decline}\n"
	s := newSystem(t, addresses{})
	n := s.serve("--rules", s.file("rules.yaml", rules))
	names := order.NamesOf(order.EntityFields)
	n.cli("import", s.file("orders.csv", "id,price,"+strings.Join(names, ",")+"\nfirst,1,"+strings.Join(values, ",")+"\n"))
	page := func(path string) string { return string(n.do(http.MethodGet, path, "").body) }

	for _, f := range order.EntityFields {
		value := sampleValue(f)
		members := fmt.Sprintf(`"price":1,%q:%q`, f.Name, value)
		if f.Name != "customer" {
			members += `,"customer":"other-` + f.Name + `"`
		}
		second := n.score(`%s`, members)
		features := get[struct{ Features map[string]int }](n, "/orders/"+second.ID).Features
		assert.Equal(t, 2, features["by_"+f.Name], f.Name)

		filter := url.Values{f.Name: {value}}.Encode()
		found := get[struct{ Items []orderJSON }](n, "/orders?limit=10&"+filter).Items
		require.Len(t, found, 2, f.Name)
		assert.Equal(t, []string{second.ID, "first"}, []string{found[0].ID, found[1].ID})
		assert.Contains(t, page("/console/orders/first"), `href="/console/orders?`+filter+`"`)
		search := n.do(http.MethodGet, "/console/search?q="+url.QueryEscape(value), "")
		assert.Equal(t, "/console/orders?"+filter, search.header.Get("Location"))
		assert.Contains(t, page("/console/orders?"+filter), second.ID)

		assert.Equal(t, f.Listable, strings.Contains(page("/console/lists"), `<option value="`+f.Name+`"`), f.Name)
		if f.Listable {
			n.cli("lists", "add", "block", f.Name, value)
			assert.Contains(t, n.cli("lists", "show", "--field", f.Name), value)
			assert.EqualValues(t, "declined", n.score(`%s`, members).Status, f.Name)
			n.cli("lists", "remove", f.Name, value)
		}
	}

	n.post("/privacy/erase", `{"customer":"`+sampleValue(order.TextField("customer"))+`","confirm":true}`)
	row := query[string](s, `SELECT orders::text FROM orders WHERE id = 'first'`)[0]
	for _, value := range values {
		assert.NotContains(t, row, value)
	}

	type parameter struct{ Name string }
	api := get[struct {
		Paths      map[string]map[string]struct{ Parameters []parameter }
		Components struct {
			Schemas map[string]struct{ Properties map[string]struct{} }
		}
	}](n, "/openapi.json")
	for _, name := range names {
		assert.True(t, slices.Contains(api.Paths["/orders"]["get"].Parameters, parameter{name}), name)
		assert.Contains(t, api.Components.Schemas["NewOrder"].Properties, name)
	}
	for _, path := range []string{"/orders?custmer=a&card=b", "/orders?card=b&limit=0", "/lists?field=product"} {
		assert.Equal(t, http.StatusUnprocessableEntity, n.do(http.MethodGet, path, "").status, path)
	}
}
