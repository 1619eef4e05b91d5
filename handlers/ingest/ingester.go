// Package ingest takes orders in: it makes repeats harmless, writes them to
// Kafka, and wakes those who wait for a verdict.
package ingest

import (
	"context"
	"crypto/sha256"
	"errors"
	"time"

	"github.com/ThreeDotsLabs/watermill/message"

	"sluice/handlers/order"
	"sluice/middleware/consumer"
)

// The ways in which an order can clash with an earlier one.
var (
	ErrIDTaken  = errors.New("was already used for a different order")
	ErrKeyTaken = errors.New("was already used with a different order")
)

// Ingester accepts orders, in two steps: Claim, then Publish.
type Ingester struct {
	Claims    *Claims
	Publisher consumer.BatchPublisher
	Topic     string
}

// Submission is one order that a caller has sent. The Ingester fills in the rest.
type Submission struct {
	Order *order.Order
	// Key is the caller's idempotency key, if any.
	Key string
	// Ordered has the order scored after every such order that Kafka took before it, whoever their customers are.
	Ordered bool

	// JSON is the order as first accepted.
	JSON []byte
	// Repeat says that the order had been sent before.
	Repeat bool
	// Err is ErrIDTaken, ErrKeyTaken or an outage, after which the order may have been written.
	Err    error
	stored bool
}

// Publish returns once Kafka has each claimed order that is neither refused nor stored.
func (in *Ingester) Publish(ctx context.Context, subs []*Submission) {
	var sent []*Submission
	var msgs []*message.Message
	for _, s := range subs {
		if s.Err != nil {
			continue
		}
		s.JSON = s.Order.AppendJSON(make([]byte, 0, 384))
		// A repeat is written again: the first may have failed before Kafka had it.
		if !s.stored {
			sent = append(sent, s)
			msgs = append(msgs, encode(ctx, s))
		}
	}
	for i, err := range in.Publisher.PublishEach(in.Topic, msgs...) {
		sent[i].Err = err
	}
}

// Claim gives each order its id, and compares those that bring an id or a key
// with the first order that brought it.
func (in *Ingester) Claim(ctx context.Context, subs []*Submission) {
	var claims []claim
	var owners []*Submission
	for _, s := range subs {
		o := s.Order
		switch {
		case o.ID == "" && s.Key == "":
			o.ID = order.NewID()
			continue
		case o.ID == "":
			o.ID = order.DeriveID("key", s.Key)
		case s.Key != "":
			// The key is claimed too, for this content under this id.
			claims = append(claims, claim{order.DeriveID("key", s.Key), withID(o.Hash(), o.ID), o.CreatedAt})
			owners = append(owners, s)
		}
		claims = append(claims, claim{o.ID, o.Hash(), o.CreatedAt})
		owners = append(owners, s)
	}
	if len(claims) == 0 {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, time.Second+time.Duration(len(claims))*time.Millisecond)
	defer cancel()
	firsts, err := in.Claims.batcher.DoAll(ctx, claims)
	if err != nil {
		return // orders go in unclaimed; the worker stores a repeat once, and dead-letters a clash
	}
	for i, first := range firsts {
		s, isID := owners[i], claims[i].id == owners[i].Order.ID
		mine := order.Hashed{Order: s.Order, Hash: claims[i].hash}
		if sent := s.Order.SentHash; !isID && sent != nil && first.hash == withID(*sent, s.Order.ID) {
			mine.Hash = first.hash // the key was claimed with the card number still in clear
		}
		switch {
		case s.Err != nil:
		case !mine.Repeats(first.hash, first.createdAt):
			s.Err = ErrIDTaken
			if s.Key != "" && claims[i].id == order.DeriveID("key", s.Key) {
				s.Err = ErrKeyTaken
			}
		case isID:
			s.Order.CreatedAt, s.Repeat, s.stored = first.createdAt, !first.fresh, first.stored
		}
	}
	// An order that is refused for its id must not use up its key, nor one refused for its key its id.
	var unused []string
	for i, first := range firsts {
		if first.fresh && owners[i].Err != nil {
			unused = append(unused, first.id)
		}
	}
	if unused != nil {
		_ = in.Claims.release(ctx, unused) // the order is refused either way, and Prune frees what is left
	}
}

func withID(content order.Hash, id string) order.Hash {
	both := sha256.Sum256(append(content[:], id...))
	return order.Hash(both[:len(order.Hash{})])
}
