package api

import (
	"cmp"
	"path"
	"reflect"
	"strings"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"sluice/handlers/order"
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

// newOrder is an order as a caller sends it. It lists only the fields whose schema says more than "text".
type newOrder struct {
	ID         string     `json:"id,omitempty" maxLength:"128"`
	Customer   string     `json:"customer" minLength:"1"`
	Price      givenPrice `json:"price"`
	Quantity   int64      `json:"quantity,omitempty" minimum:"1" maximum:"1000000000" default:"1"`
	CreatedAt  time.Time  `json:"created_at,omitempty" doc:"Now, unless given. At most 5 minutes ahead."`
	Attributes flatObject `json:"attributes,omitempty" doc:"Your own data, which rules can read."`
	History    bool       `json:"history,omitempty" doc:"A past order, to be scored and counted but not acted on."`
}

// TransformSchema adds and describes the text fields.
func (newOrder) TransformSchema(_ huma.Registry, schema *huma.Schema) *huma.Schema {
	for _, f := range order.TextFields {
		property := cmp.Or(schema.Properties[f.Name], &huma.Schema{Type: huma.TypeString})
		property.Description = f.Doc
		if f.Example != "" {
			property.Examples = []any{f.Example}
		}
		schema.Properties[f.Name] = property
	}
	return schema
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
