package api

import (
	"path"
	"reflect"
	"strings"
	"time"

	"github.com/danielgtaylor/huma/v2"
)

// schemaName adds a type's package, since huma refuses two schemas of one name.
func schemaName(t reflect.Type, hint string) string {
	for t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	name, owner := huma.DefaultSchemaNamer(t, hint), path.Base(t.PkgPath())
	if t.PkgPath() == "" || owner == "api" || strings.EqualFold(owner, name) {
		return name
	}
	return strings.ToUpper(owner[:1]) + owner[1:] + name
}

// These types only describe JSON in /openapi.json. order.Validator does the parsing.

type newOrder struct {
	Customer   string     `json:"customer" minLength:"1" doc:"Your id for the shopper; for a guest, the e-mail address."`
	Price      givenPrice `json:"price"`
	Quantity   int64      `json:"quantity,omitempty" minimum:"1" maximum:"1000000000" default:"1"`
	Currency   string     `json:"currency,omitempty" doc:"ISO 4217. The rules' currency, unless given." example:"USD"`
	ID         string     `json:"id,omitempty" maxLength:"128" doc:"Your id for this payment attempt. Sending it again returns the first order."`
	CreatedAt  time.Time  `json:"created_at,omitempty" doc:"Now, unless given. At most 5 minutes ahead."`
	Product    string     `json:"product,omitempty"`
	Merchant   string     `json:"merchant,omitempty"`
	Card       string     `json:"card,omitempty" doc:"A token or fingerprint. A full number is replaced by a fingerprint."`
	Email      string     `json:"email,omitempty"`
	IP         string     `json:"ip,omitempty" doc:"The shopper's IPv4 or IPv6 address." example:"203.0.113.7"`
	Device     string     `json:"device,omitempty"`
	Country    string     `json:"country,omitempty"`
	Attributes flatObject `json:"attributes,omitempty" doc:"Your own data, which rules can read."`
	History    bool       `json:"history,omitempty" doc:"A past order, to be scored and counted but not acted on."`
}

type givenPrice struct{}

func (givenPrice) Schema(huma.Registry) *huma.Schema {
	return &huma.Schema{
		Description: "Per unit, in major units, with at most the currency's decimals.",
		OneOf:       []*huma.Schema{{Type: huma.TypeNumber, Minimum: new(0.0)}, {Type: huma.TypeString, Pattern: `^[0-9]+(\.[0-9]+)?$`}},
		Examples:    []any{89.99},
	}
}

type exactNumber struct{}

func (exactNumber) Schema(huma.Registry) *huma.Schema { return &huma.Schema{Type: huma.TypeNumber} }

type anyJSON struct{}

func (anyJSON) Schema(huma.Registry) *huma.Schema { return &huma.Schema{} }

type flatObject struct{}

func (flatObject) Schema(huma.Registry) *huma.Schema {
	return &huma.Schema{Type: huma.TypeObject, AdditionalProperties: &huma.Schema{
		AnyOf: []*huma.Schema{{Type: huma.TypeString, Nullable: true}, {Type: huma.TypeNumber}, {Type: huma.TypeBoolean}},
	}}
}

func header(name, description string) *huma.Param {
	return &huma.Param{Name: name, In: "header", Description: description, Schema: &huma.Schema{Type: huma.TypeString}}
}
