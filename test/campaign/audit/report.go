package audit

import "fmt"

// Kind is a way to break a promise.
type Kind string

// The kinds of finding.
const (
	Lost        Kind = "lost"
	StoredTwice Kind = "stored twice"
	WrongRow    Kind = "stored but not as sent"
	Refused     Kind = "valid but refused"
	Overcounted Kind = "counted twice"
	Uncounted   Kind = "not counted"
	WrongProbe  Kind = "probes with wrong totals"
	Conflict    Kind = "conflicting verdicts"
	Unannounced Kind = "not announced"
	WrongStats  Kind = "wrong in /stats"
	WrongLetter Kind = "wrong dead letters"

	WrongVerdict Kind = "wrong verdicts"
	WrongLabel   Kind = "labels lost or wrong"
	WrongList    Kind = "list entries lost or wrong"

	Uncharged    Kind = "not charged"
	ChargedTwice Kind = "charged twice"
	WrongCharge  Kind = "wrongly charged"
	Undelivered  Kind = "webhooks not delivered"
	WrongWebhook Kind = "wrong webhooks"
)

// Kinds lists them all.
var Kinds = []Kind{
	Lost, StoredTwice, WrongRow, Refused, Overcounted, Uncounted, WrongProbe, Conflict, Unannounced, WrongStats, WrongLetter,
	WrongVerdict, WrongLabel, WrongList, Uncharged, ChargedTwice, WrongCharge, Undelivered, WrongWebhook,
}

// Report is the judgement. A campaign has passed if it has no findings.
type Report struct {
	Findings map[Kind][]string
	// Unanswered orders were never accepted, and so may have one row or none.
	Accepted, Unanswered int
	// Verdicts is how many replies had one to compare.
	Verdicts int
	Probes   int
	// Blocked is how many orders the block list stopped.
	Blocked int
	// Excused is how many counts were skipped for orders in flight across a rebuild.
	Excused int
}

func (r *Report) add(kind Kind, format string, args ...any) {
	r.Findings[kind] = append(r.Findings[kind], fmt.Sprintf(format, args...))
}
