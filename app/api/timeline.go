package api

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	"sluice/handlers/notify"
	"sluice/handlers/order"
	"sluice/handlers/payment"
	"sluice/handlers/sink"
)

// Moment is one event in an order's timeline.
type Moment struct {
	At     time.Time `json:"at"`
	Kind   string    `json:"kind" enum:"order,dead-letter,verdict,review,payment,outcome,label,webhook"`
	Result string    `json:"result" doc:"How it came out, such as declined, completed, fraud or delivered."`
	Detail string    `json:"detail,omitempty" doc:"More about it, for a person to read."`
}

type timeline []Moment

func (t *timeline) add(at time.Time, kind, result string, details ...string) {
	details = slices.DeleteFunc(details, func(d string) bool { return d == "" })
	*t = append(*t, Moment{at.UTC(), kind, result, strings.Join(details, " · ")})
}

func (r *router) timeline(ctx context.Context, in *idRequest) (page Page[Moment], err error) {
	if order.CheckID(in.ID) != nil {
		return page, sink.ErrNotFound
	}
	o, err := r.Orders.Find(ctx, in.ID)
	if err != nil {
		return page, err
	}
	if o == nil {
		return page, sink.ErrNotFound
	}
	var t timeline
	t.add(o.CreatedAt, "order", string(order.Placed))
	t.add(o.ScoredAt, "verdict", string(o.Verdict), fmt.Sprintf("Score %d under version %d of the rules", o.Score, o.RulesVersion))
	if o.Review != nil {
		t.add(o.Review.At, "review", string(o.Review.Status()), "By "+o.Review.By, o.Review.Note)
	}
	sources := []func(context.Context, string, *timeline) error{r.letterMoments, r.paymentMoments, r.feedbackMoments, r.webhookMoments}
	for _, source := range sources {
		if err := source(ctx, in.ID, &t); err != nil {
			return page, err
		}
	}
	// The order stays first, even if its sender's clock was ahead.
	slices.SortStableFunc(t[1:], func(a, b Moment) int { return a.At.Compare(b.At) })
	return Page[Moment]{Items: t}, nil
}

func (r *router) letterMoments(ctx context.Context, id string, t *timeline) error {
	refs, err := r.Letters.OfOrders(ctx, []string{id})
	if err != nil || refs[id] == nil {
		return err
	}
	letter, err := r.Letters.Get(ctx, refs[id].ID)
	if err != nil {
		return err
	}
	for _, e := range letter.History {
		t.add(e.At, "dead-letter", e.Kind, fmt.Sprint("Number ", letter.ID), e.Error)
	}
	return nil
}

func (r *router) paymentMoments(ctx context.Context, id string, t *timeline) error {
	c, err := r.Payments.Get(ctx, id)
	if errors.Is(err, payment.ErrNotFound) {
		return nil
	}
	if err == nil {
		t.add(c.At, "payment", string(c.Status), "Through the "+c.Provider+" provider", c.Code, c.Reference)
	}
	return err
}

func (r *router) feedbackMoments(ctx context.Context, id string, t *timeline) error {
	given, err := r.Feedback.Of(ctx, id)
	for _, o := range given.Outcomes {
		t.add(o.At, "outcome", string(o.Result), o.Code, o.Reference)
	}
	for _, l := range given.Labels {
		result := "genuine"
		if l.Fraud {
			result = "fraud"
		}
		t.add(l.KnownAt, "label", result)
	}
	return err
}

func (r *router) webhookMoments(ctx context.Context, id string, t *timeline) error {
	deliveries, err := r.Webhooks.OfOrder(ctx, id)
	for _, d := range deliveries {
		what := d.Type
		if address, err := url.Parse(d.URL); err == nil {
			what += " to " + address.Host // the rest may hold a secret
		}
		if len(d.Attempts) == 0 {
			t.add(d.EventAt, "webhook", d.State, what)
			continue
		}
		last := d.Attempts[len(d.Attempts)-1]
		t.add(last.At, "webhook", d.State, what, fmt.Sprint("attempt ", len(d.Attempts)), answerTo(last))
	}
	return err
}

func answerTo(a notify.Attempt) string {
	if a.Status != 0 {
		return fmt.Sprint("HTTP ", a.Status)
	}
	return a.Error
}
