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

// record counts the rows that are stored or refused. It returns the others, and why they wait.
func (r *run) record(batch []pendingRow, results []api.BatchResult) (pending []pendingRow, why error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for i, result := range results {
		row, letter := batch[i], result.DeadLetter
		if result.Error != nil {
			letter = cmp.Or(letter, result.Error.DeadLetter)
		}
		if row.labelIfAccepted && letter == nil && result.Status == http.StatusCreated {
			r.acceptedLabels = append(r.acceptedLabels, row.label())
		}
		switch {
		case letter != nil:
			r.report.Refuse(row.File, row.Line, "became a dead letter (see sluice dlq list): "+withoutID(letter.Error, row.ID))
		case result.Status == http.StatusCreated && result.Repeat && !row.maybeAccepted:
			r.report.AlreadyThere++
		case result.Status == http.StatusCreated:
			r.report.Stored++
		case result.Status == http.StatusAccepted || temporary(result.Status):
			row.maybeAccepted = row.maybeAccepted || !result.Repeat
			pending = append(pending, row)
			why = errNotScored
			if result.Status != http.StatusAccepted {
				why = errors.New(causes(result, row.ID)[0])
			}
			continue
		default:
			r.report.Refuse(row.File, row.Line, causes(result, row.ID)...)
		}
	}
	r.progress.Add(len(batch) - len(pending))
	return pending, why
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
