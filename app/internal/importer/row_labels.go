package importer

import (
	"context"

	"sluice/handlers/feedback"
	"sluice/handlers/order"
)

// labelAhead stores the labels of rows that are about to be sent, so that each order enters the windows with its label.
// An id that is taken may be another order's, so such a row is only marked, and is labelled if it is accepted.
func (r *run) labelAhead(ctx context.Context, batch []pendingRow) error {
	var labels []feedback.Label
	firsts := map[string]*pendingRow{} // a later row under the same id is a repeat, or will be refused
	for i := range batch {
		row := &batch[i]
		if firsts[row.ID] != nil {
			continue
		}
		firsts[row.ID] = row
		if row.Label != Unlabelled && order.CheckID(row.ID) == nil {
			labels = append(labels, row.label())
		}
	}
	skipped, err := r.storeRowLabels(ctx, labels, true)
	for _, id := range skipped {
		if row := firsts[id]; row != nil {
			row.labelIfAccepted = true
		}
	}
	return err
}

// labelAccepted stores the labels of the marked rows that have been accepted so far.
func (r *run) labelAccepted(ctx context.Context) error {
	r.mu.Lock()
	labels := r.acceptedLabels
	r.acceptedLabels = nil
	r.mu.Unlock()
	_, err := r.storeRowLabels(ctx, labels, false)
	return err
}

func (r *run) storeRowLabels(ctx context.Context, labels []feedback.Label, skipTakenIDs bool) (skipped []string, err error) {
	if len(labels) == 0 {
		return nil, nil
	}
	result, err := r.postLabels(ctx, labels, skipTakenIDs)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.report.Labels += result.Stored
	return result.SkippedIDs, err
}

func (row Row) label() feedback.Label {
	return feedback.Label{ID: row.ID, Fraud: row.Label == Fraud, KnownAt: row.KnownAt}
}
