package importer

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"sluice/app/api"
	"sluice/app/client"
	"sluice/app/internal/importer/table"
	"sluice/handlers/feedback"
)

const (
	fieldReference     = "reference"
	maxReferenceLength = 256
)

var labelSchema = schema{kinds: map[string]table.Kind{
	fieldID: table.Identifier, fieldReference: table.Identifier, fieldFraud: table.Bool, fieldKnownAt: table.Time,
}}

// Labels imports files of labels. With allFraud they need no fraud column, as in a list of chargebacks.
func Labels(ctx context.Context, c client.Client, opts Options, allFraud bool) (Report, error) {
	m, err := newMapping(labelSchema, opts.Map)
	if err != nil {
		return Report{}, err
	}
	// If --map names a reference column and no id column, ignore a column named id: it is the processor's own.
	if slices.Contains(m.required, m.columns[fieldReference]) && !slices.Contains(m.required, m.columns[fieldID]) {
		delete(m.columns, fieldID)
	}
	files, err := m.open(ctx, opts)
	if err != nil {
		return Report{}, err
	}
	for _, f := range files {
		switch hasFraud := f.binding(fieldFraud) != nil; {
		case f.binding(fieldID) == nil && f.binding(fieldReference) == nil:
			return Report{}, f.missingColumn(fieldID, "name the right one with --map id=COLUMN, or the processor's with --map reference=COLUMN")
		case !hasFraud && !allFraud:
			return Report{}, f.missingColumn(fieldFraud, "name the right one with --map fraud=COLUMN, or pass --all-fraud if every row is one")
		case hasFraud && allFraud:
			return Report{}, fmt.Errorf("%s: has a fraud column, so leave out --all-fraud", table.Printable(f.Name))
		}
	}
	return records[feedback.Label]{
		read: func(values map[string]table.Value) (feedback.Label, error) {
			return readLabel(values, opts.LabelDelay, allFraud)
		},
		send: func(ctx context.Context, r *run, _ string, _ []int, batch []feedback.Label) error {
			result, err := r.postLabels(ctx, batch, false)
			if err == nil {
				r.report.Stored += result.Stored
				r.report.AlreadyThere += len(batch) - result.Stored
				r.report.Unmatched += result.Unmatched
			}
			return err
		},
	}.run(ctx, c, opts, files)
}

func (f *file) missingColumn(column, advice string) error {
	return fmt.Errorf("%s: %w; %s", table.Printable(f.Name), &table.MissingColumnError{Name: column, Columns: f.Columns}, advice)
}

func readLabel(values map[string]table.Value, delay *time.Duration, allFraud bool) (feedback.Label, error) {
	label := feedback.Label{ID: values[fieldID].Text, Fraud: allFraud || values[fieldFraud].Bool, KnownAt: values[fieldKnownAt].Time.UTC()}
	if label.ID == "" {
		label.Reference = values[fieldReference].Text
	}
	if delay != nil {
		label.DelaySeconds = max(1, int64(*delay/time.Second)) // zero would mean none
	}
	switch {
	case label.ID == "" && label.Reference == "":
		return label, errors.New("the row has neither an id nor a reference")
	case !allFraud && values[fieldFraud].Kind == table.Blank:
		return label, errors.New("fraud is empty")
	case utf8.RuneCountInString(label.Reference) > maxReferenceLength || strings.Contains(label.Reference, "\x00"):
		return label, fmt.Errorf("reference must be text of at most %d characters", maxReferenceLength)
	}
	return label, label.Check()
}

// postLabels sends labels. Of several with the same order and known_at it sends only the last, since
// the server would take the others for corrections, and store them again at each import.
func (r *run) postLabels(ctx context.Context, labels []feedback.Label, skipTakenIDs bool) (result api.LabelsReply, err error) {
	request := api.LabelsRequest{SkipTakenIDs: skipTakenIDs}
	indexOf := map[feedback.Label]int{}
	for _, label := range labels {
		key := label
		key.Fraud = false
		if at, seen := indexOf[key]; seen {
			request.Labels[at] = label
		} else {
			indexOf[key] = len(request.Labels)
			request.Labels = append(request.Labels, label)
		}
	}
	err = r.call(ctx, "/labels", request, &result)
	return result, err
}
