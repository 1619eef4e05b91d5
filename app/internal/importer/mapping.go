package importer

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"sluice/app/internal/importer/table"
	"sluice/handlers/order"
)

const attributePrefix = "attributes."

// The fields that need more than copying.
const (
	fieldID        = "id"
	fieldCustomer  = "customer"
	fieldQuantity  = "quantity"
	fieldPrice     = "price"
	fieldCurrency  = "currency"
	fieldCreatedAt = "created_at"
	fieldHistory   = "history"
	fieldFraud     = "fraud"
	fieldKnownAt   = "known_at"
)

// schema is the fields that one kind of file can have.
type schema struct {
	kinds      map[string]table.Kind
	required   []string
	attributes bool
}

var orderSchema = schema{kinds: orderKinds, required: []string{fieldCustomer, fieldPrice}, attributes: true}

// orderKinds says how to read the column of each field of an order, and of its label.
var orderKinds = func() map[string]table.Kind {
	kinds := map[string]table.Kind{
		fieldQuantity:  table.Number,
		fieldPrice:     table.Number,
		fieldCreatedAt: table.Time,
		fieldHistory:   table.Bool,
		fieldFraud:     table.Bool,
		fieldKnownAt:   table.Time,
	}
	for _, f := range order.TextFields {
		kinds[f.Name] = table.Identifier
	}
	kinds[fieldCurrency] = table.Text
	return kinds
}()

// mapping says which column each field comes from.
type mapping struct {
	schema   schema
	columns  map[string]string
	required []string
	// header stands in for that of a file without one.
	header []string
}

// binding ties a field to a column of one file.
type binding struct {
	field string
	// attribute is the name inside attributes, if the field is one.
	attribute string
	column    int
	*table.Parser
}

func newMapping(s schema, given map[string]string) (mapping, error) {
	m := mapping{schema: s, columns: map[string]string{}}
	for _, name := range slices.Sorted(maps.Keys(given)) {
		field, known := s.fieldNamed(name)
		column := strings.TrimSpace(given[name])
		switch {
		case !known:
			return m, fmt.Errorf("--map: %q is not a field; the fields are: %s", name, s.names())
		case column == "":
			return m, fmt.Errorf("--map: %q needs a column, as in %s=COLUMN", name, table.Printable(field))
		case m.columns[field] != "":
			return m, fmt.Errorf("--map: %q is mapped twice", field)
		}
		m.columns[field] = column
		m.required = append(m.required, column)
	}
	for _, field := range s.required {
		if m.columns[field] == "" {
			m.required = append(m.required, field)
		}
	}
	for field := range s.kinds {
		m.columns[field] = cmp.Or(m.columns[field], field)
	}
	return m, nil
}

func (s schema) names() string {
	names := slices.Sorted(maps.Keys(s.kinds))
	if s.attributes {
		names = append(names, attributePrefix+"NAME")
	}
	return strings.Join(names, ", ")
}

// fieldNamed returns the proper spelling of a field's name.
func (s schema) fieldNamed(name string) (string, bool) {
	if attribute, ok := attributeNamed(name); ok && s.attributes {
		return attributePrefix + attribute, true
	}
	for field := range s.kinds {
		if table.SameName(field, name) {
			return field, true
		}
	}
	return "", false
}

func attributeNamed(name string) (string, bool) {
	outer, inner, _ := strings.Cut(strings.TrimSpace(name), ".")
	return inner, inner != "" && strings.EqualFold(outer+".", attributePrefix)
}

func (m mapping) want() table.Want {
	return table.Want{Header: m.header, Required: m.required, Optional: func(name string) bool {
		_, known := m.schema.fieldNamed(name)
		return known
	}}
}

// advise adds a hint about --map to the error for a missing column that was not mapped.
func (m mapping) advise(err error) error {
	var missing *table.MissingColumnError
	if errors.As(err, &missing) && m.columns[missing.Name] == missing.Name {
		return fmt.Errorf("%w; name the right one with --map %s=COLUMN", err, missing.Name)
	}
	return err
}

// bind finds each field's column and makes its parser. The bindings are sorted by
// field, so that the order of a file's columns changes no derived id.
func (m mapping) bind(t *table.Table, format table.Format) ([]binding, error) {
	columns := map[string]int{}
	for i, name := range t.Columns {
		attribute, ok := attributeNamed(name)
		ok = ok && m.schema.attributes
		field := attributePrefix + attribute
		if _, twice := columns[field]; ok && twice {
			return nil, fmt.Errorf("%s: has two columns named %q; rename one", table.Printable(t.Name), name)
		}
		if ok && m.columns[field] == "" {
			columns[field] = i
		}
	}
	for _, field := range slices.Sorted(maps.Keys(m.columns)) {
		column, err := t.Column(m.columns[field])
		if err != nil {
			return nil, err
		}
		if column >= 0 {
			columns[field] = column
		}
	}
	var bindings []binding
	var problems error // all of them at once, so that one more run is enough
	for _, field := range slices.Sorted(maps.Keys(columns)) {
		attribute, _ := attributeNamed(field)
		parser, err := t.Parser(columns[field], cmp.Or(m.schema.kinds[field], table.Any), format)
		problems = errors.Join(problems, err)
		bindings = append(bindings, binding{field, attribute, columns[field], parser})
	}
	return bindings, problems
}
