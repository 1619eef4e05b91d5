package api

import (
	"net/http"
	"reflect"
	"slices"
	"sync"

	"github.com/danielgtaylor/huma/v2"
	"github.com/go-json-experiment/json/jsontext"
	json "github.com/go-json-experiment/json/v1"

	"sluice/app/internal/apikey"
	"sluice/handlers/order"
)

func (r *router) config() huma.Config {
	config := huma.DefaultConfig("Sluice", "1")
	config.Info.Description = "Fraud scoring for payments. Errors are RFC 9457 problem documents."
	// huma would add routes of its own, with no role.
	config.OpenAPIPath, config.DocsPath, config.SchemasPath, config.CreateHooks = "", "", "", nil
	config.RejectUnknownQueryParameters = true // a misspelt filter must not match everything
	config.Components.Schemas = huma.NewMapRegistry("#/components/schemas/", schemaName)
	config.Components.Schemas.RegisterTypeAlias(reflect.TypeFor[order.Decimal](), reflect.TypeFor[exactNumber]())
	config.Components.Schemas.RegisterTypeAlias(reflect.TypeFor[order.Values](), reflect.TypeFor[flatObject]())
	config.Components.Schemas.RegisterTypeAlias(reflect.TypeFor[jsontext.Value](), reflect.TypeFor[anyJSON]())
	config.Components.SecuritySchemes = map[string]*huma.SecurityScheme{"key": {
		Type: "http", Scheme: "bearer",
		Description: "From sluice keys create. A role may do all that those before it may: ingest, analyst, admin. sluice dev asks for no key.",
	}}
	config.OnAddOperation = append(config.OnAddOperation, r.describeRole)
	return config
}

func (r *router) describeRole(_ *huma.OpenAPI, op *huma.Operation) {
	role := roleOf(op)
	op.Extensions = map[string]any{"x-role": role}
	if role == apikey.Anyone {
		return
	}
	op.Security = []map[string][]string{{"key": {string(role)}}}
	op.Responses["401"] = r.response("The key is missing, unknown or revoked.", problemType, Problem{})
	op.Responses["403"] = r.response("This needs the role "+string(role)+", or the request came from another site.", problemType, Problem{})
	op.Responses["429"] = r.response("The key is beyond a limit. Send it again after Retry-After.", problemType, Problem{})
}

func (r *router) documentRoute() {
	document := sync.OnceValues(func() ([]byte, error) { return json.Marshal(r.api.OpenAPI()) })
	op := operation(apikey.Anyone, "openapi", http.MethodGet, "/openapi.json", "Read this document")
	op.Responses["200"] = r.response("OpenAPI 3.1.", jsonType, anyJSON{})
	r.rawRoute(op, func(w http.ResponseWriter, _ *http.Request) error {
		data, err := document()
		if err == nil {
			write(w, http.StatusOK, jsonType, slices.Clip(data)) // clipped, so that write appends to a copy
		}
		return err
	})
}
