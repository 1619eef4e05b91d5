package consumer

import (
	"context"
	"strconv"
	"strings"
	"time"

	"sluice/middleware/postgres"

	"github.com/ThreeDotsLabs/watermill/message"
)

// DeadLetter is a message that a handler gave up on. On the dead-letter and replay
// topics it is the original key, value and headers, plus the headers below.
type DeadLetter struct {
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

// NewDeadLetter returns the letter of a record that a handler gives up on now.
func NewDeadLetter(handler string, d *Delivery, reason string) DeadLetter {
	letter := DeadLetter{
		Record:   d.Record,
		Handler:  handler,
		Error:    postgres.CleanText(reason, maxTextBytes),
		Attempts: d.Attempts,
		FailedAt: time.Now(),
	}
	letter.Headers = originalHeaders(d.Headers)
	return letter
}

// Message encodes the letter.
func (l DeadLetter) Message(ctx context.Context) *message.Message {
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

// ReadDeadLetter decodes a record of the dead-letter or replay topic. It cannot
// fail: a record that Sluice did not write becomes a letter about itself.
func ReadDeadLetter(r Record) DeadLetter {
	wellFormed := r.Headers[handlerHeader] != ""
	number := func(header string, bits int) int64 {
		n, err := strconv.ParseInt(r.Headers[header], 10, bits)
		wellFormed = wellFormed && err == nil
		return n
	}
	letter := DeadLetter{
		Record: Record{
			Origin: Origin{
				Topic:     postgres.CleanText(r.Headers[topicHeader], 256),
				Partition: int32(number(partitionHeader, 32)),
				Offset:    number(offsetHeader, 64),
				Timestamp: time.UnixMilli(number(timestampHeader, 48)),
			},
			Key: r.Key, Payload: r.Payload, Headers: originalHeaders(r.Headers),
			Replay: int(number(replayHeader, 32)),
		},
		Handler:  postgres.CleanText(r.Headers[handlerHeader], 256),
		Error:    postgres.CleanText(r.Headers[errorHeader], maxTextBytes),
		Attempts: int(number(attemptsHeader, 32)),
		FailedAt: time.UnixMilli(number(failedAtHeader, 48)),
	}
	if !wellFormed {
		return DeadLetter{Record: r, Handler: UnknownHandler, Error: "written to this topic by another program", FailedAt: time.Now()}
	}
	return letter
}

// originalHeaders leaves out the dead-letter headers, so a letter that fails again does not grow.
func originalHeaders(all message.Metadata) message.Metadata {
	original := make(message.Metadata, len(all))
	for name, value := range all {
		if !strings.HasPrefix(name, letterPrefix) && !strings.HasSuffix(name, "_poisoned") && name != KeyMetadata && name != SequenceHeader {
			original[name] = value
		}
	}
	return original
}

// Scrubber removes what must never be written from a key and a payload, and from more text that may quote them.
type Scrubber func(key, payload []byte, more ...*[]byte) (_, _ []byte)

// Scrubbed returns the letter with its key, payload, headers and error scrubbed.
func (l DeadLetter) Scrubbed(scrub Scrubber) DeadLetter {
	headers, failure := HeaderList(l.Headers), []byte(l.Error)
	texts := []*[]byte{&failure}
	for i := range headers {
		texts = append(texts, &headers[i].Value)
	}
	l.Key, l.Payload = scrub(l.Key, l.Payload, texts...)
	l.Headers, l.Error = HeaderMap(headers), string(failure)
	return l
}
