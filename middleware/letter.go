package middleware

import (
	"context"
	"strconv"
	"strings"
	"time"

	"github.com/ThreeDotsLabs/watermill/message"
)

// Letter is a message that a handler gave up on. On the dead-letter and replay
// topics it is the original key, value and headers, plus the headers below.
type Letter struct {
	Record
	Handler  string
	Error    string
	Attempts int
	FailedAt time.Time
}

const (
	letterPrefix    = "dead_letter_"
	handlerHeader   = letterPrefix + "handler"
	topicHeader     = letterPrefix + "topic"
	partitionHeader = letterPrefix + "partition"
	offsetHeader    = letterPrefix + "offset"
	timestampHeader = letterPrefix + "timestamp"
	replayHeader    = letterPrefix + "replay"
	errorHeader     = letterPrefix + "error"
	attemptsHeader  = letterPrefix + "attempts"
	failedAtHeader  = letterPrefix + "failed_at"
)

// UnknownHandler is named by a record that another program wrote to the dead-letter topic.
const UnknownHandler = "unknown"

// maxTextBytes bounds an error's text, which may hold a whole stack trace.
const maxTextBytes = 4096

// Message encodes the letter.
func (l Letter) Message(ctx context.Context) *message.Message {
	msg := NewMessage(ctx, string(l.Key), l.Payload)
	for name, value := range originalHeaders(l.Headers) {
		msg.Metadata[name] = value
	}
	msg.Metadata[handlerHeader] = l.Handler
	msg.Metadata[topicHeader] = l.Topic
	msg.Metadata[partitionHeader] = strconv.Itoa(int(l.Partition))
	msg.Metadata[offsetHeader] = strconv.FormatInt(l.Offset, 10)
	msg.Metadata[timestampHeader] = strconv.FormatInt(l.Timestamp.UnixMilli(), 10)
	msg.Metadata[replayHeader] = strconv.Itoa(l.Replay)
	msg.Metadata[errorHeader] = l.Error
	msg.Metadata[attemptsHeader] = strconv.Itoa(l.Attempts)
	msg.Metadata[failedAtHeader] = strconv.FormatInt(l.FailedAt.UnixMilli(), 10)
	return msg
}

// ReadLetter decodes a record of the dead-letter or replay topic. It cannot
// fail: a record that Sluice did not write becomes a letter about itself.
func ReadLetter(r Record) Letter {
	wellFormed := r.Headers[handlerHeader] != ""
	number := func(header string, bits int) int64 {
		n, err := strconv.ParseInt(r.Headers[header], 10, bits)
		wellFormed = wellFormed && err == nil
		return n
	}
	letter := Letter{
		Record: Record{
			Origin: Origin{
				Topic:     Storable(r.Headers[topicHeader], 256),
				Partition: int32(number(partitionHeader, 32)),
				Offset:    number(offsetHeader, 64),
				Timestamp: time.UnixMilli(number(timestampHeader, 48)),
			},
			Key: r.Key, Payload: r.Payload, Headers: originalHeaders(r.Headers),
			Replay: int(number(replayHeader, 32)),
		},
		Handler:  Storable(r.Headers[handlerHeader], 256),
		Error:    Storable(r.Headers[errorHeader], maxTextBytes),
		Attempts: int(number(attemptsHeader, 32)),
		FailedAt: time.UnixMilli(number(failedAtHeader, 48)),
	}
	if !wellFormed {
		return Letter{Record: r, Handler: UnknownHandler, Error: "written to this topic by another program", FailedAt: time.Now()}
	}
	return letter
}

// Replays passes on the letters that are meant for one handler, each as the
// message that it first was.
func Replays(handler string) message.HandlerMiddleware {
	return func(next message.HandlerFunc) message.HandlerFunc {
		return func(msg *message.Message) ([]*message.Message, error) {
			d := deliveryOf(msg)
			letter := ReadLetter(d.Record)
			if letter.Handler != handler {
				return nil, nil
			}
			d.Record = letter.Record
			return next(msg)
		}
	}
}

// originalHeaders leaves out what failing added, so a letter that fails again does not grow.
func originalHeaders(all message.Metadata) message.Metadata {
	original := make(message.Metadata, len(all))
	for name, value := range all {
		if !strings.HasPrefix(name, letterPrefix) && !strings.HasSuffix(name, "_poisoned") && name != KeyMetadata {
			original[name] = value
		}
	}
	return original
}

// Storable bounds text and makes it fit a PostgreSQL text column.
func Storable(text string, maxBytes int) string {
	text = text[:min(len(text), maxBytes)]
	return strings.ToValidUTF8(strings.ReplaceAll(text, "\x00", "?"), "?")
}
