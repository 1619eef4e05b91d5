package audit

import (
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestLabelsMustSurviveAndCount(t *testing.T) {
	for name, c := range map[string]struct {
		change func(*run)
		want   []Kind
	}{
		"nothing wrong":          {func(*run) {}, nil},
		"an unmatched one lost":  {func(r *run) { r.Evidence.Labels = r.Evidence.Labels[1:] }, []Kind{WrongLabel}},
		"one stored twice":       {func(r *run) { r.Evidence.Labels = append(r.Evidence.Labels, r.Log.Labels[0]) }, []Kind{WrongLabel}},
		"a correction overtaken": {func(r *run) { slices.Reverse(r.Evidence.Labels) }, []Kind{WrongLabel}},
		"one never sent":         {func(r *run) { r.Log.Labels = r.Log.Labels[1:] }, []Kind{WrongLabel}},
		"a fraud too many":       {func(r *run) { r.Outcomes = nil }, []Kind{WrongProbe}},
		"a fraud not counted": {func(r *run) {
			r.Rows[2].Features.CustomerFrauds, r.Events[2].Order.Features.CustomerFrauds = 0, 0
		}, []Kind{WrongProbe}},
	} {
		t.Run(name, func(t *testing.T) {
			var r run
			r.buy(1, 7)
			r.buy(2, 14)
			r.buy(3, 21).Probe = true
			r.Rows[2].Features.CustomerFrauds, r.Events[2].Order.Features.CustomerFrauds = 1, 1
			r.Outcomes = []Outcome{{"o1", "ch-1"}}
			r.Log.Labels = []Label{
				{Reference: "ch-unknown", Fraud: true}, {ID: "o0", Fraud: true}, {ID: "o0"}, {Reference: "ch-1", Fraud: true},
			}
			r.Evidence.Labels = slices.Clone(r.Log.Labels)
			c.change(&r)
			r.assertFinds(t, c.want...)
		})
	}
}

func TestVerdictsFollowTheListsOfTheirMoment(t *testing.T) {
	block, allow := Entry{"block", "customer", "o0"}, Entry{"allow", "ip", "10.0.0.1/32"}
	unblock := Entry{"", "customer", "o0"}
	// The order is scored at 10.
	for name, c := range map[string]struct {
		changes []*ListChange
		stored  []Entry
		price   int64
		verdict string
		want    []Kind
	}{
		"blocked":                {[]*ListChange{{block, at(1), at(2)}}, []Entry{block}, 7, "declined", nil},
		"past a block":           {[]*ListChange{{block, at(1), at(2)}}, []Entry{block}, 7, "confirmed", []Kind{WrongVerdict}},
		"while it is being made": {[]*ListChange{{block, at(9), at(11)}}, []Entry{block}, 7, "confirmed", nil},
		"before it was sent":     {[]*ListChange{{block, at(11), at(12)}}, []Entry{block}, 7, "declined", []Kind{WrongVerdict}},
		"a block lost":           {[]*ListChange{{block, at(11), at(12)}}, nil, 7, "confirmed", []Kind{WrongList}},
		"an entry never sent":    {nil, []Entry{allow}, 7, "confirmed", []Kind{WrongList}},
		"a removal undone": {
			[]*ListChange{{block, at(1), at(2)}, {unblock, at(3), at(4)}}, []Entry{block}, 7, "declined", []Kind{WrongList, WrongVerdict},
		},
		"allowed past a block": {
			[]*ListChange{{block, at(1), at(2)}, {allow, at(3), at(4)}}, []Entry{block, allow}, 7, "confirmed", []Kind{WrongVerdict},
		},
		"allowed past a rule": {[]*ListChange{{allow, at(1), at(2)}}, []Entry{allow}, 99, "confirmed", nil},
		"past a rule":         {nil, nil, 99, "confirmed", []Kind{WrongVerdict}},
	} {
		t.Run(name, func(t *testing.T) {
			report := Report{Findings: map[Kind][]string{}}
			row := &Row{Customer: "o0", IP: "10.0.0.1", Price: c.price, Verdict: Verdict{Verdict: c.verdict, ScoredAt: at(10)}}
			report.checkLists(c.changes, c.stored, []*Row{row})
			assert.ElementsMatch(t, c.want, slices.Collect(maps.Keys(report.Findings)), "%v", report.Findings)
		})
	}
}
