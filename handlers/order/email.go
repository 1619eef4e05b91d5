package order

import (
	"regexp"
	"strings"
	"unicode"

	"golang.org/x/net/idna"
	"golang.org/x/text/unicode/norm"
)

// IsAddress reports whether a customer is given by an e-mail address, as a guest is.
func IsAddress(customer string) bool {
	// ContainsAny is several times slower, because two of the signs are not ASCII.
	return strings.Contains(customer, "@") || strings.Contains(customer, "＠") || strings.Contains(customer, "﹫")
}

// ExactAddress folds an address's letter case, and nothing else.
func ExactAddress(address string) string {
	return strings.Map(func(r rune) rune {
		// The Kelvin sign's lower case is k, but it is not the capital of k.
		if lower := unicode.ToLower(r); unicode.ToUpper(lower) == r {
			return lower
		}
		return r
	}, strings.TrimSpace(address))
}

// EmailDomain returns what follows the last @, spelt as the email field spells it.
func EmailDomain(text string) string {
	text = PlainText(text)
	return canonicalDomain(text[strings.LastIndexByte(text, '@')+1:])
}

// PlainText returns text in lower case, without invisible characters, and with
// one code point for letters that Unicode can write in several ways.
func PlainText(text string) string {
	if strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r > '~' }) {
		text = strings.Map(dropInvisible, text)
		// Lower case first, because a small letter may combine with an accent that its capital cannot.
		text = norm.NFKC.String(strings.ToLower(norm.NFKC.String(text)))
	}
	return strings.ToLower(strings.TrimSpace(text))
}

func dropInvisible(r rune) rune {
	if unicode.In(r, unicode.Cc, unicode.Cf, unicode.Variation_Selector, unicode.Other_Default_Ignorable_Code_Point) {
		return -1
	}
	return r
}

// addressSyntax is what RFC 5322 allows around a mailbox: a display name, comments, quotes, escapes
// and a list's separator. A link adds mailto:.
var addressSyntax = regexp.MustCompile(`^[^<>]*<|^mailto:|>?[,;]+$|>$|\([^()]*\)|["\\]`)

// canonicalEmail drops what does not change the mailbox: letter case, Unicode's
// variants, quoting, a +tag, and the dots that Gmail ignores.
// Entities are stored, so a change here needs a rewrite in package upgrade.
func canonicalEmail(email string) string {
	if isPlainEmail(email) {
		return email
	}
	return normalizeEmail(email)
}

// isPlainEmail is a quick test for the usual address, which normalizeEmail would leave as it is.
func isPlainEmail(email string) bool {
	for _, c := range []byte(email) {
		if (c < 'a' || c > 'z') && (c < '0' || c > '9') && c != '@' && c != '.' && c != '-' && c != '_' {
			return false
		}
	}
	if local, isGmail := strings.CutSuffix(email, "@gmail.com"); isGmail {
		return !strings.Contains(local, ".")
	}
	return !strings.HasSuffix(email, ".") && !strings.HasSuffix(email, "@googlemail.com") && !strings.Contains(email, "xn--")
}

func normalizeEmail(email string) string {
	email = PlainText(email)
	if strings.ContainsAny(email, `<("\:,;`) && strings.Contains(email, "@") {
		if bare := addressSyntax.ReplaceAllString(email, ""); strings.Contains(bare, "@") {
			email = PlainText(bare)
		}
	}
	at := strings.LastIndexByte(email, '@')
	if at < 1 {
		return email
	}
	local, domain := email[:at], canonicalDomain(email[at+1:])
	if plus := strings.IndexByte(local, '+'); plus > 0 {
		local = local[:plus]
	}
	if domain == "gmail.com" {
		local = strings.ReplaceAll(local, ".", "")
	}
	local = PlainText(local) // without a dot, an accent may have met its letter
	if local == email[:at] && domain == email[at+1:] {
		return email
	}
	return local + "@" + domain
}

// maxDomainBytes is the longest name in DNS. Decoding punycode takes quadratic time.
const maxDomainBytes = 253

func canonicalDomain(domain string) string {
	domain = strings.TrimRight(strings.TrimSpace(strings.ReplaceAll(domain, "。", ".")), ". ")
	if strings.Contains(domain, "xn--") && len(domain) <= maxDomainBytes {
		decoded, err := idna.Lookup.ToUnicode(domain)
		if err == nil {
			domain = PlainText(decoded)
		}
	}
	if domain == "googlemail.com" {
		return "gmail.com"
	}
	return domain
}

// canonicalCustomer treats a guest's e-mail address as one, and leaves ids alone.
func canonicalCustomer(customer string) string {
	if IsAddress(customer) {
		return canonicalEmail(customer)
	}
	return customer
}
