package api

import (
	"context"
	"net/http"
	"reflect"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"sluice/app/internal/apikey"
	"sluice/app/internal/kafka"
	"sluice/app/internal/loss"
	"sluice/app/verify"
	"sluice/handlers/audit"
	"sluice/handlers/deadletter"
	"sluice/handlers/feedback"
	"sluice/handlers/ingest"
	"sluice/handlers/ledger"
	"sluice/handlers/notify"
	"sluice/handlers/order"
	"sluice/handlers/payment"
	"sluice/handlers/scoring/lists"
	"sluice/handlers/scoring/state"
	"sluice/handlers/sink"
	"sluice/handlers/wallet"
	"sluice/middleware/groupcommit"
)

// Backend holds the stores and services that the routes use.
type Backend struct {
	Validator func() order.Validator
	Ingester  *ingest.Ingester
	Waiter    *ingest.Waiter
	Orders    *sink.Store
	Letters   *deadletter.Store
	Groups    kafka.Groups
	Verifier  *verify.Verifier
	Feedback  *feedback.Store
	Epochs    *state.Epochs
	Rules     *state.Deployer
	Windows   *state.Updater
	Lists     *lists.Store
	Wallets   *wallet.Store
	Payments  *payment.Store
	Paid      *sink.Payments
	Webhooks  *notify.Store
	Trail     *audit.Trail
	Ledger    *ledger.Store
	Losses    *loss.Store
	Keys      *apikey.Cache
	Insight
	Privacy
	Pages []Mount
	// Lag counts the orders that Kafka holds and the workers have yet to finish.
	Lag func(context.Context) (int64, error)
}

// Mount is a route that /openapi.json leaves out: a page of the console.
type Mount struct {
	Pattern string
	Role    apikey.Role
	Handler http.Handler
}

// router registers routes, and describes them in /openapi.json.
type router struct {
	*Server
	*Backend
	served *routeTable
	api    huma.API
	// windowUpdates merges concurrent updates into one, which uses one database connection.
	windowUpdates *groupcommit.Batcher[struct{}, struct{}]
}

func (s *Server) routes(b *Backend) *routeTable {
	r := &router{Server: s, Backend: b, served: &routeTable{}}
	r.api = huma.NewAPI(r.config(), adapter{r})
	r.documentRoute()
	r.probeRoutes()
	if b != nil {
		r.ingestRoutes()
		r.orderRoutes()
		r.feedbackRoutes()
		r.ruleRoutes()
		r.listRoutes()
		r.deadLetterRoutes()
		r.groupRoutes()
		r.lossRoutes()
		r.verifyRoutes()
		r.walletRoutes()
		r.paymentRoutes()
		r.webhookRoutes()
		r.auditRoutes()
		r.ledgerRoutes()
		r.keyRoutes()
		r.sessionRoutes()
		r.insightRoutes()
		r.privacyRoutes()
		for _, page := range b.Pages {
			r.add(endpoint{page, maxPageBodyBytes}, refusePage)
		}
	}
	return r.served
}

// adapter is the huma.Adapter that registers huma's routes through router.add.
type adapter struct{ *router }

func (a adapter) Handle(op *huma.Operation, handle func(huma.Context)) {
	op.BodyReadTimeout = 0 // huma's fixed 5 seconds would override the Server's own timeouts
	a.addOperation(op, func(w http.ResponseWriter, req *http.Request) { handle(humago.NewContext(op, req, w)) })
}

func (r *router) addOperation(op *huma.Operation, handle http.HandlerFunc) {
	r.add(endpoint{Mount{op.Method + " " + op.Path, roleOf(op), handle}, op.MaxBodyBytes}, refuseCall)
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

// rawRoute registers a handler that parses its own request and writes its own response.
func (r *router) rawRoute(op huma.Operation, handle func(http.ResponseWriter, *http.Request) error) {
	op.Responses["default"] = r.response("An error.", problemType, Problem{})
	r.api.OpenAPI().AddOperation(&op)
	r.addOperation(&op, func(w http.ResponseWriter, req *http.Request) {
		if err := handle(w, req); err != nil {
			writeProblem(w, r.problem(err))
		}
	})
}

func operation(role apikey.Role, id, method, path, summary string) huma.Operation {
	return huma.Operation{
		OperationID: id, Method: method, Path: path, Summary: summary,
		Metadata:  map[string]any{"role": role},
		Responses: map[string]*huma.Response{},
	}
}

func roleOf(op *huma.Operation) apikey.Role {
	role, _ := op.Metadata["role"].(apikey.Role)
	return role
}

func (r *router) schema(example any) *huma.Schema {
	return r.api.OpenAPI().Components.Schemas.Schema(reflect.TypeOf(example), true, "")
}

func (r *router) response(description, contentType string, example any) *huma.Response {
	return &huma.Response{Description: description, Content: map[string]*huma.MediaType{contentType: {Schema: r.schema(example)}}}
}
