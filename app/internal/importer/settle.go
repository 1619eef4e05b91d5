package importer

import (
	"cmp"
	"errors"
	"net/http"
	"strconv"
	"strings"

	"sluice/app/api"
	"sluice/app/internal/importer/table"
	"sluice/handlers/order"
)

var errNotScored = errors.New("orders are accepted but not scored; is a process with the score role running?")

// record counts the settled rows. It returns the others, and why they wait.
func (r *run) record(batch []flight, results []api.BatchResult) (again []flight, why error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for i, result := range results {
		f, letter := batch[i], result.DeadLetter
		if result.Error != nil {
			letter = cmp.Or(letter, result.Error.DeadLetter)
		}
		switch {
		case letter != nil:
			r.report.Refuse(f.File, f.Line, "became a dead letter (see sluice dlq list): "+withoutID(letter.Error, f.ID))
		case result.Status == http.StatusCreated && result.Repeat && !f.ours:
			r.report.AlreadyThere++
		case result.Status == http.StatusCreated:
			r.report.Stored++
		case result.Status == http.StatusAccepted || temporary(result.Status):
			f.ours = f.ours || !result.Repeat
			again, why = append(again, f), errNotScored
			if result.Status != http.StatusAccepted {
				why = errors.New(causes(result, f.ID)[0])
			}
			continue
		default:
			r.report.Refuse(f.File, f.Line, causes(result, f.ID)...)
		}
		r.release(f.ID)
	}
	r.settled.Broadcast()
	r.progress.Add(len(batch) - len(again))
	return again, why
}

func causes(result api.BatchResult, id string) []string {
	problem := cmp.Or(result.Error, &api.Problem{})
	if len(problem.Errors) == 0 {
		return []string{withoutID(cmp.Or(problem.Detail, problem.Title, "the server answered "+strconv.Itoa(result.Status)), id)}
	}
	return fieldErrors(order.Invalid(problem.Errors))
}

// withoutID lets rows with one cause form one group.
func withoutID(text, id string) string {
	return table.Mask(strings.ReplaceAll(text, strconv.Quote(id), "…"))
}
