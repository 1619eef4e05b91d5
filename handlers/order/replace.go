package order

import (
	"regexp"
	"strings"
)

// replacements has the card numbers of one order or record, each with what stands for it.
type replacements struct {
	// byText has the values in which the numbers were found. They go whole, with any expiry date and security code.
	byText   map[string]string
	byDigits map[string]string
	// certain is set unless all of the numbers may be tokens.
	certain bool
}

func (r *replacements) empty() bool { return r.byDigits == nil }

func (r *replacements) add(text string, number cardNumber, safe string) {
	if r.empty() {
		r.byText, r.byDigits = map[string]string{}, map[string]string{}
	}
	r.byText[strings.TrimSpace(text)], r.byDigits[number.digits] = safe, safe
	r.certain = r.certain || number.certain
}

// addIfFingerprinted adds the number in text if it is the one behind a fingerprint.
func (r *replacements) addIfFingerprinted(k CardKey, text, fingerprint string) {
	if len(k) == 0 {
		return
	}
	number, found := findCard(text)
	if found && k.fingerprint(number) == fingerprint {
		r.add(number.identity, number, fingerprint)
	}
}

func (r *replacements) inValues(values Values) {
	for i := range values {
		values[i].Name = r.inText(values[i].Name)
		text := values[i].Value.String()
		if safe := r.inText(text); safe != text {
			values[i].Value = TextValue(safe)
		}
	}
}

// inText replaces the numbers in any spelling.
func (r *replacements) inText(text string) string {
	if safe, whole := r.byText[strings.TrimSpace(text)]; whole {
		return safe
	}
	return applyEdits(text, r.edits(text))
}

// edit replaces a span of some text.
type edit struct {
	span
	with string
}

var leadingFloatEnding = regexp.MustCompile(`^(?:\.0{1,2}|[eE]\+?1\d)\b`)

// edits finds the numbers in text, from left to right.
func (r *replacements) edits(text string) (edits []edit) {
	if r.empty() {
		return nil
	}
	for _, run := range digitRuns(text) {
		for from := 0; from < len(run.digits); from++ {
			for to := min(from+maxCardDigits, len(run.digits)); to >= from+minCardDigits; to-- {
				if safe, known := r.byDigits[run.digits[from:to]]; known {
					at := span{run.spans[from].start, run.spans[to-1].end}
					at.end += len(leadingFloatEnding.FindString(text[at.end:]))
					edits = append(edits, edit{at, safe})
					from = to - 1
					break
				}
			}
		}
	}
	return edits
}

// applyEdits takes edits from left to right.
func applyEdits(text string, edits []edit) string {
	if len(edits) == 0 {
		return text
	}
	var b strings.Builder
	done := 0
	for _, e := range edits {
		b.WriteString(text[done:max(done, e.start)])
		b.WriteString(e.with)
		done = e.end
	}
	return b.String() + text[done:]
}

// MaskNumbers hides all but the end of any number that is long enough to be a card's.
func MaskNumbers(text string) string {
	var edits []edit
	for _, run := range digitRuns(text) {
		last := len(run.digits) - 1
		edits = append(edits, edit{span{run.spans[0].start, run.spans[last].end}, "…" + run.digits[last-3:]})
	}
	return applyEdits(text, edits)
}

// MaskCard hides, in text, the card number that card holds.
func MaskCard(text, card string) string {
	var found replacements
	number, isCard := findCard(card)
	if isCard {
		found.add(card, number, MaskNumbers(number.digits))
	}
	return found.inText(text)
}
