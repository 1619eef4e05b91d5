package rules

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// plainScalar matches text that needs no quotes, even between braces.
var plainScalar = regexp.MustCompile(`^-?\w([\w .<>=()+*/-]*[\w)])?$`)

func scalarNode(text string) *node { return &node{shape: scalar, text: text} }

// quote writes text as a YAML scalar. Go's escapes are all valid in YAML's double quotes.
func quote(text string) string {
	if plainScalar.MatchString(text) && !strings.EqualFold(text, "null") {
		return text
	}
	return strconv.Quote(text)
}

// flowYAML writes a node on one line.
func flowYAML(n *node) string {
	var parts []string
	switch n.shape {
	case scalar:
		return quote(n.text)
	case list:
		for _, item := range n.items {
			parts = append(parts, flowYAML(item))
		}
		return "[" + strings.Join(parts, ", ") + "]"
	case mapping:
		for _, p := range n.pairs {
			parts = append(parts, flowYAML(p.key)+": "+flowYAML(p.value))
		}
		return "{" + strings.Join(parts, ", ") + "}"
	default:
		return "null"
	}
}

// blockYAML writes a top-level section, with a line for each entry of a mapping.
func blockYAML(section pair) string {
	if len(section.value.pairs) == 0 {
		return flowYAML(section.key) + ": " + flowYAML(section.value) + "\n"
	}
	text := flowYAML(section.key) + ":\n"
	for _, p := range section.value.pairs {
		text += "  " + flowYAML(p.key) + ": " + flowYAML(p.value) + "\n"
	}
	return text
}

// equalNodes reports whether two nodes have the same content, wherever they are.
func equalNodes(a, b *node) bool {
	return a.shape == b.shape && a.text == b.text &&
		slices.EqualFunc(a.items, b.items, equalNodes) && slices.EqualFunc(a.pairs, b.pairs, equalPairs)
}

func equalPairs(a, b pair) bool { return equalNodes(a.key, b.key) && equalNodes(a.value, b.value) }
