package lists

import (
	"fmt"
	"net/netip"
	"regexp"
	"strings"
	"unicode/utf8"

	"sluice/handlers/order"
)

// A range with a shorter prefix is more likely a typing mistake than one operator's network.
const (
	minIPv4Bits = 8
	minIPv6Bits = 16
)

// HowToConfirm ends the error for an entry that is accepted only with Confirm.
const HowToConfirm = `; if you mean it, confirm it (--yes, or "confirm": true)`

var (
	quotedText = regexp.MustCompile(`^"(?:[^"\\]|\\.)*"@`)
	comment    = regexp.MustCompile(`^#(?:\s|$)|\s(?:#|//)`)
	// wildcard leaves out masks, which have several stars.
	wildcard = regexp.MustCompile(`^\*(?:[^*]|$)|[^*]\*$|^@[^@]+\.[^@]+$`)
	domain   = regexp.MustCompile(`^(?:[\pL\pN\pM\pS_-]+(?:\.[\pL\pN\pM\pS_-]+)*|\[[^\]]+\])$`)
)

func refuse(field, message string) error { return order.Invalid{{Field: field, Message: message}} }

func storable(text string, length int) bool {
	return utf8.RuneCountInString(text) <= length && !strings.Contains(text, "\x00")
}

// check refuses an entry that cannot match, and one that is likely a mistake unless it is confirmed.
func (e Entry) check(sp spelling) error {
	if !storable(e.Note, maxNoteLength) {
		return refuse("note", "must be text of at most 1,000 characters")
	}
	if e.ExpiresAt != nil {
		if err := order.CheckTime(*e.ExpiresAt); err != nil {
			return refuse("expires_at", err.Error())
		}
	}
	// An order may have any text in most of its fields, and it must be possible to block that.
	switch value := strings.TrimSpace(e.Value); {
	case sp.field == "email":
		return checkAddress(value)
	case e.Confirm, order.IsFingerprint(sp.entity):
		return nil
	case sp.field == "ip":
		return checkWidth(netip.MustParsePrefix(sp.entity))
	case wildcard.MatchString(value):
		return refuse("value", "looks like a pattern, but would match only this very text"+HowToConfirm)
	case comment.MatchString(value):
		return refuse("value", "seems to hold a comment, which belongs in the note"+HowToConfirm)
	case sp.field == "customer" && order.IsAddress(value) && strings.ContainsAny(value, "<>,;"):
		return refuse("value", "seems to hold a name or a list, and not one address"+HowToConfirm)
	}
	return nil
}

// checkLiftsNoBlock asks before an allow of one spelling takes the block off all spellings of a mailbox.
func (e Entry) checkLiftsNoBlock(sp spelling, blocked map[Key]bool) error {
	if e.List != Allow || e.Confirm || sp.exact == sp.entity || !blocked[sp.keyOn(Block)] {
		return nil
	}
	return refuse("value", "would lift the block on "+sp.entity+", in every spelling"+HowToConfirm)
}

// checkAddress says why no order's e-mail address could be this one.
func checkAddress(address string) error {
	address = quotedText.ReplaceAllString(order.PlainText(address), "quoted@")
	local, _, found := strings.Cut(address, "@")
	var cause string
	switch {
	case !found:
		cause = "it has no @"
	case comment.MatchString(address):
		cause = "it holds a comment, which belongs in the note"
	case strings.ContainsAny(address, "<>") || strings.HasPrefix(address, "mailto:"):
		cause = "give the address alone, without a name, angle brackets or mailto:"
	case local == "" || strings.Contains(address, "*"):
		cause = `patterns and whole domains match nothing; use a rule such as domain(email) == "example.com"`
	case strings.Count(address, "@") > 1 || strings.ContainsAny(address, ",;"):
		cause = "it has a comma, a semicolon or a second @; give each address its own entry"
	case strings.Contains(address, " "):
		cause = "it has a space"
	case !domain.MatchString(order.EmailDomain(address)):
		cause = "what follows the @ is not a domain"
	default:
		return nil
	}
	return refuse("value", "must be one e-mail address: "+cause)
}

func checkWidth(network netip.Prefix) error {
	version, minBits := "IPv6", minIPv6Bits
	if network.Addr().Is4() {
		version, minBits = "IPv4", minIPv4Bits
	}
	if network.Bits() >= minBits {
		return nil
	}
	cause := fmt.Sprintf("is the very wide range %s, with 1 in %d of all %s addresses", network, 1<<network.Bits(), version)
	return refuse("value", cause+HowToConfirm)
}
