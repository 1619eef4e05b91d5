package rules

import (
	"maps"
	"slices"
	"strings"
	"unicode"
)

// action is a bit, so that those of all fired rules fit in one value.
type action uint8

const (
	allow action = 1 << iota
	decline
	review
	block // of the block list, which no rule can give or overrule
)

var actionsByName = map[string]action{"allow": allow, "decline": decline, "review": review}

type rule struct {
	when   testFunc
	points int64
	action action
	shadow bool
	reads  []int // slots, in the order that the condition names them

	name, actionName, reason string
}

func (l *loader) readRules(n *node) {
	if len(n.items) > maxRules {
		l.add(n.items[maxRules].at, "more than the limit of %d rules", maxRules)
		return
	}
	lineOf := map[string]int{}
	for _, item := range n.items {
		if l.expect(item, mapping, "a rule", "a mapping with name, when, and points or action") {
			l.set.rules = append(l.set.rules, l.readRule(item, lineOf))
		}
	}
}

func (l *loader) readRule(n *node, lineOf map[string]int) (r rule) {
	keys := l.members(n, "name", "when", "points", "action", "reason", "shadow")
	if name := keys["name"]; name == nil {
		l.add(n.at, "this rule needs a name")
	} else {
		r.name = l.ruleName(name, lineOf)
	}
	if when := keys["when"]; when == nil {
		l.add(n.at, "this rule needs when, its condition")
	} else {
		e := l.expression(when, "when")
		r.when = e.condition()
		r.reads, r.reason = e.reads, oneLine(when.text)
		if len(r.reason) > maxReasonBytes {
			r.reason = r.name
		}
	}
	points, act := keys["points"], keys["action"]
	if points == nil && act == nil {
		l.add(n.at, "this rule needs points or an action; to only watch it, give it points and shadow: true")
	}
	if points != nil {
		r.points, _ = l.integer(points, "points")
	}
	if act != nil {
		r.action, r.actionName = actionsByName[act.text], act.text
		if r.action == 0 {
			l.unknown(act.at, "action", act.text, slices.Sorted(maps.Keys(actionsByName)))
		}
	}
	if shadow := keys["shadow"]; shadow != nil {
		r.shadow = l.boolean(shadow, "shadow")
	}
	if reason := keys["reason"]; given(reason) && l.expect(reason, scalar, "reason", "text") {
		r.reason = l.label(reason, "reason", maxReasonBytes)
	}
	return r
}

func (l *loader) ruleName(n *node, lineOf map[string]int) string {
	if !l.expect(n, scalar, "name", "text") {
		return ""
	}
	name := l.label(n, "name", maxNameBytes)
	switch first, twice := lineOf[name]; {
	case name == NoRate:
		l.add(n.at, "the name %s is kept for orders whose currency has no rate", NoRate)
	case name == AllowList || name == BlockList:
		l.add(n.at, "the name %s is kept for orders that are on that list", name)
	case twice:
		l.add(n.at, "there are two rules named %.80q; the first is on line %d", name, first)
	default:
		lineOf[name] = n.at.line
	}
	return name
}

// label reads a rule's name or reason. Both are stored with every order that the rule fires on, so they are limited.
func (l *loader) label(n *node, key string, limit int) string {
	text := oneLine(n.text)
	if text == "" || len(text) > limit || strings.ContainsFunc(text, unicode.IsControl) {
		l.add(n.at, "%s must be 1 to %d bytes of printable text", key, limit)
	}
	return text
}

func oneLine(text string) string { return strings.Join(strings.Fields(text), " ") }
