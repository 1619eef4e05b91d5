package order

import (
	"regexp"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// The lengths of card numbers.
const (
	minCardDigits = 12
	maxCardDigits = 19
)

// cardNumber is a whole card number that was found in some text.
type cardNumber struct {
	digits string
	// identity is what gets fingerprinted: the digits, or the whole text if the rest may be what tells two tokens apart.
	identity string
	// certain is false for a number that fails the checks. It is either mistyped or a numeric token.
	certain bool
}

var (
	// networkNumber has the prefixes and lengths of the card networks.
	networkNumber = regexp.MustCompile(`^(?:3[47]\d{13}|3[0689]\d{12}|(?:2[2-7]|3[05689]|[456]\d|8[12])\d{14}|[46]\d{18})$`)
	// floatEnding is what a spreadsheet adds to a long number.
	floatEnding = regexp.MustCompile(`(?:[.,]0{1,2}|[eE]\+?1\d)$`)
	mask        = regexp.MustCompile(`[*•●#?xX]{2}|[._]{3}|…`)
	longWord    = regexp.MustCompile(`(?i)fp_[0-9a-f]{32}|[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|[0-9a-z]{20,}`)
	hashOrUUID  = regexp.MustCompile(`(?i)^fp_|-|^(?:\d*[a-f]){2}[0-9a-f]*$`)
)

// FullCardNumber returns the digits of text that is 12 to 19 digits passing
// the Luhn check, spaces and dashes aside. Stored hashes and ids depend on it, so it can never change.
func FullCardNumber(text string) (string, bool) {
	digits := make([]byte, 0, maxCardDigits+1)
	for _, r := range text {
		switch {
		case r >= '0' && r <= '9':
			digits = append(digits, byte(r))
		case !unicode.IsSpace(r) && !unicode.Is(unicode.Dash, r):
			return "", false
		}
	}
	if len(digits) < minCardDigits || len(digits) > maxCardDigits || !passesLuhn(string(digits)) {
		return "", false
	}
	return string(digits), true
}

// CardDigits returns the digits of the card number in text, however it is spelt or mistyped.
func CardDigits(text string) (string, bool) {
	number, found := findCard(text)
	return number.digits, found
}

func passesLuhn(digits string) bool {
	sum := 0
	for i := range len(digits) {
		d := int(digits[i] - '0')
		if (len(digits)-i)%2 == 0 {
			d = d*2/10 + d*2%10
		}
		sum += d
	}
	return sum%10 == 0
}

func validCard(digits string) bool { return passesLuhn(digits) && networkNumber.MatchString(digits) }

// findCard looks for a whole card number in text that is meant to name a card.
func findCard(text string) (cardNumber, bool) {
	if !mayHoldCard(text) {
		return cardNumber{}, false
	}
	if digits, full := FullCardNumber(text); full {
		return cardNumber{digits, digits, true}, true
	}
	text = strings.TrimSpace(text)
	bare := floatEnding.ReplaceAllString(withoutHashes(text), "")
	digits, letters := digitsAndLetters(bare)
	onlyNumber := letters == 0 && !mask.MatchString(bare)
	if onlyNumber && validCard(digits) {
		return cardNumber{digits, digits, true}, true
	}
	var mistyped string
	for _, run := range digitRuns(bare) {
		for _, c := range run.candidates() {
			if validCard(c.digits) {
				return cardNumber{c.digits, c.digits, true}, true
			}
			if mistyped == "" && nearCard(c.digits) && !touchesWord(bare, c.span) {
				mistyped = c.digits
			}
		}
	}
	switch {
	case onlyNumber && len(digits) >= minCardDigits && len(digits) <= maxCardDigits && (passesLuhn(digits) || nearCard(digits)):
		return cardNumber{digits, digits, false}, true
	case mistyped != "":
		return cardNumber{mistyped, text, false}, true
	case onlyNumber && len(digits) > maxCardDigits: // the expiry date may follow with no separator
		for _, length := range [...]int{16, 15} {
			if validCard(digits[:length]) {
				return cardNumber{digits[:length], text, false}, true
			}
		}
	case letters == 1 && len(digits) >= 14 && len(digits) <= 16 && nearCard(digits): // a letter typed for a digit
		return cardNumber{digits, text, false}, true
	}
	return cardNumber{}, false
}

// mayHoldCard is a quick test that passes over nearly all of an order's text.
func mayHoldCard(text string) bool {
	if len(text) < minCardDigits || IsFingerprint(text) {
		return false
	}
	digits := 0
	for _, r := range text {
		if unicode.IsDigit(r) {
			digits++
		}
	}
	return digits >= minCardDigits
}

// withoutHashes blanks hashes and UUIDs, whose digits may pass for a card's by chance.
func withoutHashes(text string) string {
	return longWord.ReplaceAllStringFunc(text, func(word string) string {
		if hashOrUUID.MatchString(word) {
			return strings.Repeat("h", len(word))
		}
		return word
	})
}

// nearCard reports whether the digits may be a mistyped card number. Any other number is
// a token that stays as it is, since a payment provider may charge by it.
func nearCard(digits string) bool {
	if len(digits) > minCardDigits && digits[0] >= '2' && digits[0] <= '6' || networkNumber.MatchString(digits) {
		return true
	}
	// The slip is in the first digit: it is wrong, missing, extra, or swapped with the second.
	for _, first := range strings.Split("234568", "") {
		if validCard(first+digits[1:]) || validCard(first+digits) {
			return true
		}
	}
	return validCard(digits[1:]) || validCard(digits[1:2]+digits[:1]+digits[2:])
}

// touchesWord reports whether a number is part of a name, as in tok_4000123412341234.
func touchesWord(text string, at span) bool {
	before, _ := utf8.DecodeLastRuneInString(text[:at.start])
	after, _ := utf8.DecodeRuneInString(text[at.end:])
	return unicode.IsLetter(before) || unicode.IsLetter(after) || before == '_' || after == '_'
}

func digitsAndLetters(text string) (string, int) {
	var digits []byte
	letters := 0
	for text != "" {
		r, size := nextRune(text)
		if unicode.IsDigit(r) {
			digits = append(digits, asciiDigit(r))
		} else if unicode.IsLetter(r) {
			letters++
		}
		text = text[size:]
	}
	return string(digits), letters
}

// span is a range of bytes in some text.
type span struct{ start, end int }

// digitRun is digits with nothing but separators between them.
type digitRun struct {
	digits string
	spans  []span // of each digit
}

// digitRuns returns the runs that are long enough to hold a card number. A letter or a mask ends a run.
func digitRuns(text string) (runs []digitRun) {
	var digits []byte
	var spans []span
	endRun := func() {
		if len(digits) >= minCardDigits {
			runs, spans = append(runs, digitRun{string(digits), spans}), nil
		}
		digits, spans = digits[:0], spans[:0]
	}
	maskSigns := 0
	for i := 0; i < len(text); {
		r, size := nextRune(text[i:])
		switch {
		case unicode.IsDigit(r):
			digits, spans, maskSigns = append(digits, asciiDigit(r)), append(spans, span{i, i + size}), 0
		case strings.ContainsRune("*•●#?._", r) && maskSigns < 2:
			maskSigns++
		case strings.ContainsRune("*•●#?._…", r) || unicode.IsLetter(r):
			endRun()
		}
		i += size
	}
	endRun()
	return runs
}

type candidate struct {
	digits string
	span
}

// candidates returns the parts of a run that are grouped as card numbers are, the usual lengths first.
func (r digitRun) candidates() (all []candidate) {
	startsGroup := func(i int) bool { return i == 0 || i == len(r.spans) || r.spans[i-1].end != r.spans[i].start }
	groupedLikeCard := func(from, to int) bool {
		for i, group := from+1, from; i < to; i++ {
			if startsGroup(i) {
				if i-group < 4 {
					return false
				}
				group = i
			}
		}
		return true
	}
	for _, length := range [...]int{16, 15, 14, 19, 17} {
		for from, to := 0, length; to <= len(r.digits); from, to = from+1, to+1 {
			if startsGroup(from) && startsGroup(to) && groupedLikeCard(from, to) {
				all = append(all, candidate{r.digits[from:to], span{r.spans[from].start, r.spans[to-1].end}})
			}
		}
	}
	return all
}

// nextRune also reads the escapes of JSON and of URLs, as a dead letter is searched undecoded.
func nextRune(text string) (rune, int) {
	hexDigits := func(from, to int) (rune, bool) {
		if len(text) < to {
			return 0, false
		}
		code, err := strconv.ParseUint(text[from:to], 16, 16)
		return rune(code), err == nil
	}
	switch {
	case strings.HasPrefix(text, `\u`):
		r, ok := hexDigits(2, 6)
		if ok {
			return r, 6
		}
	case strings.HasPrefix(text, "%2"): // a space, a dot or a dash
		r, ok := hexDigits(1, 3)
		if ok {
			return r, 3
		}
	case len(text) > 1 && text[0] == '\\' && strings.IndexByte("tnrf", text[1]) >= 0:
		return ' ', 2
	}
	return utf8.DecodeRuneInString(text)
}

// asciiDigit relies on Unicode's giving each script's digits ten code points in a row, from 0 to 9.
func asciiDigit(r rune) byte {
	zero := r
	for unicode.IsDigit(zero - 1) {
		zero--
	}
	return '0' + byte((r-zero)%10)
}
