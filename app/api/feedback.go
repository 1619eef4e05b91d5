package api

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"sluice/app/internal/apikey"
	"sluice/handlers/audit"
	"sluice/handlers/feedback"
	"sluice/handlers/order"
	"sluice/handlers/sink"
	"sluice/middleware/groupcommit"
)

// LabelRequest is the body of POST /orders/{id}/label.
type LabelRequest struct {
	Fraud   bool      `json:"fraud"`
	KnownAt time.Time `json:"known_at,omitzero" required:"false" doc:"When it became known. Now, unless given."`
}

// LabelsRequest is the body of POST /labels.
type LabelsRequest struct {
	Labels []feedback.Label `json:"labels" nullable:"false" maxItems:"10000"`
	// SkipTakenIDs is for labels that are sent before their orders, whose ids may turn out to belong to other orders.
	SkipTakenIDs bool `json:"skip_taken_ids,omitzero" required:"false" doc:"Leave out each label whose id an accepted order has."`
}

// LabelsReply is the answer to POST /labels.
type LabelsReply struct {
	feedback.Labelled
	SkippedIDs []string `json:"skipped_ids,omitempty" doc:"Those that skip_taken_ids left out."`
}

// OutcomeRequest is the body of POST /orders/{id}/outcome.
type OutcomeRequest struct {
	Result    order.Result `json:"result" enum:"authorized,refused,refunded"`
	Reference string       `json:"reference,omitempty" maxLength:"256" doc:"The processor's id for the payment. Labels can use it."`
	Code      string       `json:"code,omitempty" maxLength:"256" doc:"The processor's or issuer's reason."`
}

// ReviewRequest is the body of POST /orders/{id}/review.
type ReviewRequest struct {
	Decision string `json:"decision" enum:"approve,decline"`
	By       string `json:"by,omitempty" maxLength:"256" doc:"Who decided. The key's name, unless given."`
	Note     string `json:"note,omitempty" maxLength:"4000" doc:"Why."`
}

// orderBody is a request with an order's id in its path, and a body.
type orderBody[T any] struct {
	ID   string `path:"id"`
	Body T
}

func (r *router) feedbackRoutes() {
	r.windowUpdates = groupcommit.New(groupcommit.Options{Max: requestBudget, Timeout: 2 * time.Second},
		func(ctx context.Context, _ []groupcommit.Call[struct{}, struct{}]) error {
			return r.Windows.ApplyFeedback(ctx)
		})
	route(r, operation(apikey.Ingest, "label-order", http.MethodPost, "/orders/{id}/label", "Say whether an order was a fraud"),
		func(ctx context.Context, in *orderBody[LabelRequest]) (feedback.Labelled, error) {
			label := feedback.Label{ID: in.ID, Fraud: in.Body.Fraud, KnownAt: in.Body.KnownAt}
			if err := label.Check(); err != nil {
				return feedback.Labelled{}, err
			}
			defer r.updateWindows(ctx)
			return r.Feedback.Label(ctx, []feedback.Label{label})
		})
	many := operation(apikey.Ingest, "label-orders", http.MethodPost, "/labels",
		"Label up to 10,000 orders, by id or by the processor's reference")
	many.MaxBodyBytes = 16 << 20
	route(r, many, r.labelOrders)
	route(r, operation(apikey.Ingest, "record-outcome", http.MethodPost, "/orders/{id}/outcome", "Record the processor's answer"),
		r.recordOutcome)
	route(r, operation(apikey.Analyst, "review-order", http.MethodPost, "/orders/{id}/review",
		"Approve or decline an order that is in review"), r.reviewOrder)
}

func (r *router) labelOrders(ctx context.Context, in *body[LabelsRequest]) (reply LabelsReply, err error) {
	labels := in.Body.Labels
	ids := make([]string, len(labels))
	for i, label := range labels {
		if err := label.Check(); err != nil {
			return reply, invalid(order.FieldError{Field: fmt.Sprintf("labels[%d]", i), Message: err.Error()})
		}
		ids[i] = label.ID
	}
	if in.Body.SkipTakenIDs {
		taken, err := r.Ingester.Claims.Taken(ctx, ids)
		if err != nil {
			return reply, err
		}
		labels = slices.DeleteFunc(labels, func(label feedback.Label) bool { return taken[label.ID] })
		reply.SkippedIDs = slices.Sorted(maps.Keys(taken))
	}
	defer r.updateWindows(ctx)
	reply.Labelled, err = r.Feedback.Label(ctx, labels)
	return reply, err
}

func (r *router) recordOutcome(ctx context.Context, in *orderBody[OutcomeRequest]) (*order.Outcome, error) {
	if err := order.CheckID(in.ID); err != nil {
		return nil, invalid(order.FieldError{Field: "id", Message: err.Error()})
	}
	outcome := order.Outcome{Result: in.Body.Result, Reference: strings.TrimSpace(in.Body.Reference), Code: strings.TrimSpace(in.Body.Code)}
	if err := r.Feedback.Outcome(ctx, in.ID, outcome); err != nil {
		return nil, err
	}
	defer r.updateWindows(ctx)
	given, err := r.Feedback.Of(ctx, in.ID)
	return given.Outcome(), err
}

func (r *router) reviewOrder(ctx context.Context, in *orderBody[ReviewRequest]) (*order.Scored, error) {
	if order.CheckID(in.ID) != nil {
		return nil, sink.ErrNotFound
	}
	if strings.Contains(in.Body.By+in.Body.Note, "\x00") {
		return nil, invalid(order.FieldError{Field: "note", Message: "and by must not contain a NUL character"})
	}
	defer r.updateWindows(ctx)
	by := cmp.Or(in.Body.By, audit.ActorOf(ctx, audit.Anonymous))
	return r.Feedback.Review(ctx, in.ID, order.Reviewed{Decision: in.Body.Decision, By: by, Note: in.Body.Note})
}

// updateWindows applies pending feedback to the windows, so that the caller's next order sees it.
// If that fails or times out, the workers apply it later.
func (r *router) updateWindows(ctx context.Context) {
	usageOf(ctx).releaseSlot()
	_, _ = r.windowUpdates.Do(ctx, struct{}{})
}
