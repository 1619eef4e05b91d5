package privacy

import (
	"regexp"
	"slices"
	"strings"

	"sluice/handlers/deadletter"
	"sluice/handlers/order"
)

// subject is the customer or e-mail address that an erasure was given.
type subject struct {
	given, entity string
	// fingerprint is how it is stored where it was also the order's card number, or "".
	fingerprint string
	// mention finds it in free text. It is nil for an id so short that it could be any number or code.
	mention *regexp.Regexp
}

func newSubject(given string, cards order.CardKey) subject {
	s := subject{given: strings.TrimSpace(given), entity: order.CustomerEntity(given), fingerprint: cards.Fingerprint(given)}
	if len(s.given) >= 8 || len(s.given) >= 3 && strings.Trim(s.given, "0123456789") != "" {
		const boundary = `[^\pL\pN._+@-]`
		literal := regexp.QuoteMeta(strings.ToValidUTF8(s.given, ""))
		s.mention = regexp.MustCompile(`(?:^|` + boundary + `)` + literal + `\.?(?:$|` + boundary + `)`)
	}
	return s
}

// names returns the customers that are the subject beyond doubt.
func (s subject) names() []string {
	if s.fingerprint == "" {
		return []string{s.given}
	}
	return []string{s.given, s.fingerprint}
}

// accountOf tells accounts apart: by all that they are spelt with, but for an address's letter case.
func accountOf(customer string) string {
	if order.IsAddress(customer) {
		return order.ExactAddress(customer)
	}
	return strings.TrimSpace(customer)
}

// match is an account that has the subject as its customer or its e-mail address, in some spelling.
type match struct {
	customer string
	// exact says that the spelling is the one given.
	exact bool
}

func (s subject) match(customer, email string) (m match, ok bool) {
	if s.fingerprint != "" && customer == s.fingerprint {
		return match{customer, true}, true
	}
	spellings := []string{customer}
	if order.IsAddress(email) {
		spellings = append(spellings, email)
	}
	for _, spelling := range spellings {
		ok = ok || order.CustomerEntity(spelling) == s.entity
		m.exact = m.exact || accountOf(spelling) == accountOf(s.given)
	}
	m.customer = customer
	return m, ok
}

// matchLetter returns the accounts for which a dead letter matches.
func (s subject) matchLetter(l deadletter.Content) (matches []match) {
	for _, payload := range [][]byte{l.Payload, l.Edited} {
		if payload != nil {
			matches = append(matches, s.matchPayload(string(payload), l)...)
		}
	}
	return matches
}

var addresses = regexp.MustCompile(`[^\s"'<>,;:=&|\\{}\[\]()]+@[\pL\pN.-]*[\pL\pN]`)

// matchPayload goes by the customer whom a payload names. If it names none, it may be anything,
// and so matches by its key, or by a mention anywhere in it or in the headers.
func (s subject) matchPayload(payload string, l deadletter.Content) (matches []match) {
	customers, email := namesIn(payload)
	if len(customers) == 0 {
		text := payload
		for _, h := range l.Headers {
			text += "\n" + string(h.Value)
		}
		customers = append(addresses.FindAllString(text, -1), string(l.Key), email)
		if s.mention != nil && s.mention.MatchString(text) {
			customers = append(customers, s.given)
		}
		email = ""
	}
	slices.Sort(customers)
	for _, customer := range slices.Compact(customers) {
		m, ok := s.match(customer, email)
		if ok {
			matches = append(matches, m)
		}
	}
	return matches
}

var nameMembers = regexp.MustCompile(`"(customer|email)"\s*:\s*("(?:[^"\\]|\\.)*"|\d+)`)

// namesIn returns the customer and the e-mail address of an order or an event. Of JSON that
// is broken or has another shape, it returns every customer that can be made out.
func namesIn(payload string) (customers []string, email string) {
	read := func(name string, value order.Raw) {
		switch name {
		case "customer":
			customers = append(customers, textOf(value))
		case "email":
			email = textOf(value)
		}
	}
	err := order.EachMember(payload, func(name string, value order.Raw) {
		read(name, value)
		if name == "order" { // of an event
			_ = order.EachMember(string(value), read)
		}
	})
	if err != nil {
		for _, member := range nameMembers.FindAllStringSubmatch(payload, -1) {
			read(member[1], order.Raw(member[2]))
		}
	}
	return slices.DeleteFunc(customers, func(c string) bool { return strings.TrimSpace(c) == "" }), email
}

// textOf returns a string or a whole number as text, and "" for any other value.
func textOf(value order.Raw) string {
	if value[0] >= '0' && value[0] <= '9' {
		return string(value)
	}
	text, _ := value.Text()
	return text
}
