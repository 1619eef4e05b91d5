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

// Lifecycle is what has become of an order since it was placed.
type Lifecycle struct {
	// Verdict is what the rules said. Status is the same, unless a review has changed it.
	Verdict, Status Status
	Result          Result
	Code            string
}

// Stopped reports whether the order is known not to have gone through, so that
// no chargeback can ever show what it was. History went through whatever its verdict.
func (f Facts) Stopped() bool {
	if f.Lifecycle == nil {
		return false
	}
	if f.Lifecycle.Result != "" {
		return f.Lifecycle.Result == Refused
	}
	return !f.History && f.Lifecycle.Status != Confirmed
}

// accepted is stricter than not Stopped: a checkout may authorize an order that is still in review.
func (f Facts) accepted() bool {
	return (f.History || f.Lifecycle.Status == Confirmed) && f.Lifecycle.Result != Refused && f.Lifecycle.Result != Refunded
}

// lifecycleFields have no value while the order itself is scored, so only a
// feature's filter can read them.
var lifecycleFields = map[string]Field{
	"verdict":      {Kind: Text, read: func(f Facts) Value { return TextValue(string(f.Lifecycle.Verdict)) }},
	"status":       {Kind: Text, read: func(f Facts) Value { return TextValue(string(f.Lifecycle.Status)) }},
	"outcome":      {Kind: Text, read: func(f Facts) Value { return TextValue(string(f.Lifecycle.Result)) }},
	"outcome_code": {Kind: Text, read: func(f Facts) Value { return TextValue(f.Lifecycle.Code) }},
	"accepted":     {Kind: Bool, read: func(f Facts) Value { return BoolValue(f.accepted()) }},
}

// LifecycleFieldNamed returns the field of an order's lifecycle that a rules file means by name.
func LifecycleFieldNamed(name string) (Field, bool) {
	field, ok := lifecycleFields[name]
	return Field{Name: name, Kind: field.Kind, read: func(f Facts) Value {
		if f.Lifecycle == nil {
			return Value{}
		}
		return field.read(f)
	}}, ok
}
