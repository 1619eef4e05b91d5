package api

import (
	"cmp"
	"context"
	"encoding/base64"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"sluice/app/internal/apikey"
	"sluice/handlers/deadletter"
	"sluice/handlers/order"
	"sluice/handlers/sink"
)

// Page is one page of a list.
type Page[T any] struct {
	Items      []T    `json:"items" nullable:"false"`
	NextCursor string `json:"next_cursor,omitempty" doc:"Pass it as cursor for the next page. The last page has none."`
}

// Paging asks for one page of a list.
type Paging struct {
	Limit  int    `query:"limit" minimum:"1" maximum:"1000" default:"50"`
	Cursor string `query:"cursor" doc:"The previous page's next_cursor."`
}

var errCursor = invalid(order.FieldError{Field: "cursor", Message: "must be a next_cursor from this list"})

// Stats answers GET /stats.
type Stats struct {
	Orders      int64                  `json:"orders" doc:"Stored orders, history included."`
	ByStatus    map[order.Status]int64 `json:"by_status"`
	DeadLetters int64                  `json:"dead_letters" doc:"Open ones."`
	Lag         *int64                 `json:"lag" doc:"Orders in Kafka that are not finished. Null while Kafka is down."`
}

func (r *router) orderRoutes() {
	get := operation(apikey.Ingest, "get-order", http.MethodGet, "/orders/{id}", "Read a stored order and its verdict")
	get.Responses["200"] = &huma.Response{
		Description: "The whole order, or for an ingest key only what was decided and what came of it.",
		Content: map[string]*huma.MediaType{jsonType: {
			Schema: &huma.Schema{AnyOf: []*huma.Schema{r.schema(OrderView{}), r.schema(OrderVerdict{})}},
		}},
	}
	route(r, get, r.getOrder)
	list := operation(apikey.Analyst, "list-orders", http.MethodGet, "/orders", "List stored orders, newest first")
	route(r, withEntityFilters(list), r.listOrders)
	route(r, operation(apikey.Analyst, "stats", http.MethodGet, "/stats", "Count orders, dead letters and lag"), r.stats)
}

// OrderView is a stored order with its latest label, outcome and payment.
type OrderView struct {
	order.Scored
	OrderFeedback
}

// OrderFeedback is what came of an order after its verdict.
type OrderFeedback struct {
	Label   *order.Label   `json:"label,omitempty"`
	Outcome *order.Outcome `json:"outcome,omitempty"`
	Payment *order.Payment `json:"payment,omitempty" doc:"Once its event has arrived."`
}

type orderRequest struct {
	ID     string `path:"id"`
	Prefer string `header:"Prefer" doc:"wait=SECONDS (at most 60) waits for the order to be stored."`

	preferences preferences
}

// Resolve reads every Prefer header, of which huma takes only the first.
func (in *orderRequest) Resolve(ctx huma.Context) []error {
	req, _ := humago.Unwrap(ctx)
	in.preferences = parsePrefer(req.Header.Values("Prefer"))
	return nil
}

func (r *router) getOrder(ctx context.Context, in *orderRequest) (any, error) {
	missing, usage := problemOf(sink.ErrNotFound), usageOf(ctx)
	if order.CheckID(in.ID) != nil {
		return nil, missing
	}
	if in.preferences.wait > 0 {
		_, waited := r.await(ctx, &usage.readWaits, time.Now().Add(in.preferences.wait), []string{in.ID})
		if !waited {
			stored, err := r.Orders.Has(ctx, []string{in.ID})
			if err != nil || !stored[0] {
				return nil, cmp.Or[error](err, errTooManyWaiters)
			}
		}
	}
	if err := usage.acquireSlot(ctx); err != nil {
		return nil, err
	}
	row, err := r.Orders.Find(ctx, in.ID)
	if err != nil {
		return nil, err
	}
	if row != nil {
		given, err := r.Feedback.Of(ctx, in.ID)
		if err != nil {
			return nil, err
		}
		paid, err := r.Paid.Of(ctx, in.ID)
		return r.visibleOrder(ctx, OrderView{row.Scored, OrderFeedback{given.Label(), given.Outcome(), paid}}), err
	}
	letters, err := r.Letters.OfOrders(ctx, []string{in.ID})
	if err != nil {
		return nil, err
	}
	l := r.visibleLetter(ctx, letters[in.ID])
	if l != nil {
		missing.DeadLetter = l
		missing.Detail = fmt.Sprintf("this order was accepted, but became dead letter %d (%s): %s", l.ID, l.State, l.Error)
	}
	return nil, missing
}

// listOrdersRequest has the parameters of GET /orders besides those of withEntityFilters.
type listOrdersRequest struct {
	Paging
	Status order.Status `query:"status" enum:"confirmed,review,declined"`
	Live   bool         `query:"live" doc:"Leave out history. With status=review, this is the review queue."`
	Since  time.Time    `query:"since" doc:"Created at or after this time."`
	Until  time.Time    `query:"until" doc:"Created before this time."`
}

func (r *router) listOrders(ctx context.Context, in *listOrdersRequest) (page Page[*order.Scored], err error) {
	f := sink.Filter{Live: in.Live, Since: in.Since, Until: in.Until, Like: entityFilters(ctx)}
	f.Like.Status = in.Status
	f.Like.Card, err = r.Validator().Cards.Protect(f.Like.Card)
	if err != nil {
		return page, invalid(order.FieldError{Field: "card", Message: err.Error()})
	}
	if in.Cursor != "" {
		f.After, err = decodeCursor(in.Cursor)
		if err != nil {
			return page, errCursor
		}
	}
	return r.pageOfOrders(ctx, f, in.Limit)
}

const (
	ordersPerQuery = 100
	maxPageBytes   = 4 << 20
)

// pageOfOrders ends a page early once its orders pass maxPageBytes.
func (r *router) pageOfOrders(ctx context.Context, f sink.Filter, limit int) (Page[*order.Scored], error) {
	page := Page[*order.Scored]{Items: []*order.Scored{}}
	var encoded []byte
	for size := 0; len(page.Items) < limit && size < maxPageBytes; {
		want := min(ordersPerQuery, limit-len(page.Items))
		found, err := r.Orders.List(ctx, f, want+1) // an extra order shows that more follow
		if err != nil || len(found) <= want {
			page.Items = append(page.Items, found...)
			return page, err
		}
		for _, o := range found[:want] {
			encoded = o.AppendJSON(encoded[:0])
			size += len(encoded)
		}
		page.Items = append(page.Items, found[:want]...)
		f.After = &sink.Place{CreatedAt: found[want-1].CreatedAt, ID: found[want-1].ID}
	}
	page.NextCursor = encodeCursor(f.After.CreatedAt, f.After.ID)
	return page, nil
}

func encodeCursor(at time.Time, id string) string {
	return base64.RawURLEncoding.EncodeToString([]byte(at.Format(time.RFC3339Nano) + " " + id))
}

func decodeCursor(cursor string) (*sink.Place, error) {
	text, err := base64.RawURLEncoding.DecodeString(cursor)
	if err != nil {
		return nil, err
	}
	at, id, _ := strings.Cut(string(text), " ")
	createdAt, err := time.Parse(time.RFC3339Nano, at)
	return &sink.Place{CreatedAt: createdAt, ID: id}, err
}

func (r *router) stats(ctx context.Context, _ *struct{}) (s Stats, err error) {
	// Lag first: once it is zero, the counts that follow hold every order.
	lagCtx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	if lag, err := r.Lag(lagCtx); err == nil {
		s.Lag = &lag
	}
	s.ByStatus, err = r.Orders.Counts(ctx)
	if err != nil {
		return s, err
	}
	for _, n := range s.ByStatus {
		s.Orders += n
	}
	s.DeadLetters, err = r.Letters.Count(ctx, deadletter.Filter{})
	return s, err
}
