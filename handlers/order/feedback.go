package order

import "time"

// Label says whether an order was a fraud. A later one corrects it.
type Label struct {
	Fraud bool `json:"fraud"`
	// KnownAt is when it became known. No order created before then sees it.
	KnownAt time.Time `json:"known_at" db:"known_at"`
}

// Result is the payment processor's answer.
type Result string

// The results.
const (
	Authorized Result = "authorized"
	Refused    Result = "refused"
	Refunded   Result = "refunded"
)

// Outcome is what the payment processor made of an order. A later one replaces it.
type Outcome struct {
	Result    Result    `json:"result" enum:"authorized,refused,refunded"`
	Reference string    `json:"reference,omitempty"`
	Code      string    `json:"code,omitempty"`
	At        time.Time `json:"at"`
}

// Fate is what has become of an order since it was placed.
type Fate struct {
	// Verdict is what the rules said, and Standing the same or what a review made of it.
	Verdict, Standing Status
	Result            Result
	Code              string
}

// Stopped reports whether the order is known not to have gone through, so that
// no chargeback can ever show what it was. History went through whatever its verdict.
func (f Facts) Stopped() bool {
	if f.Fate == nil {
		return false
	}
	if f.Fate.Result != "" {
		return f.Fate.Result == Refused
	}
	return !f.History && f.Fate.Standing != Confirmed
}

// accepted is stricter than not Stopped: a checkout may authorize an order that is still in review.
func (f Facts) accepted() bool {
	return (f.History || f.Fate.Standing == Confirmed) && f.Fate.Result != Refused && f.Fate.Result != Refunded
}

// fateFields have no value while the order itself is scored, so only a
// feature's filter can read them.
var fateFields = map[string]Field{
	"verdict":      {Kind: Text, read: func(f Facts) Value { return TextValue(string(f.Fate.Verdict)) }},
	"status":       {Kind: Text, read: func(f Facts) Value { return TextValue(string(f.Fate.Standing)) }},
	"outcome":      {Kind: Text, read: func(f Facts) Value { return TextValue(string(f.Fate.Result)) }},
	"outcome_code": {Kind: Text, read: func(f Facts) Value { return TextValue(f.Fate.Code) }},
	"accepted":     {Kind: Bool, read: func(f Facts) Value { return BoolValue(f.accepted()) }},
}

// FateFieldNamed returns the field of an order's fate that a rules file means by name.
func FateFieldNamed(name string) (Field, bool) {
	field, ok := fateFields[name]
	return Field{Name: name, Kind: field.Kind, read: func(f Facts) Value {
		if f.Fate == nil {
			return Value{}
		}
		return field.read(f)
	}}, ok
}
