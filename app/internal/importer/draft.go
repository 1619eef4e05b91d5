package importer

import (
	"errors"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"sluice/app/internal/importer/table"
	"sluice/handlers/order"
)

// currencySigns are the signs that mean one currency. $, ¥ and kr mean several.
var currencySigns = map[string]string{
	"€": "EUR", "£": "GBP", "₹": "INR", "₩": "KRW", "₽": "RUB", "₺": "TRY", "₪": "ILS", "₴": "UAH", "₦": "NGN",
	"₫": "VND", "₱": "PHP", "฿": "THB", "zł": "PLN", "Kč": "CZK", "R$": "BRL", "US$": "USD", "CA$": "CAD",
	"A$": "AUD", "AU$": "AUD", "NZ$": "NZD", "HK$": "HKD", "MX$": "MXN", "JP¥": "JPY", "CN¥": "CNY",
}

var (
	errUnit          = errors.New("must be a number without a unit")
	errOtherCurrency = errors.New("is marked with another currency than the row's")
	errNoTime        = errors.New("is empty, and the order would be dated today")
)

// draft is one row on its way to JSON. It refuses only what it cannot read:
// whether the order is valid is for order.Validator to say.
type draft struct {
	id, customer, currency string
	createdAt, knownAt     time.Time
	label                  Label
	history                bool
	// sign is a currency sign that did not tell the currency.
	sign string
	// fields and attributes hold the rest, sorted by name.
	fields, attributes order.Values
	causes             []string
}

func (d *draft) read(f *file, row table.Row) {
	*d = draft{fields: d.fields[:0], attributes: d.attributes[:0]}
	for i := range f.bindings {
		b := &f.bindings[i]
		v, err := b.Parse(row)
		switch {
		case err != nil:
		case v.Kind != table.Blank:
			err = d.set(b, v)
		case b.field == fieldCreatedAt && !f.JSON:
			err = errNoTime
		}
		if err != nil {
			d.causes = append(d.causes, b.field+" "+err.Error())
		}
	}
}

// labelKnownAt is zero if neither the row nor a delay says when.
func (d *draft) labelKnownAt(delay *time.Duration) time.Time {
	if d.knownAt.IsZero() && delay != nil && !d.createdAt.IsZero() {
		return d.createdAt.Add(*delay)
	}
	return d.knownAt
}

func (d *draft) set(b *binding, v table.Value) error {
	switch b.field {
	case fieldID:
		d.id = v.Text
	case fieldCustomer:
		d.customer = v.Text
	case fieldCurrency:
		d.currency = strings.ToUpper(v.Text)
	case fieldCreatedAt:
		d.createdAt = v.Time.UTC().Truncate(time.Microsecond)
	case fieldKnownAt:
		d.knownAt = v.Time.UTC().Truncate(time.Microsecond)
	case fieldHistory:
		d.history = v.Bool
	case fieldFraud:
		d.label = Genuine
		if v.Bool {
			d.label = Fraud
		}
	default:
		value, err := orderValue(v)
		if b.attribute != "" {
			d.attributes = append(d.attributes, order.Named{Name: b.attribute, Value: value})
			return err
		}
		d.fields = append(d.fields, order.Named{Name: b.field, Value: value})
		if err != nil || v.Unit == "" {
			return err
		}
		if b.field != fieldPrice {
			return errUnit
		}
		return d.setUnit(v.Unit)
	}
	return nil
}

// setUnit runs after the currency column is read, which sorts before the price.
func (d *draft) setUnit(unit string) error {
	code := currencySigns[unit]
	if len(unit) == 3 && strings.Trim(unit, "ABCDEFGHIJKLMNOPQRSTUVWXYZ") == "" {
		code = unit
	}
	switch {
	case d.currency == "" && code == "":
		d.sign = unit
	case d.currency == "":
		d.currency = code
	case code != "" && code != d.currency:
		return errOtherCurrency
	}
	return nil
}

func orderValue(v table.Value) (order.Value, error) {
	switch v.Kind {
	case table.Number:
		number, err := order.ParseDecimal(v.Text)
		return order.NumberValue(number), err
	case table.Bool:
		return order.BoolValue(v.Bool), nil
	default:
		return order.TextValue(v.Text), nil
	}
}

// contentID is the same for rows that say the same, however they spell it.
// Derived ids are stored, so what goes into one can never change.
func (d *draft) contentID() string {
	parts := []string{"import", hashable(d.customer), d.currency, d.createdAt.Format(time.RFC3339Nano)}
	for _, f := range d.fields {
		parts = append(parts, f.Name, hashable(f.Value.String()))
	}
	for _, a := range d.attributes {
		parts = append(parts, attributePrefix+a.Name, hashable(a.Value.String()))
	}
	return order.DeriveID(parts...)
}

// hashable keeps only the end of a card number, in whichever field: the hash
// has no key, so the rest could be found by trying.
func hashable(text string) string {
	if digits, full := order.FullCardNumber(text); full {
		return "card ending " + digits[len(digits)-4:]
	}
	return text
}

func (d *draft) appendJSON(b []byte) []byte {
	text := func(name, value string) {
		if value != "" {
			b, _ = jsontext.AppendQuote(append(b, name...), value) // the table checked the UTF-8
		}
	}
	text(`{"id":`, d.id)
	text(`,"customer":`, d.customer)
	text(`,"currency":`, d.currency)
	for _, f := range d.fields {
		b = f.Value.AppendJSON(append(append(append(b, `,"`...), f.Name...), `":`...))
	}
	if len(d.attributes) > 0 {
		b = d.attributes.AppendJSON(append(b, `,"attributes":`...))
	}
	if !d.createdAt.IsZero() {
		b = append(d.createdAt.AppendFormat(append(b, `,"created_at":"`...), time.RFC3339Nano), '"')
	}
	if d.history {
		b = append(b, `,"history":true`...)
	}
	return append(b, '}')
}
