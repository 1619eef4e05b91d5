package rules

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// Outline describes a rules file for display.
type Outline struct {
	Rules []Written
	// Review and Decline are the thresholds, or nil for one that is never reached.
	Review, Decline *int64
}

// Written is a rule with its condition and reason as the file has them.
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

// ruleNodes returns the lines of a valid file, and the node of each rule.
func ruleNodes(source []byte) (lines [][]rune, rules []*node) {
	lines, root := parseTree(source)
	if _, list := root.member("rules"); list != nil {
		rules = list.items
	}
	return lines, rules
}

// parseTree returns the lines and the root node of some YAML. The root is nil if the YAML is invalid.
func parseTree(source []byte) (lines [][]rune, root *node) {
	l := &loader{anchors: map[string]*node{}}
	root = l.tree(l.readSource(source))
	if len(l.list) > 0 {
		return l.lines, nil
	}
	return l.lines, root
}

func (n *node) member(name string) (key, value *node) {
	for _, p := range n.pairs {
		if p.key.text == name {
			return p.key, p.value
		}
	}
	return nil, nil
}

// WithShadow returns the file with one rule's shadow flag set or cleared. Comments and layout are kept.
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
	flag := strconv.FormatBool(shadow)
	var candidates [][][]rune
	if _, value := nodes[i].member("shadow"); value != nil {
		candidates = append(candidates, splice(lines, value.at, len(value.text), flag))
	} else {
		when, _ := nodes[i].member("when")
		for _, separator := range []string{", ", "\n" + strings.Repeat(" ", when.at.column-1)} { // in braces, or in a block
			candidates = append(candidates, splice(lines, when.at, 0, "shadow: "+flag+separator))
		}
	}
	// Parse each candidate to find one that works, and that changes no other rule through an alias.
	for _, candidate := range candidates {
		edited := fileOf(candidate)
		got, err := ReadOutline(edited)
		if err == nil && slices.EqualFunc(got.Rules, want.Rules, equalButForLine) {
			return edited, nil
		}
	}
	return nil, fmt.Errorf("the way that rule %.80q is written keeps it from being changed alone; set shadow: %s in it yourself",
		name, flag)
}

func equalButForLine(a, b Written) bool {
	a.Line = b.Line
	return a == b
}

// splice returns a copy of the lines, in which insert replaces drop characters at a position.
func splice(lines [][]rune, at position, drop int, insert string) [][]rune {
	row, column := at.line-1, at.column-1
	if row >= len(lines) || column+drop > len(lines[row]) {
		return lines
	}
	lines = slices.Clone(lines)
	lines[row] = slices.Concat(lines[row][:column], []rune(insert), lines[row][column+drop:])
	return lines
}

func fileOf(lines [][]rune) []byte {
	texts := make([]string, len(lines))
	for i, line := range lines {
		texts[i] = string(line)
	}
	return []byte(strings.Join(texts, "\n"))
}
