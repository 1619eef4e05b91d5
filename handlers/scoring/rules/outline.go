package rules

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// Outline is a rules file as a person reads it.
type Outline struct {
	Rules []Written
	// Review and Decline are the thresholds, or nil for one that is never reached.
	Review, Decline *int64
}

// Written is a rule with its own words.
type Written struct {
	Rule
	When, Reason string
	Line         int
}

// ReadOutline checks a rules file, as Parse does, and describes it.
func ReadOutline(source []byte) (o Outline, err error) {
	set, err := Parse(source)
	if err != nil {
		return o, err
	}
	_, nodes := ruleNodes(source)
	for i, r := range set.Rules() {
		_, when := nodes[i].member("when")
		o.Rules = append(o.Rules, Written{r, oneLine(when.text), set.rules[i].reason, nodes[i].at.line})
	}
	if set.review != never {
		o.Review = &set.review
	}
	if set.decline != never {
		o.Decline = &set.decline
	}
	return o, nil
}

// Named returns the rule of that name, or the zero one.
func (o Outline) Named(name string) Written {
	if i := slices.IndexFunc(o.Rules, func(r Written) bool { return r.Name == name }); i >= 0 {
		return o.Rules[i]
	}
	return Written{}
}

// ruleNodes needs a file that Parse accepts.
func ruleNodes(source []byte) (lines [][]rune, rules []*node) {
	l := &loader{anchors: map[string]*node{}}
	if _, list := l.tree(l.readSource(source)).member("rules"); list != nil {
		rules = list.items
	}
	return l.lines, rules
}

func (n *node) member(name string) (key, value *node) {
	for _, p := range n.pairs {
		if p.key.text == name {
			return p.key, p.value
		}
	}
	return nil, nil
}

// WithShadow returns the file with one rule put in shadow or taken out, and its comments and layout kept.
func WithShadow(source []byte, name string, shadow bool) ([]byte, error) {
	want, err := ReadOutline(source)
	if err != nil {
		return nil, err
	}
	i := slices.IndexFunc(want.Rules, func(r Written) bool { return r.Name == name })
	if i < 0 {
		return nil, fmt.Errorf("there is no rule named %.80q", name)
	}
	want.Rules[i].Shadow = shadow
	lines, nodes := ruleNodes(source)
	truth := strconv.FormatBool(shadow)
	var edits [][]byte
	if _, value := nodes[i].member("shadow"); value != nil {
		edits = append(edits, splice(lines, value.at, len(value.text), truth))
	} else {
		when, _ := nodes[i].member("when")
		for _, separator := range []string{", ", "\n" + strings.Repeat(" ", when.at.column-1)} { // in braces, or in a block
			edits = append(edits, splice(lines, when.at, 0, "shadow: "+truth+separator))
		}
	}
	// Reading the result again catches an edit that an alias would carry into other rules.
	for _, edited := range edits {
		got, err := ReadOutline(edited)
		if err == nil && slices.EqualFunc(got.Rules, want.Rules, func(a, b Written) bool { a.Line = b.Line; return a == b }) {
			return edited, nil
		}
	}
	return nil, fmt.Errorf("the way that rule %.80q is written keeps it from being changed alone; set shadow: %s in it yourself", name, truth)
}

func splice(lines [][]rune, at position, drop int, insert string) []byte {
	texts := make([]string, len(lines))
	for i, line := range lines {
		texts[i] = string(line)
		if i+1 == at.line && at.column-1+drop <= len(line) {
			texts[i] = string(line[:at.column-1]) + insert + string(line[at.column-1+drop:])
		}
	}
	return []byte(strings.Join(texts, "\n"))
}
