package api

import (
	"context"
	"net/http"
	"reflect"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"
	"github.com/go-json-experiment/json/jsontext"

	"sluice/app/kafka"
	"sluice/handlers/audit"
	"sluice/handlers/deadletter"
	"sluice/handlers/feedback"
	"sluice/handlers/ingest"
	"sluice/handlers/keys"
	"sluice/handlers/ledger"
	"sluice/handlers/notify"
	"sluice/handlers/order"
	"sluice/handlers/payment"
	"sluice/handlers/scoring"
	"sluice/handlers/scoring/lists"
	"sluice/handlers/sink"
	"sluice/handlers/verify"
	"sluice/handlers/wallet"
)

// Backend is what the API acts on.
type Backend struct {
	Intake   func() order.Intake
	Door     *ingest.Door
	Waiter   *ingest.Waiter
	Orders   *sink.Store
	Letters  *deadletter.Store
	Groups   kafka.Groups
	Verifier *verify.Verifier
	Feedback *feedback.Store
	Epochs   *scoring.Epochs
	Lists    *lists.Store
	Wallets  *wallet.Store
	Payments *payment.Store
	Paid     *sink.Payments
	Webhooks *notify.Store
	Trail    *audit.Trail
	Ledger   *ledger.Store
	Insight
	Privacy
	Pages []Mount
	// Lag counts the orders that Kafka holds and the workers have yet to finish.
	Lag func(context.Context) (int64, error)
}

// Mount is a route that /openapi.json leaves out: a page of the console.
type Mount struct {
	Pattern string
	Role    keys.Role
	Handler http.Handler
}

// router registers routes, and describes them in /openapi.json.
type router struct {
	*Front
	*Backend
	serveMux *http.ServeMux
	api      huma.API
}

func (f *Front) routes(b *Backend) *http.ServeMux {
	config := huma.DefaultConfig("Sluice", "1")
	config.Info.Description = "Fraud scoring for payments. Errors are RFC 9457 problem documents."
	config.DocsPath, config.SchemasPath, config.CreateHooks = "", "", nil
	config.RejectUnknownQueryParameters = true // a misspelt filter must not match everything
	config.Components.Schemas = huma.NewMapRegistry("#/components/schemas/", schemaName)
	config.Components.Schemas.RegisterTypeAlias(reflect.TypeFor[order.Decimal](), reflect.TypeFor[exactNumber]())
	config.Components.Schemas.RegisterTypeAlias(reflect.TypeFor[order.Values](), reflect.TypeFor[flatObject]())
	config.Components.Schemas.RegisterTypeAlias(reflect.TypeFor[jsontext.Value](), reflect.TypeFor[anyJSON]())

	r := &router{Front: f, Backend: b, serveMux: http.NewServeMux()}
	r.api = humago.New(r.serveMux, config)
	r.probeRoutes()
	if b != nil {
		r.ingestRoutes()
		r.orderRoutes()
		r.feedbackRoutes()
		r.ruleRoutes()
		r.listRoutes()
		r.deadLetterRoutes()
		r.groupRoutes()
		r.verifyRoutes()
		r.walletRoutes()
		r.paymentRoutes()
		r.webhookRoutes()
		r.auditRoutes()
		r.ledgerRoutes()
		r.insightRoutes()
		r.privacyRoutes()
		for _, page := range b.Pages {
			r.serveMux.Handle(page.Pattern, page.Handler)
		}
	}
	return r.serveMux
}

type body[T any] struct{ Body T }

// route registers a handler whose input huma parses and checks.
func route[In, Out any](r *router, op huma.Operation, handle func(context.Context, *In) (Out, error)) {
	huma.Register(r.api, op, func(ctx context.Context, in *In) (*body[Out], error) {
		out, err := handle(ctx, in)
		if err != nil {
			return nil, r.problem(err)
		}
		return &body[Out]{out}, nil
	})
}

// rawRoute registers a handler that reads and writes for itself.
func (r *router) rawRoute(op huma.Operation, handle func(http.ResponseWriter, *http.Request) error) {
	op.Responses["default"] = r.response("An error.", problemType, Problem{})
	r.api.OpenAPI().AddOperation(&op)
	r.serveMux.HandleFunc(op.Method+" "+op.Path, func(w http.ResponseWriter, req *http.Request) {
		if err := handle(w, req); err != nil {
			writeProblem(w, r.problem(err))
		}
	})
}

func operation(role keys.Role, id, method, path, summary string) huma.Operation {
	return huma.Operation{OperationID: id, Method: method, Path: path, Summary: summary, Metadata: map[string]any{"role": role}, Responses: map[string]*huma.Response{}}
}

func (r *router) schema(example any) *huma.Schema {
	return r.api.OpenAPI().Components.Schemas.Schema(reflect.TypeOf(example), true, "")
}

func (r *router) response(description, contentType string, example any) *huma.Response {
	return &huma.Response{Description: description, Content: map[string]*huma.MediaType{contentType: {Schema: r.schema(example)}}}
}
