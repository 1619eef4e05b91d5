package rules

import (
	"bytes"
	"errors"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/goccy/go-yaml"
	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/lexer"
	"github.com/goccy/go-yaml/parser"
	"github.com/goccy/go-yaml/token"
)

var (
	newlines = strings.NewReplacer("\r\n", "\n", "\r", "\n")
	// The YAML library refuses a tab even on a blank or comment line.
	tabOnBlankLine = regexp.MustCompile(`(?m)^ *\t[ \t]*(#|$)`)
)

// readSource returns the file's one YAML document, or nil after reporting why not.
func (l *loader) readSource(source []byte) ast.Node {
	switch {
	case len(source) > MaxBytes:
		l.add(fileStart, "the file is larger than the limit of %d KiB", MaxBytes>>10)
		return nil
	case bytes.HasPrefix(source, []byte{0xff, 0xfe}), bytes.HasPrefix(source, []byte{0xfe, 0xff}):
		l.add(fileStart, "the file is UTF-16; save it as UTF-8")
		return nil
	}
	text := newlines.Replace(strings.TrimPrefix(string(source), "\ufeff"))
	text = tabOnBlankLine.ReplaceAllString(text, "$1")
	l.checkLines(text)
	if len(l.list) > 0 {
		return nil
	}
	// The YAML library has panicked on odd input before, and a bad file must not end a server.
	defer func() {
		if recover() != nil {
			l.add(fileStart, "the file is not valid YAML")
		}
	}()
	tokens := lexer.Tokenize(text)
	l.checkShape(tokens)
	if len(l.list) > 0 {
		return nil
	}
	file, err := parser.Parse(tokens, 0, parser.AllowDuplicateMapKey())
	if err != nil {
		l.syntaxError(err)
		return nil
	}
	return l.onlyDocument(file)
}

func (l *loader) checkLines(text string) {
	for line := range strings.SplitSeq(text, "\n") {
		l.lines = append(l.lines, []rune(line))
		at := position{len(l.lines), 1}
		rest := strings.TrimLeft(line, " \t")
		indent := line[:len(line)-len(rest)]
		switch {
		case !utf8.ValidString(line) || strings.ContainsRune(line, 0):
			l.add(at, "this line is not UTF-8 text; save the file as UTF-8")
		case strings.Contains(indent, "\t"):
			l.add(at, "this line is indented with a tab; YAML needs spaces")
		case strings.HasPrefix(rest, "\u00a0"):
			l.add(at, "this line is indented with no-break spaces, as copied from a web page; YAML needs plain ones")
		}
	}
}

// checkShape limits the nesting depth, the length of keys and the size of mappings.
// It runs before the YAML parser, whose cost is quadratic in each.
func (l *loader) checkShape(tokens token.Tokens) {
	type level struct{ column, entries int }
	var open []level // block lists and mappings
	brackets := 0
	for _, t := range tokens {
		column := t.Position.Column
		switch t.Type {
		case token.SequenceStartType, token.MappingStartType:
			brackets++
		case token.SequenceEndType, token.MappingEndType:
			brackets = max(0, brackets-1)
		case token.MappingValueType:
			if t.Prev != nil {
				column = t.Prev.Position.Column
				if len(t.Prev.Value) > 4*maxNameBytes {
					l.add(positionOf(t), "the key before this colon is too long; names have at most %d characters", maxNameBytes)
					return
				}
			}
			fallthrough
		case token.SequenceEntryType, token.MappingKeyType:
			if brackets > 0 {
				break
			}
			for len(open) > 0 && open[len(open)-1].column > column {
				open = open[:len(open)-1]
			}
			if len(open) == 0 || open[len(open)-1].column < column {
				open = append(open, level{column: column})
			}
			open[len(open)-1].entries++
			if open[len(open)-1].entries > maxEntries {
				l.add(positionOf(t), "more than %d entries; the limits are %d features and %d rules", maxEntries, maxFeatures, maxRules)
				return
			}
		default:
		}
		if len(open)+brackets > maxDepth {
			l.add(positionOf(t), "nested deeper than the limit of %d levels", maxDepth)
			return
		}
	}
}

func (l *loader) syntaxError(err error) {
	at, message := fileStart, err.Error()
	var syntax yaml.Error
	if errors.As(err, &syntax) {
		at, message = positionOf(syntax.GetToken()), syntax.GetMessage()
	}
	if at.line <= len(l.lines) {
		line := string(l.lines[at.line-1])
		if strings.Contains(line, "when:") || strings.Contains(line, "expr:") || strings.Contains(line, "reason:") {
			message += "; " + quoteHint
		}
	}
	l.add(at, "not valid YAML: %.300s", message)
}

const quoteHint = "text that has a comma, a colon or brackets, or that starts with ! or a quote, goes inside quotes"

func (l *loader) onlyDocument(file *ast.File) (body ast.Node) {
	for _, doc := range file.Docs {
		switch {
		case doc.Body == nil || doc.Body.Type() == ast.DirectiveType:
		case body != nil:
			l.add(positionOf(doc.Body.GetToken()), "a second YAML document starts here; a rules file holds one")
		default:
			body = doc.Body
		}
	}
	if body == nil {
		l.add(fileStart, "the file is empty; it needs at least rules: []")
	}
	return body
}

func positionOf(t *token.Token) position {
	if t == nil || t.Position == nil {
		return fileStart
	}
	return position{max(1, t.Position.Line), max(1, t.Position.Column)}
}

// locate finds a character of a scalar in the file. Quoting and folding only
// add characters and change white space, so the others can be matched in order.
func (l *loader) locate(n *node, text []rune, offset int) position {
	found, at := n.at, n.at
	for _, r := range text[:min(offset+1, len(text))] {
		if unicode.IsSpace(r) {
			continue
		}
		for matched := false; !matched; {
			switch {
			case at.line > len(l.lines):
				return n.at
			case at.column > len(l.lines[at.line-1]):
				at = position{at.line + 1, 1}
			default:
				found, matched = at, l.lines[at.line-1][at.column-1] == r
				at.column++
			}
		}
	}
	return found
}
