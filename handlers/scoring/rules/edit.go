package rules

import (
	"fmt"
	"slices"
	"strings"
)

// Edit is a change to the rules and thresholds of a file.
type Edit struct {
	// Drop names the rules to remove, and ZeroPoints those whose points become 0.
	Drop, ZeroPoints []string
	// Add goes after the rules that stay.
	Add             []NewRule
	Review, Decline int64
	// These replace the comments directly above the two sections.
	RulesComment, ThresholdsComment string
}

// NewRule is a rule that an Edit adds, with a comment for the end of its line.
type NewRule struct {
	Name, When, Reason string
	Points             int64
	Comment            string
}

// Apply returns the edited file. What it does not change keeps its text and comments, unless that text cannot stand
// in the new file, as when it uses an anchor of a dropped rule. Such a part is written anew, with its aliases expanded.
func (e Edit) Apply(source []byte) ([]byte, error) {
	if _, err := Parse(source); err != nil {
		return nil, err
	}
	lines, root := parseTree(source)
	sections := slices.Clone(root.pairs)
	keys := make([]*node, len(sections))
	for i, section := range sections {
		keys[i] = section.key
	}
	spans := splitLines(lines, keys, len(lines))
	for _, name := range []string{"rules", "thresholds"} {
		if key, _ := root.member(name); key == nil {
			sections = append(sections, pair{scalarNode(name), &node{}})
			spans = append(spans, span{})
		}
	}

	out := commentsIn(lines[:spans[0].comments], "")
	for i, section := range sections {
		if out != "" {
			out += "\n"
		}
		switch section.key.text {
		case "rules":
			out += comment(e.RulesComment) + e.rulesSection(lines, section.value.items, spans[i].end)
		case "thresholds":
			out += comment(e.ThresholdsComment) + fmt.Sprintf("thresholds: {review: %d, decline: %d}\n", e.Review, e.Decline)
		default:
			out += copySection(out, lines, spans[i], section)
		}
	}
	if _, err := Parse([]byte(out)); err != nil {
		return nil, err
	}
	return []byte(out), nil
}

// copySection returns a top-level section's original text if it means the same after the text before.
func copySection(before string, lines [][]rune, at span, section pair) string {
	text := joinLines(lines[at.comments:at.end], 0, "")
	// The extra key checks that another section can follow.
	_, got := parseTree([]byte(before + text + "next: 0\n"))
	if got != nil && len(got.pairs) >= 2 && equalPairs(got.pairs[len(got.pairs)-2], section) {
		return text
	}
	return commentsIn(lines[at.comments:at.end], "") + blockYAML(section)
}

// rulesSection writes the edited list of rules. end is where the original list's lines end.
func (e Edit) rulesSection(lines [][]rune, rules []*node, end int) string {
	var list strings.Builder
	for i, at := range splitLines(lines, rules, end) {
		_, nameNode := rules[i].member("name")
		name := oneLine(nameNode.text)
		switch {
		case slices.Contains(e.Drop, name):
		case slices.Contains(e.ZeroPoints, name):
			edited, rule := zeroPoints(lines, rules[i])
			list.WriteString(copyRule(edited, at, rule))
		default:
			list.WriteString(copyRule(lines, at, rules[i]))
		}
	}
	for _, r := range e.Add {
		fmt.Fprintf(&list, "  - {name: %s, when: %s, points: %d, reason: %s} # %s\n",
			quote(r.Name), quote(r.When), r.Points, quote(r.Reason), r.Comment)
	}
	return "rules:\n" + list.String()
}

// copyRule returns a rule's original text if it means the same on its own.
func copyRule(lines [][]rune, at span, rule *node) string {
	if at.start < at.end {
		text := joinLines(lines[at.comments:at.end], indentOf(lines[at.start]), "  ")
		_, got := parseTree([]byte(text))
		if got != nil && len(got.items) == 1 && equalNodes(got.items[0], rule) {
			return text
		}
	}
	return commentsIn(lines[at.comments:at.end], "  ") + "  - " + flowYAML(rule) + "\n"
}

// zeroPoints returns copies of the lines and of the rule, in which the rule's points are 0.
func zeroPoints(lines [][]rune, rule *node) ([][]rune, *node) {
	edited := &node{shape: mapping, pairs: slices.Clone(rule.pairs)}
	for i, p := range edited.pairs {
		if p.key.text == "points" {
			edited.pairs[i].value = scalarNode("0")
			lines = splice(lines, p.value.at, len(p.value.text), "0")
		}
	}
	return lines, edited
}

// span is the lines of one section or rule, as indexes: the comments above it, its own first line, and its end.
type span struct{ comments, start, end int }

// splitLines gives each node the lines from its comments to those of the next node, or to end.
// A node that an alias brought in from elsewhere may get the wrong lines, so callers check the text.
func splitLines(lines [][]rune, nodes []*node, end int) []span {
	spans := make([]span, len(nodes))
	for i, n := range slices.Backward(nodes) {
		start := min(n.at.line-1, end)
		comments := start
		for comments > 0 && isComment(lines[comments-1]) && indentOf(lines[comments-1]) < n.at.column {
			comments--
		}
		spans[i] = span{comments, start, end}
		end = comments
	}
	return spans
}

func indentOf(line []rune) int { return len(line) - len([]rune(strings.TrimLeft(string(line), " "))) }

func isComment(line []rune) bool { return strings.HasPrefix(string(line[indentOf(line):]), "#") }

// joinLines joins lines, with indent in place of their first oldIndent spaces, and without blank lines at the end.
func joinLines(lines [][]rune, oldIndent int, indent string) string {
	var text strings.Builder
	for _, line := range lines {
		if len(line) > 0 {
			text.WriteString(indent + string(line[min(oldIndent, indentOf(line)):]))
		}
		text.WriteByte('\n')
	}
	return strings.TrimRight(text.String(), " \n") + "\n"
}

// commentsIn returns only the lines that are comments.
func commentsIn(lines [][]rune, indent string) string {
	var text strings.Builder
	for _, line := range lines {
		if isComment(line) {
			text.WriteString(indent + string(line[indentOf(line):]) + "\n")
		}
	}
	return text.String()
}

func comment(text string) string { return "# " + strings.ReplaceAll(text, "\n", "\n# ") + "\n" }
