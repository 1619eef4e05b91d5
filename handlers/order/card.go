package order

import (
	"cmp"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"regexp"
	"slices"
	"strings"
)

// CardKey is the secret that turns card numbers into fingerprints.
type CardKey []byte

const (
	fingerprintPrefix = "fp_"
	signatureBytes    = 16
	// removedCard stands in a dead letter for a number that could not be fingerprinted.
	removedCard = "[card number removed]"
)

var (
	errNoCardKey   = errors.New("is a full card number, and SLUICE_CARD_KEY is not set; set it, or send your processor's fingerprint")
	errCardRemoved = errors.New("was a full card number, removed because SLUICE_CARD_KEY was not set; edit it before a replay")
)

// cardName matches the end of a name such as card, billingCardNumber, cc_num or pan.
const cardName = `(?:(?:c|\\u0063)(?:a|\\u0061)(?:r|\\u0072)(?:d|\\u0064)s?|(?:\b|_)pan)(?:[\W_]{0,8}(?:number|num|no|nr))?|` +
	`(?:cc|primary[\W_]?account)[\W_]?(?:number|num|no)`

var (
	cardAttribute = regexp.MustCompile(`(?i)(?:` + cardName + `)$`)
	// otherCard has the cards that do not pay by a card network, and whose numbers are ids.
	otherCard = regexp.MustCompile(`(?i)gift|loyalty|member|reward|bonus|identity|(?:\b|_)(?:id|sim)[\W_]?card`)
)

func namesCard(attribute string) bool {
	return cardAttribute.MatchString(attribute) && !otherCard.MatchString(attribute)
}

// HoldsCard reports whether a card number in the field is replaced by its fingerprint.
func (f Field) HoldsCard() bool {
	attribute, isAttribute := strings.CutPrefix(f.Name, attributePrefix)
	return f.Name == "card" || isAttribute && namesCard(attribute)
}

// Protect returns the fingerprint of text that holds a card number, and any other text as it is.
// Without a key, a number that may be a token is let through.
func (k CardKey) Protect(card string) (string, error) {
	number, found := findCard(card)
	switch {
	case card == removedCard:
		return "", errCardRemoved
	case found && len(k) > 0:
		return k.fingerprint(number), nil
	case number.certain:
		return "", errNoCardKey
	}
	return card, nil
}

// Fingerprint returns what Protect makes of text that it replaces, and otherwise "".
func (k CardKey) Fingerprint(text string) string {
	number, found := findCard(text)
	if !found || len(k) == 0 {
		return ""
	}
	return k.fingerprint(number)
}

// Check identifies the key without giving it away.
func (k CardKey) Check() string { return k.sign("key check") }

func (k CardKey) fingerprint(number cardNumber) string {
	return fingerprintPrefix + k.sign(number.identity)
}

func (k CardKey) sign(text string) string {
	mac := hmac.New(sha256.New, k)
	mac.Write([]byte(text))
	return hex.EncodeToString(mac.Sum(nil)[:signatureBytes])
}

// IsFingerprint reports whether text has the form that Protect gives a card number.
func IsFingerprint(text string) bool {
	return len(text) == len(fingerprintPrefix)+2*signatureBytes && strings.HasPrefix(text, fingerprintPrefix)
}

// ProtectScored replaces the card numbers in an order that was scored with them in clear,
// also where its verdict quotes them. It reports whether there were any.
func (k CardKey) ProtectScored(s *Scored) bool {
	found, _ := k.findCards(&s.Order) // without a key, all stays as it is
	if found.empty() {
		return false
	}
	k.replaceCards(&s.Order, found)
	found.inValues(s.Features)
	for _, reasons := range []Reasons{s.Reasons, s.Shadow} {
		for i := range reasons {
			reasons[i].Reason = found.inText(reasons[i].Reason)
			found.inValues(reasons[i].Values)
		}
	}
	if s.Review != nil {
		s.Review.Note = found.inText(s.Review.Note)
	}
	return true
}

// protectCards is the last step of parsing an order. It reports whether it replaced anything.
func (p *parser) protectCards() bool {
	found, problems := p.Cards.findCards(p.order)
	for _, problem := range problems {
		p.problems.add(problem.Field, problem.Message)
	}
	if found.empty() || p.KeepTokens && !found.certain {
		return false
	}
	// An id cannot be replaced: its sender finds the order by it.
	if found.certain && found.inText(p.order.ID) != p.order.ID {
		p.problems.add("id", "must not hold the card's number")
	}
	p.Cards.replaceCards(p.order, found)
	return true
}

// findCards returns the numbers in card and in the attributes that are named like it.
func (k CardKey) findCards(o *Order) (found replacements, problems Invalid) {
	look := func(field, text string) {
		safe, err := k.Protect(text)
		if err != nil {
			problems.add(field, err.Error())
		} else if safe != text {
			number, _ := findCard(text)
			found.add(text, number, safe)
		}
	}
	look("card", o.Card)
	for _, a := range o.Attributes {
		text := a.Value.String()
		if (mayHoldCard(text) || text == removedCard) && namesCard(a.Name) {
			look("attributes."+a.Name, text)
		}
	}
	// The card may have been fingerprinted already, and its number be left elsewhere.
	if IsFingerprint(o.Card) {
		for _, f := range freeTextFields {
			found.addIfFingerprinted(k, f.Get(o), o.Card)
		}
		for _, a := range o.Attributes {
			found.addIfFingerprinted(k, a.Value.String(), o.Card)
		}
	}
	return found, problems
}

func (k CardKey) replaceCards(o *Order, found replacements) {
	sent := *o
	if _, full := FullCardNumber(o.Card); full {
		sent.Card = k.Fingerprint(o.Card) // no hash has ever covered such a number
	}
	o.SentHash, o.KeepsSentHash = new(sent.Hash()), !found.certain
	for _, f := range freeTextFields {
		f.Set(o, found.inText(f.Get(o)))
	}
	found.inValues(o.Attributes)
	slices.SortStableFunc(o.Attributes, func(a, b Named) int { return cmp.Compare(a.Name, b.Name) })
	o.Attributes = slices.CompactFunc(o.Attributes, func(a, b Named) bool { return a.Name == b.Name })
}
