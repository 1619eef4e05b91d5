package api

import (
	"encoding/json"
	"errors"
	"net/http"
	"strings"

	"github.com/danielgtaylor/huma/v2"

	"sluice/app/kafka"
	"sluice/handlers/keys"
	"sluice/handlers/order"
	"sluice/handlers/scoring/rules"
	"sluice/handlers/verify"
	"sluice/middleware"
)

const problemType = "application/problem+json"

// Problem is an RFC 9457 problem document.
type Problem struct {
	Type       string             `json:"type"`
	Title      string             `json:"title"`
	Status     int                `json:"status"`
	Detail     string             `json:"detail,omitempty"`
	Errors     []order.FieldError `json:"errors,omitempty" doc:"Each bad field."`
	Mistakes   rules.Errors       `json:"mistakes,omitempty" doc:"Each mistake in a rules file."`
	ID         string             `json:"id,omitempty" doc:"After a 503: the order's id. Send it with the retry, as the order may have arrived."`
	IDs        []string           `json:"ids,omitempty" doc:"The same for a whole batch, in the order sent."`
	DeadLetter *DeadLetterRef     `json:"dead_letter,omitempty"`

	cause error // for the log only
}

func (p *Problem) Error() string { return p.Detail }

// GetStatus implements huma.StatusError.
func (p *Problem) GetStatus() int { return p.Status }

// ContentType implements huma.ContentTypeFilter.
func (p *Problem) ContentType(string) string { return problemType }

func newProblem(status int, detail string) *Problem {
	return &Problem{Type: "about:blank", Title: http.StatusText(status), Status: status, Detail: detail}
}

func invalid(problems ...order.FieldError) *Problem {
	p := newProblem(http.StatusUnprocessableEntity, order.Invalid(problems).Error())
	if p.Errors = problems; problems[0].Field == "" {
		p.Status, p.Title, p.Errors = http.StatusBadRequest, http.StatusText(http.StatusBadRequest), nil
	}
	return p
}

func init() {
	huma.NewError = func(status int, message string, causes ...error) huma.StatusError {
		if message == "cannot read request body" {
			status = http.StatusBadRequest // huma blames the server for a body that is cut short
		}
		p := newProblem(status, message)
		for _, cause := range causes {
			if detail, ok := errors.AsType[*huma.ErrorDetail](cause); ok {
				_, field, _ := strings.Cut(detail.Location, ".")
				p.Errors = append(p.Errors, order.FieldError{Field: field, Message: detail.Message})
			}
		}
		if len(p.Errors) > 0 {
			p.Detail = order.Invalid(p.Errors).Error()
		}
		return p
	}
}

// problemOf says what an error means to the caller. A server's own words, which
// may name hosts and users, go only to the log.
func problemOf(err error) *Problem {
	if p, ok := errors.AsType[*Problem](err); ok {
		return p
	}
	if refusal, ok := errors.AsType[keys.Refusal](err); ok {
		return newProblem(http.StatusUnauthorized, refusal.Error())
	}
	if fields, ok := errors.AsType[order.Invalid](err); ok {
		return invalid(fields...)
	}
	if mistakes, ok := errors.AsType[rules.Errors](err); ok {
		p := newProblem(http.StatusUnprocessableEntity, mistakes.Error())
		p.Mistakes = mistakes
		return p
	}
	if conflict, ok := errors.AsType[middleware.Conflict](err); ok {
		return newProblem(http.StatusConflict, conflict.Error())
	}
	if missing, ok := errors.AsType[middleware.NotFound](err); ok {
		return newProblem(http.StatusNotFound, missing.Error())
	}
	if refusal, ok := errors.AsType[kafka.Refusal](err); ok {
		return newProblem(http.StatusConflict, refusal.Error())
	}
	p := newProblem(http.StatusInternalServerError, "the request failed; Sluice's log says why")
	switch server, down := middleware.OutageOf(err); {
	case errors.Is(err, order.ErrTooLarge):
		return newProblem(http.StatusRequestEntityTooLarge, err.Error())
	case errors.Is(err, verify.ErrBusy):
		return newProblem(http.StatusConflict, err.Error())
	case down:
		p = newProblem(http.StatusServiceUnavailable, server+" is not available; try again")
	case middleware.IsPermanent(err):
		return newProblem(http.StatusUnprocessableEntity, "a value in the request is out of range, or holds a NUL character or invalid UTF-8")
	}
	p.cause = err
	return p
}

func writeProblem(w http.ResponseWriter, p *Problem) {
	if p.Status == http.StatusUnauthorized {
		w.Header().Set("WWW-Authenticate", `Bearer realm="sluice"`)
	}
	body, _ := json.Marshal(p) // a Problem always encodes
	write(w, p.Status, problemType, body)
}

func write(w http.ResponseWriter, status int, contentType string, body []byte) {
	w.Header().Set("Content-Type", contentType)
	w.WriteHeader(status)
	_, _ = w.Write(append(body, '\n')) // a caller that has gone cannot be told
}
