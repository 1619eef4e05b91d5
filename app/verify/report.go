package verify

import "fmt"

// Kind is a way in which the servers can disagree.
type Kind string

// The kinds.
const (
	MissingRow    Kind = "missing_row"
	WrongVerdict  Kind = "wrong_verdict"
	MissingReview Kind = "missing_review"
	MissingLetter Kind = "missing_dead_letter"
	MissingReplay Kind = "missing_replay"
	ScoringHeld   Kind = "scoring_held"
	LostRecord    Kind = "lost_record"
	Unannounced   Kind = "unannounced_row"
	WrongCounter  Kind = "wrong_counter"
	WindowLacks   Kind = "window_lacks_order"
	WindowSurplus Kind = "window_surplus"

	MissingChange     Kind = "missing_change"
	MissingAuditEvent Kind = "missing_audit_event"

	MissingPayment     Kind = "missing_payment"
	WrongPayment       Kind = "wrong_payment"
	MissingDebit       Kind = "missing_debit"
	WrongBalance       Kind = "wrong_balance"
	UnbalancedTransfer Kind = "unbalanced_transfer"
)

// Remedy says what a person can do about it.
func (k Kind) Remedy() string {
	switch k {
	case WrongVerdict:
		return "a repair never changes a stored verdict, so a person must settle which one stands"
	case WrongPayment, WrongBalance, UnbalancedTransfer:
		return "a repair never rewrites the books, so a person must find out what changed them"
	case MissingDebit:
		return "send the wallets and deposits that were lost again, then run sluice verify --repair"
	case StuckJob:
		return "mend the cause that is named; the job then goes on by itself"
	case DeletedUnread:
		return "send lost orders again, or resolve the held payments of lost verdicts, then run sluice losses acknowledge"
	case CompactedTopic:
		return "change the topic with Kafka's own tools"
	case LostRecord:
		return "stop the workers and rewind their group with sluice groups seek, to have these scored"
	default:
		return "run sluice verify --repair"
	}
}

// Difference is one disagreement.
type Difference struct {
	Kind     Kind   `json:"kind"`
	Subject  string `json:"subject" doc:"An order's id, a record's topic/partition@offset, or the like."`
	Detail   string `json:"detail"`
	Repaired bool   `json:"repaired"`
}

// KindCount is how many differences of one kind there were.
type KindCount struct {
	Found    int64 `json:"found"`
	Repaired int64 `json:"repaired"`
}

// Checked is how much a run looked at.
type Checked struct {
	Records       int64 `json:"order_records"`
	InFlight      int64 `json:"in_flight" doc:"Order records that the workers had yet to finish. They are not differences."`
	Verdicts      int64 `json:"verdicts"`
	DeadLetters   int64 `json:"dead_letter_records"`
	Rows          int64 `json:"rows"`
	WindowEntries int64 `json:"window_entries"`
}

// Report is the outcome of a run.
type Report struct {
	OK          bool               `json:"ok" doc:"No difference remains."`
	Checked     Checked            `json:"checked"`
	Counts      map[Kind]KindCount `json:"counts"`
	Differences []Difference       `json:"differences" nullable:"false"`
	Notes       []string           `json:"notes,omitempty" doc:"What could not be checked or brought back."`

	limit int64
}

func newReport(limit int) *Report {
	return &Report{OK: true, Counts: map[Kind]KindCount{}, Differences: []Difference{}, limit: int64(limit)}
}

func (r *Report) add(d Difference) {
	count := r.Counts[d.Kind]
	count.Found++
	if d.Repaired {
		count.Repaired++
	}
	r.Counts[d.Kind], r.OK = count, r.OK && d.Repaired
	if r.limit <= 0 || count.Found <= r.limit {
		r.Differences = append(r.Differences, d)
	}
}

// merge copies one kind of difference from another report.
func (r *Report) merge(from *Report, kind Kind) {
	count, found := from.Counts[kind]
	if !found {
		return
	}
	r.Counts[kind], r.OK = count, r.OK && count.Repaired == count.Found
	for _, d := range from.Differences {
		if d.Kind == kind {
			r.Differences = append(r.Differences, d)
		}
	}
}

func (r *Report) note(format string, args ...any) {
	r.Notes = append(r.Notes, fmt.Sprintf(format, args...))
}
