package api

import (
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/danielgtaylor/huma/v2"
	json "github.com/go-json-experiment/json/v1"

	"sluice/app/internal/apikey"
	"sluice/app/internal/backtest"
	"sluice/app/internal/kafka"
	"sluice/app/verify"
	"sluice/handlers/order"
	"sluice/handlers/scoring/rules"
	"sluice/middleware/fault"
)

const problemType = "application/problem+json"

// Problem is an RFC 9457 problem document.
type Problem struct {
	Type       string             `json:"type"`
	Title      string             `json:"title"`
	Status     int                `json:"status"`
	Detail     string             `json:"detail,omitempty"`
	Errors     []order.FieldError `json:"errors,omitempty" doc:"The bad fields, up to 32."`
	Mistakes   rules.Errors       `json:"mistakes,omitempty" doc:"Each mistake in a rules file."`
	ID         string             `json:"id,omitempty" doc:"After a 503: the id to retry with, as the order may have arrived."`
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
	if problems[0].Field == "" {
		return newProblem(http.StatusBadRequest, withErrors(0, problems, maxErrors).Detail)
	}
	return withErrors(http.StatusUnprocessableEntity, problems, maxErrors)
}

// withErrors returns a problem that lists up to limit errors, each truncated, and counts the rest.
func withErrors(status int, all []order.FieldError, limit int) *Problem {
	listed := make(order.Invalid, min(len(all), limit))
	for i := range listed {
		listed[i] = order.FieldError{Field: shorten(all[i].Field), Message: shorten(all[i].Message)}
	}
	p := newProblem(status, listed.Error())
	p.Errors = listed
	if len(all) > limit {
		p.Detail += fmt.Sprintf("; and %d more", len(all)-limit)
	}
	return p
}

func shorten(text string) string {
	if len(text) <= maxErrorBytes {
		return text
	}
	return strings.ToValidUTF8(text[:maxErrorBytes], "") + "…"
}

func init() {
	huma.NewError = func(status int, message string, causes ...error) huma.StatusError {
		var fields []order.FieldError
		for _, cause := range causes {
			if detail, ok := errors.AsType[*huma.ErrorDetail](cause); ok {
				_, field, _ := strings.Cut(detail.Location, ".")
				fields = append(fields, order.FieldError{Field: field, Message: detail.Message})
			}
		}
		if len(fields) == 0 {
			return newProblem(status, message)
		}
		return withErrors(status, fields, maxErrors)
	}
}

// problemOf converts an error to the problem that the caller sees. The text of an
// internal error, which may name hosts and users, goes only to the log.
func problemOf(err error) *Problem {
	if p, ok := errors.AsType[*Problem](err); ok {
		return p
	}
	if refusal, ok := errors.AsType[apikey.AuthError](err); ok {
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
	if conflict, ok := errors.AsType[fault.Conflict](err); ok {
		return newProblem(http.StatusConflict, conflict.Error())
	}
	if missing, ok := errors.AsType[fault.NotFound](err); ok {
		return newProblem(http.StatusNotFound, missing.Error())
	}
	if refusal, ok := errors.AsType[kafka.Refusal](err); ok {
		return newProblem(http.StatusConflict, refusal.Error())
	}
	p := newProblem(http.StatusInternalServerError, "the request failed; Sluice's log says why")
	switch server, down := fault.OutageOf(err); {
	case errors.Is(err, order.ErrTooLarge):
		return newProblem(http.StatusRequestEntityTooLarge, err.Error())
	case errors.Is(err, backtest.ErrMemoryLimit):
		return newProblem(http.StatusUnprocessableEntity, err.Error()+"; raise SLUICE_BACKTEST_MEMORY, or take a shorter period")
	case errors.Is(err, verify.ErrBusy):
		return newProblem(http.StatusConflict, err.Error())
	case down:
		p = newProblem(http.StatusServiceUnavailable, server+" is not available; try again")
	case fault.IsPermanent(err):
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
	_, _ = w.Write(append(body, '\n')) // fails only if the caller has disconnected
}
