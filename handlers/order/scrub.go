package order

import (
	"cmp"
	"regexp"
	"strings"
)

// A dead letter is often not valid JSON, so it is searched with patterns and not parsed.
var (
	cardMember = regexp.MustCompile(`(?i)\w*(?:` + cardName + `)\\?["']?\s*[:=]\s*`)
	idMember   = regexp.MustCompile(`"id"\s*:\s*"[^"]*"`)
	// quotedValue is a string, which may be cut short, or be inside another string.
	quotedValue = regexp.MustCompile(`^(?:"((?:[^"\\]|\\.)*)|\\"((?:[^\\]|\\[^"])*)|'([^']*))`)
)

// maxCardText is the longest string that is replaced whole because it holds a card number.
const maxCardText = 256

// Scrub returns a refused record's key and payload without the numbers that the payload gives
// as cards, and takes those out of more, such as headers and an error. All other bytes stay as they are.
func (k CardKey) Scrub(key, payload []byte, more ...*[]byte) (_, _ []byte) {
	if len(digitRuns(string(payload))) == 0 && !mayHoldCard(string(key)) {
		return key, payload
	}
	text, found := k.scrubCardMembers(string(payload), string(key))
	if found.empty() {
		return key, payload
	}
	for _, other := range append(more, &key) {
		if safe := found.inText(string(*other)); safe != string(*other) {
			*other = []byte(safe)
		}
	}
	id := idMember.FindStringIndex(text)
	var edits []edit
	inString, read := false, 0
	for _, e := range found.edits(text) {
		if !found.certain && id != nil && e.start > id[0] && e.end < id[1] {
			continue // an id may hold a token, and a replay needs the id
		}
		passed := strings.ReplaceAll(text[read:e.start], `\\`, "")
		if quotes := strings.Count(passed, `"`) - strings.Count(passed, `\"`); quotes%2 == 1 {
			inString = !inString
		}
		read = e.start
		if before := strings.TrimSpace(passed); !inString && before != "" && strings.ContainsAny(before[len(before)-1:], ":[,") {
			e.with = `"` + e.with + `"` // it was a JSON number
		}
		edits = append(edits, e)
	}
	return key, []byte(applyEdits(text, edits))
}

// scrubCardMembers finds the numbers in the values that are named as cards, and replaces those values that are strings.
func (k CardKey) scrubCardMembers(payload, key string) (_ string, found replacements) {
	note := func(text string) string {
		number, isCard := findCard(text)
		safe := k.Fingerprint(text)
		if safe == "" && number.certain {
			safe = removedCard
		}
		if isCard && safe != "" {
			found.add(text, number, safe)
		}
		return safe
	}
	var edits []edit
	var fingerprint string
	end := 0
	for _, member := range cardMember.FindAllStringIndex(payload, -1) {
		if member[0] < end || otherCard.MatchString(payload[member[0]:member[1]]) {
			continue
		}
		at, quoted := valueAt(payload, member[1])
		value := payload[at.start:at.end]
		end = at.end
		switch {
		case IsFingerprint(value):
			fingerprint = cmp.Or(fingerprint, value)
		case quoted && len(value) <= maxCardText:
			if safe := note(value); safe != "" {
				edits = append(edits, edit{at, safe})
			}
		default:
			for _, number := range numbersIn(value) {
				note(number)
			}
		}
	}
	if fingerprint != "" {
		for _, number := range append(numbersIn(payload), key) {
			found.addIfFingerprinted(k, number, fingerprint)
		}
	}
	return applyEdits(payload, edits), found
}

// numbersIn returns the long numbers in text. Where a valid card number stands beside other digits, it comes alone.
func numbersIn(text string) (numbers []string) {
	for _, run := range digitRuns(withoutHashes(text)) {
		before := len(numbers)
		for _, c := range run.candidates() {
			if validCard(c.digits) {
				numbers = append(numbers, c.digits)
			}
		}
		if len(numbers) == before {
			numbers = append(numbers, text[run.spans[0].start:run.spans[len(run.spans)-1].end])
		}
	}
	return numbers
}

// valueAt returns the value that starts at an offset: the inside of a string, an object, a list, or bare text.
func valueAt(text string, start int) (_ span, quoted bool) {
	match := quotedValue.FindStringSubmatchIndex(text[start:])
	for i := 2; i < len(match); i += 2 {
		if match[i] >= 0 {
			return span{start + match[i], start + match[i+1]}, true
		}
	}
	depth := 0
	for i := start; i < len(text); i++ {
		switch text[i] {
		case '{', '[':
			depth++
		case '}', ']':
			depth--
			fallthrough
		case ',', '&', '\n':
			if depth <= 0 {
				return span{start, i}, false
			}
		}
	}
	return span{start, len(text)}, false
}
