package order

import (
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

func TestTheTableHasARowForEachFieldOfOrder(t *testing.T) {
	setBySluice := []string{"arrived_at", "status", "-"}
	var names []string
	for field := range reflect.TypeFor[Order]().Fields() {
		name, option, _ := strings.Cut(field.Tag.Get("json"), ",")
		if slices.Contains(setBySluice, name) {
			continue
		}
		names = append(names, name)
		spec := TextField(name)
		require.Equal(t, field.Type == reflect.TypeFor[string](), spec != nil, "%s is a string exactly if it has a text row", name)
		if spec == nil {
			continue
		}
		var o Order
		spec.Set(&o, "set")
		assert.Equal(t, "set", reflect.ValueOf(o).FieldByIndex(field.Index).String(), "the row of %s points to another field", name)
		assert.Equal(t, spec.NotNull, option != "omitempty", name)
	}
	assert.Equal(t, names, NamesOf(fields))
}

func TestEachRowOfTheTableIsComplete(t *testing.T) {
	assert.LessOrEqual(t, len(fields), reflect.TypeOf(parser{}.seen).Bits())
	indexes := map[int]string{}
	for _, f := range fields {
		isText := f.text != nil
		assert.Equal(t, !isText, f.parse != nil && f.encode != nil, "%s needs either text, or parse and encode", f.Name)
		assert.False(t, !isText && (f.Index > 0 || f.Listable), "%s must be text to be indexed or listed", f.Name)
		assert.False(t, f.LinksOrders && f.Index == 0, "%s needs an Index to link orders", f.Name)
		if f.Index > 0 {
			assert.NotContains(t, indexes, f.Index, "%s has the Index of %s", f.Name, indexes[f.Index])
			indexes[f.Index] = f.Name
		}
	}
}

func TestEachTextFieldButTheIDChangesTheHash(t *testing.T) {
	hashes := map[Hash]string{new(Order).Hash(): "id"}
	for _, f := range TextFields {
		var o Order
		f.Set(&o, "same")
		if f.Name != "id" {
			assert.NotContains(t, hashes, o.Hash(), f.Name)
		}
		hashes[o.Hash()] = f.Name
	}
	assert.Len(t, hashes, len(TextFields))
}

func TestANewFieldChangesTheHashOnlyWhenItIsSet(t *testing.T) {
	o, added := &Order{Customer: "a"}, ""
	before, released := o.Hash(), TextFields
	t.Cleanup(func() { TextFields = released })
	TextFields = append(slices.Clone(released), &FieldSpec{Name: "added", text: func(*Order) *string { return &added }})
	assert.Equal(t, before, o.Hash())
	added = "x"
	assert.NotEqual(t, before, o.Hash())
}

func TestAPlainEmailNeedsNoNormalizing(t *testing.T) {
	parts := rapid.SampledFrom([]string{"a", "B", "7", ".", "-", "_", "+", "@", "@gmail.com", "@googlemail.com", "@xn--bcher-kva.example"})
	rapid.Check(t, func(t *rapid.T) {
		for range 50 {
			email := strings.Join(rapid.SliceOfN(parts, 0, 5).Draw(t, "parts"), "")
			require.Equal(t, normalizeEmail(email), canonicalEmail(email))
		}
	})
}
