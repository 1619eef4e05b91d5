package rules

import (
	"slices"
	"strings"

	"github.com/goccy/go-yaml/ast"
)

type shape uint8

const (
	empty shape = iota
	scalar
	list
	mapping
	invalid // already reported
)

// node is a YAML value with its aliases and merge keys resolved. Scalars stay text, so that a rate is
// never rounded to a float. The library's decoder would lose that, and the positions that errors need.
type node struct {
	at    position
	shape shape
	text  string
	items []*node
	pairs []pair
	size  int // in bytes, with aliases written out
}

type pair struct{ key, value *node }

func (l *loader) tree(source ast.Node) *node {
	if source == nil {
		return &node{at: fileStart}
	}
	n := &node{at: positionOf(source.GetToken()), size: 1}
	switch s := source.(type) {
	case *ast.NullNode:
	case *ast.AnchorNode:
		n = l.tree(s.Value)
		l.anchors[s.Name.GetToken().Value] = n
	case *ast.AliasNode:
		name := s.Value.GetToken().Value
		if anchor, ok := l.anchors[name]; ok {
			return anchor
		}
		l.add(n.at, "the alias *%.80s has no anchor above it", name)
		n.shape = invalid
	case *ast.TagNode:
		l.add(n.at, "YAML reads a leading ! as a tag; write not, or put the text inside quotes")
		n.shape = invalid
	case *ast.SequenceNode:
		n.shape = list
		for _, value := range s.Values {
			n.items = append(n.items, n.addSize(l.tree(value)))
		}
	case *ast.MappingNode:
		l.fillMapping(n, s.Values)
	case *ast.LiteralNode:
		n.shape, n.text, n.at = scalar, s.Value.Value, position{n.at.line + 1, 1}
	case *ast.StringNode:
		n.shape, n.text = scalar, s.Value
	case ast.ScalarNode:
		n.shape, n.text = scalar, s.GetToken().Value
	default:
		l.add(n.at, "this kind of YAML has no use in a rules file")
		n.shape = invalid
	}
	if n.shape == scalar {
		n.size = 1 + len(n.text)
	}
	return n
}

// addSize adds child's size to n's, up to just above the limit, and returns child.
func (n *node) addSize(child *node) *node {
	n.size = min(n.size+child.size, maxExpandedBytes+1)
	return child
}

func (l *loader) fillMapping(n *node, members []*ast.MappingValueNode) {
	n.shape = mapping
	seen := map[string]int{}
	var merged []*node
	for i, member := range members {
		key, value := n.addSize(l.tree(member.Key)), n.addSize(l.tree(member.Value))
		if i == 0 {
			n.at = key.at
		}
		switch first, twice := seen[key.text]; {
		case member.Key.IsMergeKey() && value.shape == list:
			merged = append(merged, value.items...)
		case member.Key.IsMergeKey():
			merged = append(merged, value)
		case twice:
			l.add(key.at, "%.80q is given twice; the first is on line %d", key.text, first)
		case l.expect(key, scalar, "a key", "a name"):
			seen[key.text] = key.at.line
			n.pairs = append(n.pairs, pair{key, value})
		}
		l.mergedEntries += len(merged)
		if l.mergedEntries > maxExpandedBytes {
			n.size = maxExpandedBytes + 1
			return
		}
	}
	for _, from := range merged {
		l.mergedEntries += len(from.pairs)
		if l.mergedEntries > maxExpandedBytes {
			n.size = maxExpandedBytes + 1
			return
		}
		l.expect(from, mapping, "what << merges", "a mapping")
		for _, p := range from.pairs {
			if _, given := seen[p.key.text]; !given {
				seen[p.key.text] = p.key.at.line
				n.pairs = append(n.pairs, p)
			}
		}
	}
}

// expect reports whether n has the wanted shape, and records a mistake if it does not.
func (l *loader) expect(n *node, want shape, what, example string) bool {
	if n.shape != want && n.shape != invalid {
		l.add(n.at, "%s must be %s", what, example)
	}
	return n.shape == want
}

// members returns a mapping's values by key. A misspelt key is reported and
// then read as what it meant, so that it is not also reported as missing.
func (l *loader) members(n *node, known ...string) map[string]*node {
	values := map[string]*node{}
	for _, p := range n.pairs {
		switch guess := closest(p.key.text, known); {
		case slices.Contains(known, p.key.text):
			values[p.key.text] = p.value
		case p.value.shape == empty && (guess == "" || strings.Contains(p.key.text, " ")):
			l.add(p.key.at, "unknown key %.80q; a colon needs a space after it, and %s", p.key.text, quoteHint)
		default:
			l.unknown(p.key.at, "key", p.key.text, known)
			if values[guess] == nil {
				values[guess] = p.value
			}
		}
	}
	return values
}

// given reports whether a section is there and not left blank.
func given(n *node) bool { return n != nil && n.shape != empty }
